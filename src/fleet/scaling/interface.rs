//! What the manager is told, and what it asks for.

use fleetwarp_warp::{SimDuration, SimTime};

use super::Change;

/// Takes the manager's commands.
pub type Orders<'a> = &'a mut dyn FnMut(Command);

/// What the manager asks of the fleet. A replica is a group of engines, numbered as the topology
/// numbers them. Everything takes effect at the time of the call that gave it.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Call [`Manager::timer`](super::Manager::timer) then, which is not before now.
    Wake { at: SimTime },
    /// Read the routers. [`Manager::observed`](super::Manager::observed) follows a step later.
    Poll,
    /// A replica that was not serving has loaded. It starts cold, and routers see it.
    Start { replica: u32 },
    /// Routers send a serving replica nothing more, and route its queue again if `redirects`.
    /// [`Manager::drained`](super::Manager::drained) follows, unless it is stopped first.
    Drain { replica: u32, redirects: bool },
    /// A serving or draining replica ends, and loses what it holds. Routers go on sending to it
    /// until they notice. It must not be started again before then.
    Stop { replica: u32, noticed_after: SimDuration },
    /// A replica's steps take `factor` times as long, in this life and later ones. 1 ends that.
    Slow { replica: u32, factor: f64 },
    /// A running router shard ends. It must not be started again before that is noticed.
    StopRouter { shard: u32, noticed_after: SimDuration },
    /// It comes back, having forgotten all it knew.
    StartRouter { shard: u32 },
    /// For the timeline: an entry that has just joined [`Manager::log`](super::Manager::log).
    Logged(Change),
    /// The run cannot go on, for this reason.
    Fail(&'static str),
}

/// What the routers knew at a poll. Engines' figures are as last scraped.
#[derive(Clone, Debug, Default, Hash)]
pub struct Observation {
    /// In the scenario's order.
    pub pools: Vec<PoolLoad>,
    /// Requests in flow control's queues, or held for want of a replica.
    pub queued: u64,
    /// Requests that routers have sent and not seen end.
    pub running: u64,
    /// The greatest of the routers' saturations, in millionths.
    pub saturation_ppm: u64,
    /// When a request last arrived or ended.
    pub last_request: SimTime,
    pub last_arrival: Option<SimTime>,
}

/// Sums over the instances of one pool that routers send to.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct PoolLoad {
    /// How many series there are of each engine's gauge, and of each that routers keep by endpoint.
    pub engines: u32,
    pub endpoints: u32,
    /// In the engines' queues, and the longest of those.
    pub waiting: u64,
    pub most_waiting: u64,
    /// In the engines' batches, and the largest of those. 0 unless the plan `reads_running`.
    pub running: u64,
    pub most_running: u64,
    /// The share of each KV cache in use, in millionths: their sum, and the greatest.
    pub kv_usage_ppm: u64,
    pub most_kv_usage_ppm: u64,
    /// What routers have sent to them and not seen end, or for a prefiller not seen answered.
    pub in_flight: u64,
    pub most_in_flight: u64,
    /// llm-d's `inflight_tokens`.
    pub in_flight_tokens: u64,
}

impl PoolLoad {
    pub fn add(&mut self, other: &PoolLoad) {
        self.engines += other.engines;
        self.endpoints += other.endpoints;
        self.waiting += other.waiting;
        self.running += other.running;
        self.kv_usage_ppm += other.kv_usage_ppm;
        self.in_flight += other.in_flight;
        self.in_flight_tokens += other.in_flight_tokens;
        self.most_waiting = self.most_waiting.max(other.most_waiting);
        self.most_running = self.most_running.max(other.most_running);
        self.most_kv_usage_ppm = self.most_kv_usage_ppm.max(other.most_kv_usage_ppm);
        self.most_in_flight = self.most_in_flight.max(other.most_in_flight);
    }
}
