//! The order in which each endpoint's pieces and anonymous blocks were last sent.
//!
//! Each endpoint has a ring of nodes, closed by a sentinel whose key is the endpoint's number.
//! A node also counts the anonymous blocks between it and the next, so those of many requests
//! merge as the pieces between them move away.

use fleetwarp_warp::journal::{Journal, UndoSlab, UndoVec, rollback_fields};

#[derive(Debug)]
pub struct Lrus {
    nodes: UndoSlab<Node>,
    /// The blocks that each endpoint holds.
    held: UndoVec<u64>,
}

rollback_fields!(Lrus { nodes, held });

#[derive(Clone, Copy, Debug)]
struct Node {
    chain: u64,
    older: u32,
    newer: u32,
    anonymous_after: u64,
}

pub enum Oldest {
    Anonymous(u64),
    Piece { chain: u64, node: u32 },
}

impl Lrus {
    pub fn new(endpoints: u32) -> Lrus {
        let mut nodes = UndoSlab::default();
        for key in 0..endpoints {
            nodes.insert(
                &Journal::off(),
                Node { chain: 0, older: key, newer: key, anonymous_after: 0 },
            );
        }
        Lrus { nodes, held: vec![0; endpoints as usize].into() }
    }

    /// The endpoint must hold something.
    pub fn oldest(&self, endpoint: u32) -> Oldest {
        match self.nodes[endpoint] {
            Node { anonymous_after: 0, newer, .. } => {
                Oldest::Piece { chain: self.nodes[newer].chain, node: newer }
            }
            Node { anonymous_after, .. } => Oldest::Anonymous(anonymous_after),
        }
    }

    /// Adds a newest node and returns its key.
    pub fn push(&mut self, journal: &Journal, endpoint: u32, chain: u64) -> u32 {
        let older = self.nodes[endpoint].older;
        let node = Node { chain, older, newer: endpoint, anonymous_after: 0 };
        let key = self.nodes.insert(journal, node);
        self.nodes.edit(journal, older).newer = key;
        self.nodes.edit(journal, endpoint).older = key;
        key
    }

    pub fn remove(&mut self, journal: &Journal, key: u32) -> u64 {
        let Node { chain, older, newer, anonymous_after } = self.nodes.remove(journal, key);
        self.nodes.edit(journal, newer).older = older;
        let older = self.nodes.edit(journal, older);
        older.newer = newer;
        older.anonymous_after += anonymous_after;
        chain
    }

    pub fn make_newest(&mut self, journal: &Journal, endpoint: u32, key: u32) {
        let chain = self.remove(journal, key);
        let same_key = self.push(journal, endpoint, chain);
        debug_assert_eq!(same_key, key, "the slab reuses the key freed last");
    }

    /// Counts `blocks` more, of which `anonymous` are the newest.
    pub fn grow(&mut self, journal: &Journal, endpoint: u32, blocks: u32, anonymous: u32) {
        let newest = self.nodes[endpoint].older;
        self.nodes.edit(journal, newest).anonymous_after += u64::from(anonymous);
        *self.held.edit(journal, endpoint as usize) += u64::from(blocks);
    }

    pub fn held(&self, endpoint: u32) -> u64 {
        self.held[endpoint as usize]
    }

    /// Counts `blocks` fewer, of which `anonymous` were the oldest.
    pub fn shrink(&mut self, journal: &Journal, endpoint: u32, blocks: u64, anonymous: u64) {
        self.nodes.edit(journal, endpoint).anonymous_after -= anonymous;
        *self.held.edit(journal, endpoint as usize) -= blocks;
    }
}
