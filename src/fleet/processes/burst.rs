//! Refuses more requests at once than memory would hold.
//!
//! Requests of one microsecond are all queued before a router sees the first, and so are those on
//! their way through a hub. No router's limit on its unfinished requests can stop that.

use fleetwarp_warp::{OutsideError, SimDuration, SimTime};

use super::Fleet;
use super::shard::OPEN_REQUESTS;

pub(super) struct Burst {
    /// How long a request is held before a router has it.
    span: SimDuration,
    most: u64,
    start: SimTime,
    requests: u64,
}

impl Burst {
    pub fn new(fleet: &Fleet) -> Burst {
        let span = fleet.hub.as_ref().map(|_| fleet.hub_lead() + fleet.approach);
        let open = fleet.max_open_requests.saturating_mul(fleet.topology.shards().into());
        let (span, most) = (span.unwrap_or(SimDuration::ZERO), open.max(OPEN_REQUESTS));
        Burst { span, most, start: SimTime::ZERO, requests: 0 }
    }

    /// Counts the next request, and says whether it is one too many.
    #[inline]
    pub fn overflows_with(&mut self, arrival: SimTime) -> bool {
        let is_over = arrival > self.start + self.span;
        (self.start, self.requests) =
            if is_over { (arrival, 1) } else { (self.start, self.requests + 1) };
        self.requests > self.most
    }

    #[cold]
    pub fn refusal(&self) -> OutsideError {
        format!(
            "the fleet is hopelessly overloaded: from {} s, over {} requests arrive before a \
             router has seen the first; send less traffic, spread it out, or raise \
             ‹max_open_requests›",
            self.start.as_secs_f64(),
            self.most,
        )
        .into()
    }
}
