//! The total order of events.

use super::SimTime;

/// A process's position in the simulation's list of processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub u32);

impl ProcessId {
    /// The sender of inputs.
    pub const OUTSIDE: ProcessId = ProcessId(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Identifies and orders an event. An event always sorts after the one that sent it.
///
/// The order of the fields is the order of comparison: changing it changes results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventKey {
    pub time: SimTime,
    /// How many sends without delay led to this event.
    pub depth: u32,
    pub receiver: ProcessId,
    pub sender: ProcessId,
    /// How many messages the sender had sent before this one, modulo 2^32.
    pub sequence: u32,
}

/// A message on its way.
#[derive(Debug)]
pub(super) struct Envelope<M> {
    pub key: EventKey,
    pub message: M,
}

/// One sending of a message. After a rollback a process may send a different message under the
/// same key, and an anti-message must cancel the earlier of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Sending {
    pub key: EventKey,
    /// How many rollbacks the sender's worker had made, modulo 2^32. No model sees it.
    pub incarnation: u32,
}

impl From<EventKey> for Sending {
    fn from(key: EventKey) -> Sending {
        Sending { key, incarnation: 0 }
    }
}
