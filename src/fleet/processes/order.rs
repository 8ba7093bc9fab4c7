//! What passes between the controller and the rest of the fleet.

use fleetwarp_warp::SimTime;

use crate::scaling::Observation;

/// From the controller to a shard. A replica is a group, by its number.
#[derive(Clone, Copy, Debug, Hash)]
pub enum RouterOrder {
    Join {
        replica: u32,
    },
    /// It gets nothing more, and the controller is told when it has answered all that it has.
    Drain {
        replica: u32,
    },
    /// It has ended. The router does not know, and hears nothing more of it.
    Silence {
        replica: u32,
    },
    /// The router has noticed.
    Lose {
        replica: u32,
    },
    Stop,
    /// Its clients have noticed that it stopped.
    Miss,
    Start,
    /// Whether clients send to a shard. The hub is told too.
    Availability {
        shard: u32,
        is_available: bool,
    },
    Poll(Poll),
}

/// From the controller to a group.
#[derive(Clone, Copy, Debug, Hash)]
pub enum GroupOrder {
    Start,
    Stop,
    /// It sends back the requests that have yet to run.
    Redirect,
    /// The bits of the factor by which its steps are longer.
    Slow(u64),
}

/// To the controller.
#[derive(Debug, Hash)]
pub enum News {
    /// From outside: the run begins.
    Begin,
    /// From outside: the last request that waits for no reply has been sent.
    InputsEnded,
    /// From itself, as are the next three.
    Timer,
    Heartbeat,
    ReplicaMissed {
        replica: u32,
    },
    RouterMissed {
        shard: u32,
    },
    /// From a shard, as are the rest.
    Polled(Poll, Box<Reading>),
    Drained {
        replica: u32,
    },
    /// A request has found no replica.
    Demand,
}

/// Tells apart the answers to polls that overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poll {
    pub serial: u64,
    /// It asks only whether the traffic is over.
    pub is_heartbeat: bool,
}

/// The answers of some shards to a poll.
#[derive(Clone, Debug, Default, Hash)]
pub struct Reading {
    pub observation: Observation,
    /// The latest time at which their clients have sent, or will send, anything.
    pub busy_until: SimTime,
}

impl Reading {
    pub fn add(&mut self, other: &Reading) {
        self.busy_until = self.busy_until.max(other.busy_until);
        let (sum, other) = (&mut self.observation, &other.observation);
        sum.queued += other.queued;
        sum.running += other.running;
        sum.saturation_ppm = sum.saturation_ppm.max(other.saturation_ppm);
        sum.last_request = sum.last_request.max(other.last_request);
        sum.last_arrival = sum.last_arrival.max(other.last_arrival);
        sum.pools.resize(other.pools.len(), Default::default());
        sum.pools.iter_mut().zip(&other.pools).for_each(|(sum, other)| sum.add(other));
    }
}
