//! What one worker has committed.

use super::ordered::{Item, Items};
use super::process::Output;
use super::{CommittedEvent, EventKey, Ledger};

/// Aligned so that neighbours in a list share no cache line.
#[repr(align(128))]
pub(super) struct Committed<L, Row> {
    pub ledger: L,
    wants_events: bool,
    /// Not yet handed on to be merged.
    pub ordered: Items<Row>,
    /// The earliest so far.
    pub failure: Option<(EventKey, String)>,
    pub digest: u64,
    pub events: u64,
}

impl<L, Row> Committed<L, Row> {
    pub fn new(ledger: L, wants_events: bool) -> Self {
        Committed { ledger, wants_events, ordered: Vec::new(), failure: None, digest: 0, events: 0 }
    }

    /// Takes an event that can no longer be rolled back. Its message may have left the cache, so
    /// the `kind` is asked for only if it is wanted.
    #[inline]
    pub fn commit<R>(
        &mut self,
        key: &EventKey,
        kind: impl FnOnce() -> &'static str,
        outputs: &[Output<R>],
        digest: u64,
    ) where
        L: Ledger<R, Row = Row>,
    {
        self.digest = self.digest.wrapping_add(digest);
        self.events += 1;
        if self.wants_events {
            let event = CommittedEvent { key: *key, kind: kind(), digest };
            self.ordered.push((*key, Item::Event(event)));
        }
        for output in outputs {
            match output {
                Output::Record(record) => {
                    if let Some(row) = self.ledger.commit(key, record) {
                        self.ordered.push((*key, Item::Row(row)));
                    }
                }
                Output::Note(bytes) => self.ordered.push((*key, Item::Note(bytes.clone()))),
                Output::Failure(reason) => {
                    if self.failure.as_ref().is_none_or(|(first, _)| key < first) {
                        self.failure = Some((*key, reason.to_string()));
                    }
                }
            }
        }
    }
}
