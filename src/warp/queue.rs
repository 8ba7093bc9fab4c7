//! The pending events of one executor or worker.
//!
//! A timing wheel sorts the near future into buckets at constant cost. Only the current bucket,
//! and whatever lies beyond the wheel, are kept in heaps. An event earlier than the current bucket,
//! as a straggler is, joins the current bucket's heap.
//!
//! Invariant: `due` holds every event of buckets up to `cursor`, and the wheel holds only events of
//! the `BUCKETS - 1` buckets after it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::event::Sending;

/// With 16 µs buckets the wheel spans 262 ms, which is longer than most engine steps.
const BUCKET_SHIFT: u32 = 4;
const BUCKETS: usize = 1 << 14;
const NO_SLOT: u32 = u32::MAX;

/// A pending event, and the slot that holds its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pending {
    pub sending: Sending,
    slot: u32,
}

pub(super) struct EventQueue<M> {
    due: BinaryHeap<Reverse<Pending>>,
    distant: BinaryHeap<Reverse<Pending>>,
    cursor: u64,
    /// Each bucket's first slot, meaningful where its bit in `occupied` is set.
    heads: Box<[u32; BUCKETS]>,
    occupied: Box<[u64; BUCKETS / 64]>,
    on_wheel: usize,
    /// For a slot on the wheel: its event, with the next slot of the bucket in place of its own.
    links: Vec<Pending>,
    messages: Vec<Option<M>>,
    free_slots: Vec<u32>,
}

impl<M> EventQueue<M> {
    pub fn new() -> Self {
        EventQueue {
            due: BinaryHeap::new(),
            distant: BinaryHeap::new(),
            cursor: 0,
            heads: Box::new([NO_SLOT; BUCKETS]),
            occupied: Box::new([0; BUCKETS / 64]),
            on_wheel: 0,
            links: Vec::new(),
            messages: Vec::new(),
            free_slots: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.due.len() + self.on_wheel + self.distant.len()
    }

    #[inline]
    pub fn push(&mut self, sending: Sending, message: M) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.messages.push(None);
            self.links.push(Pending { sending, slot: NO_SLOT });
            (self.messages.len() - 1) as u32
        });
        self.messages[slot as usize] = Some(message);
        self.put_back(Pending { sending, slot });
    }

    /// Makes an event pending again. Its slot must not have been released.
    #[inline]
    pub fn put_back(&mut self, event: Pending) {
        let bucket = bucket_of(&event);
        if bucket <= self.cursor {
            self.due.push(Reverse(event));
        } else if bucket - self.cursor >= BUCKETS as u64 {
            self.distant.push(Reverse(event));
        } else {
            let position = bucket as usize % BUCKETS;
            let next = std::mem::replace(&mut self.heads[position], event.slot);
            self.links[event.slot as usize] = Pending { slot: next, ..event };
            self.occupied[position / 64] |= 1 << (position % 64);
            self.on_wheel += 1;
        }
    }

    /// The earliest pending event.
    #[inline]
    pub fn peek(&mut self) -> Option<&Pending> {
        if self.due.is_empty() {
            self.advance();
        }
        self.due.peek().map(|event| &event.0)
    }

    /// Takes the earliest event. Its message stays in its slot until that is released.
    #[inline]
    pub fn pop(&mut self) -> Option<Pending> {
        self.peek()?;
        self.due.pop().map(|event| event.0)
    }

    #[inline]
    pub fn message(&self, event: &Pending) -> &M {
        self.messages[event.slot as usize].as_ref().expect("a slot is held until it is released")
    }

    #[inline]
    pub fn release(&mut self, event: &Pending) {
        self.messages[event.slot as usize] = None;
        self.free_slots.push(event.slot);
    }

    /// Drops the pending events that `doomed` picks, in time proportional to all of them.
    pub fn purge(&mut self, doomed: impl Fn(&Sending) -> bool) {
        let cursor = self.cursor;
        let all: Vec<Pending> = std::iter::from_fn(|| self.pop()).collect();
        self.cursor = cursor;
        for event in all {
            if doomed(&event.sending) { self.release(&event) } else { self.put_back(event) }
        }
    }

    /// Moves the cursor to the next bucket that has events, and those events to `due`.
    fn advance(&mut self) {
        let on_wheel = (self.on_wheel > 0).then(|| self.next_occupied_bucket());
        let distant = self.distant.peek().map(|event| bucket_of(&event.0));
        let Some(bucket) = on_wheel.into_iter().chain(distant).min() else { return };
        self.cursor = bucket;
        while self.distant.peek().is_some_and(|event| bucket_of(&event.0) == bucket) {
            self.due.extend(self.distant.pop());
        }
        if on_wheel == Some(bucket) {
            let position = bucket as usize % BUCKETS;
            self.occupied[position / 64] &= !(1 << (position % 64));
            let mut slot = std::mem::replace(&mut self.heads[position], NO_SLOT);
            while slot != NO_SLOT {
                let link = self.links[slot as usize];
                self.due.push(Reverse(Pending { slot, ..link }));
                self.on_wheel -= 1;
                slot = link.slot;
            }
        }
    }

    fn next_occupied_bucket(&self) -> u64 {
        let mut bucket = self.cursor + 1;
        loop {
            let position = bucket as usize % BUCKETS;
            let ahead = self.occupied[position / 64] >> (position % 64);
            if ahead != 0 {
                return bucket + u64::from(ahead.trailing_zeros());
            }
            bucket += 64 - bucket % 64;
        }
    }
}

fn bucket_of(event: &Pending) -> u64 {
    event.sending.key.time.micros() >> BUCKET_SHIFT
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::warp::{EventKey, ProcessId, SimTime};

    proptest! {
        #[test]
        fn events_leave_in_key_order_however_near_far_or_late_they_are(
            operations in prop::collection::vec((0..20u8, 0..22u32, any::<u64>()), 1..400),
        ) {
            let (mut queue, mut model, mut now) = (EventQueue::new(), BTreeSet::new(), 0u64);
            for (sequence, (operation, bits, draw)) in (0..).zip(operations) {
                let offset = draw % (1 << bits);
                if operation < 12 {
                    let time = if operation < 2 { now.saturating_sub(offset) } else { now + offset };
                    let (time, process) = (SimTime::from_micros(time), ProcessId(0));
                    let key = EventKey { time, depth: 0, receiver: process, sender: process, sequence };
                    queue.push(key.into(), sequence);
                    model.insert(key);
                } else if operation == 12 {
                    queue.purge(|sending| sending.key.sequence % 3 == 0);
                    model.retain(|key| key.sequence % 3 != 0);
                } else {
                    let popped = queue.pop();
                    prop_assert_eq!(popped.map(|event| event.sending.key), model.pop_first());
                    if let Some(event) = popped {
                        prop_assert_eq!(*queue.message(&event), event.sending.key.sequence);
                        queue.release(&event);
                        now = event.sending.key.time.micros();
                    }
                }
                prop_assert_eq!(queue.len(), model.len());
            }
        }
    }
}
