//! What one worker has committed.

use super::merger::Item;
use super::shard::Commit;
use crate::warp::process::Output;
use crate::warp::{CommittedEvent, EventKey, Ledger, Message, Process};

pub(super) struct Committed<L, Row> {
    pub ledger: L,
    wants_events: bool,
    /// Not yet taken by the merger.
    pub ordered: Vec<(EventKey, Item<Row>)>,
    /// The earliest so far.
    pub failure: Option<(EventKey, String)>,
    pub digest: u64,
    pub events: u64,
}

impl<L, Row> Committed<L, Row> {
    pub fn new(ledger: L, wants_events: bool) -> Self {
        Committed { ledger, wants_events, ordered: Vec::new(), failure: None, digest: 0, events: 0 }
    }
}

impl<P: Process, L: Ledger<P::Record>> Commit<P> for Committed<L, L::Row> {
    #[inline]
    fn commit(
        &mut self,
        key: &EventKey,
        message: &P::Message,
        outputs: &[Output<P::Record>],
        digest: u64,
    ) {
        self.digest = self.digest.wrapping_add(digest);
        self.events += 1;
        if self.wants_events {
            let event = CommittedEvent { key: *key, kind: message.kind(), digest };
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
