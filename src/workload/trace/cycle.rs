//! A trace's sessions as a corpus, of which a fixed number run at a time.

use rand::seq::SliceRandom;

use super::{Entry, RequestFactory, Sending};
use crate::Request;
use crate::random::{Purpose, stream};
use crate::script::{Corpus, Opening};
use crate::session::Cutoff;

/// Goes round its sessions in order. Each lap has content of its own, and so misses the cache.
#[derive(Debug)]
pub struct SessionCycle {
    sessions: Vec<Entry>,
    factory: RequestFactory,
}

impl SessionCycle {
    pub fn new(mut sessions: Vec<Entry>, shuffled: bool, factory: RequestFactory) -> SessionCycle {
        sessions.sort_by_key(|session| session.first.place);
        if shuffled {
            sessions.shuffle(&mut stream(factory.seed, Purpose::CorpusOrder, 0));
        }
        SessionCycle { sessions, factory }
    }
}

impl Corpus for SessionCycle {
    fn session(&self, Opening { number, first_id, now, .. }: Opening) -> Option<Request> {
        let count = self.sessions.len() as u64;
        let sending = Sending {
            arrival: now,
            copy: number / count,
            first_id: Some(first_id),
            session: Some(number),
            cutoff: Cutoff::NONE,
        };
        Some(self.factory.make(&self.sessions[(number % count) as usize], sending))
    }
}
