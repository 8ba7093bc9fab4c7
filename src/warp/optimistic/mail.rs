//! What travels between workers.

use crate::SimTime;
use crate::event::Sending;

/// A message, or with `None` the anti-message that cancels it.
pub(super) struct Packet<M> {
    pub sending: Sending,
    pub message: Option<M>,
}

/// Packets in the order sent, so an anti-message never overtakes its message.
pub(super) struct Parcel<M> {
    pub packets: Vec<Packet<M>>,
    pub earliest: SimTime,
}

impl<M> Default for Parcel<M> {
    fn default() -> Self {
        Parcel { packets: Vec::new(), earliest: SimTime::NEVER }
    }
}

/// The packets that one sender has yet to post.
pub(super) struct Outbox<M> {
    pub parcels: Vec<Parcel<M>>,
    /// The workers whose parcels are not empty.
    pub addressed: Vec<usize>,
}

impl<M> Outbox<M> {
    pub fn new(workers: usize) -> Self {
        Outbox { parcels: (0..workers).map(|_| Parcel::default()).collect(), addressed: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, worker: usize, packet: Packet<M>) {
        let parcel = &mut self.parcels[worker];
        if parcel.packets.is_empty() {
            self.addressed.push(worker);
        }
        parcel.earliest = parcel.earliest.min(packet.sending.key.time);
        parcel.packets.push(packet);
    }
}
