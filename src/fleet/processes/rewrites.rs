//! Splits a client's requests among the models that the router rewrites its own to.

use std::collections::BTreeMap;

use fleetwarp_warp::digest;
use fleetwarp_workload::Request;

/// Each target is a copy of the client with another adapter.
#[derive(Default)]
pub struct Rewrites {
    /// The targets of each client that has several, with their weights.
    shares: BTreeMap<u32, Vec<(u32, u32)>>,
    origins: BTreeMap<u32, u32>,
}

impl Rewrites {
    pub fn split(&mut self, client: u32, shares: Vec<(u32, u32)>) {
        if shares.len() > 1 {
            self.origins.extend(shares.iter().map(|&(target, _)| (target, client)));
            self.shares.insert(client, shares);
        }
    }

    /// `request` as it is served, if its client has several targets.
    #[inline]
    pub(super) fn apply(&self, request: &Request, seed: u64) -> Option<Request> {
        let shares = self.shares.get(&request.client)?;
        let total: u64 = shares.iter().map(|&(_, weight)| u64::from(weight)).sum();
        let (draw, mut reached) = (digest::of((seed, "model rewrite", request.id)) % total, 0);
        let &(client, _) = shares.iter().find(|&&(_, weight)| {
            reached += u64::from(weight);
            draw < reached
        })?;
        Some(Request { client, ..request.clone() })
    }

    /// The client that sent a request which was served as `client`'s.
    pub(super) fn origin(&self, client: u32) -> u32 {
        self.origins.get(&client).copied().unwrap_or(client)
    }
}
