//! A trace's sessions as a corpus, of which a fixed number run at a time.

use rand::seq::SliceRandom;

use super::requests::{Maker, Sending};
use super::row::Entry;
use crate::workload::Request;
use crate::workload::random::{Purpose, stream};
use crate::workload::script::{Corpus, Opening};
use crate::workload::session::Cutoff;

/// Goes round its sessions in order. Each lap has content of its own, and so misses the cache.
#[derive(Debug)]
pub struct SessionPool {
    sessions: Vec<Entry>,
    maker: Maker,
}

impl SessionPool {
    pub fn new(mut sessions: Vec<Entry>, shuffled: bool, maker: Maker) -> SessionPool {
        sessions.sort_by_key(|session| session.first.place);
        if shuffled {
            sessions.shuffle(&mut stream(maker.seed, Purpose::CorpusOrder, 0));
        }
        SessionPool { sessions, maker }
    }
}

impl Corpus for SessionPool {
    fn session(&self, Opening { number, first_id, now, .. }: Opening) -> Option<Request> {
        let count = self.sessions.len() as u64;
        let sending = Sending {
            arrival: now,
            copy: number / count,
            first_id: Some(first_id),
            session: Some(number),
            cutoff: Cutoff::NONE,
        };
        Some(self.maker.make(&self.sessions[(number % count) as usize], sending))
    }
}
