//! What the processes send each other.

use crate::router::Load;
use crate::warp::{Message, SimTime};
use crate::workload::Request;
use crate::workload::script::Cue;

#[derive(Debug, Hash)]
pub enum FleetMessage {
    /// From a client to a shard. A shard sends those that follow replies.
    Arrival(Request),
    /// From a shard to itself: a session's next request is due. It then arrives without delay, so
    /// that it follows the instant's other messages, as a client's request does.
    Due(Request),
    /// To the shard that plays a script.
    Cue(Cue),
    /// From a shard to an instance. It arrives once the engine's front end has prepared it.
    Dispatch {
        slot: u32,
        request: Request,
    },
    /// From an instance to itself: the GPU is free.
    Step,
    /// From an instance to a shard, as are the rest: what a scrape read.
    Load(Load),
    FirstToken {
        ticket: Ticket,
        scheduled: SimTime,
    },
    Ended {
        ticket: Ticket,
        tokens: u32,
        end: End,
    },
}

/// Finds a request among its shard's open ones. Slots are reused, and the id tells whose it is.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Ticket {
    pub id: u64,
    pub slot: u32,
    pub shard: u32,
}

/// How an instance was done with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum End {
    Stopped,
    LengthCapped,
    Aborted,
    /// Too long for the model's context.
    Refused,
}

impl Message for FleetMessage {
    fn kind(&self) -> &'static str {
        match self {
            FleetMessage::Arrival(_) => "an arrival",
            FleetMessage::Due(_) => "a session's next request",
            FleetMessage::Cue(_) => "a client's cue",
            FleetMessage::Dispatch { .. } => "a dispatch",
            FleetMessage::Step => "a step",
            FleetMessage::Load(_) => "a load report",
            FleetMessage::FirstToken { .. } => "a first token",
            FleetMessage::Ended { .. } => "a request's end",
        }
    }
}
