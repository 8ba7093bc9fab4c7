//! Ends a run whose backlog would otherwise grow until memory ran out.
//!
//! Each router has an even share of the limit, so that none needs to know of another, and the
//! same request passes it under every executor.

use super::RouterShard;
use crate::processes::{Context, Fleet, Pool, Topology};

/// An open request takes 400 to 650 bytes, and a run of a million requests never gets here.
pub const OPEN_REQUESTS: u64 = 1 << 20;
/// A larger fleet may really be serving more.
const OPEN_REQUESTS_AN_ENGINE: u64 = 512;

impl Fleet {
    /// The most unfinished requests that one router may hold, of `stated` in all.
    pub fn open_request_limit(stated: Option<u64>, topology: &Topology, pools: &[Pool]) -> u64 {
        let engines =
            topology.groups().map(|location| u64::from(pools[location.pool as usize].ranks));
        let usual = OPEN_REQUESTS.max(OPEN_REQUESTS_AN_ENGINE * engines.sum::<u64>());
        stated.unwrap_or(usual).div_ceil(topology.shards().into())
    }
}

impl RouterShard {
    #[inline]
    pub(super) fn is_overwhelmed(&self) -> bool {
        u64::from(self.open.used()) + self.waiting() >= self.fleet.max_open_requests
    }

    #[cold]
    pub(super) fn stop_the_run(&self, context: &mut Context<'_>) {
        let (router, limit) =
            (self.fleet.topology.name(context.me()), self.fleet.max_open_requests);
        context.fail(format!(
            "the fleet is hopelessly overloaded: {router} has reached its limit of {limit} \
             unfinished requests, with {} at its instances and {} waiting to be sent; send \
             less traffic, add instances, shorten the timeout or the queues, or raise \
             ‹max_open_requests›",
            self.open.used(),
            self.waiting(),
        ));
    }
}
