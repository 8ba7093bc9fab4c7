//! What workers share: a mailbox each, and the clocks from which any of them computes GVT.
//!
//! Each worker has a *floor*, and so have the inputs. Invariant: every event that is yet to run,
//! or to be cancelled, is no earlier than the floor of whoever holds it. A sender keeps the
//! invariant by lowering the receiver's floor as it posts, and raising its own only afterwards.
//!
//! GVT is the least floor. A scan of the floors is not atomic: it could read a receiver before a
//! post and the sender after its raise, and so miss the message. Every post that lowers a floor
//! therefore counts itself in `lowerings`, and a scan during which the count moved is repeated.
//!
//! All atomics are sequentially consistent. The argument above needs one order of all their
//! accesses, as does parking, where one side stores `wake_at` and loads `gvt` while the other
//! stores `gvt` and loads `wake_at`. They are touched once a turn, never once an event.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crossbeam::utils::CachePadded;
use parking_lot::{Condvar, Mutex};

use crate::warp::SimTime;
use crate::warp::event::Sending;

/// Looks at the clocks this many times before parking: a few microseconds.
const SPINS: u32 = 200;

/// A message, or with `None` the anti-message that cancels it.
pub(super) struct Packet<M> {
    pub sending: Sending,
    pub message: Option<M>,
}

/// Packets in the order sent, so an anti-message never overtakes its message.
pub(super) struct Parcel<M> {
    pub packets: Vec<Packet<M>>,
    earliest: SimTime,
}

impl<M> Default for Parcel<M> {
    fn default() -> Self {
        Parcel { packets: Vec::new(), earliest: SimTime::NEVER }
    }
}

/// The packets that one sender has yet to post.
pub(super) struct Outbox<M> {
    parcels: Vec<Parcel<M>>,
    /// The workers whose parcels are not empty.
    addressed: Vec<usize>,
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

struct AtomicTime(AtomicU64);

impl AtomicTime {
    fn new(time: SimTime) -> Self {
        AtomicTime(AtomicU64::new(time.micros()))
    }

    fn get(&self) -> SimTime {
        SimTime::from_micros(self.0.load(SeqCst))
    }

    fn set(&self, time: SimTime) {
        self.0.store(time.micros(), SeqCst);
    }
}

struct Mailbox<M> {
    inbox: Mutex<Parcel<M>>,
    /// Written only while `inbox` is locked.
    floor: AtomicTime,
    /// The GVT that the parked owner waits for, or `NEVER`.
    wake_at: AtomicTime,
    /// The owner has cause to take another turn, whatever GVT is.
    roused: AtomicBool,
    bell: Condvar,
}

pub(super) struct Network<M> {
    mailboxes: Box<[CachePadded<Mailbox<M>>]>,
    /// The inputs' floor: the time of the first input not yet posted.
    frontier: CachePadded<AtomicTime>,
    lowerings: CachePadded<AtomicU64>,
    gvt: CachePadded<AtomicTime>,
    stopped: AtomicBool,
    pub until: SimTime,
}

impl<M> Network<M> {
    pub fn new(workers: usize, until: SimTime) -> Self {
        let mailbox = |_| Mailbox {
            inbox: Mutex::default(),
            floor: AtomicTime::new(SimTime::NEVER),
            wake_at: AtomicTime::new(SimTime::NEVER),
            roused: AtomicBool::new(false),
            bell: Condvar::new(),
        };
        Network {
            mailboxes: (0..workers).map(mailbox).map(CachePadded::new).collect(),
            frontier: AtomicTime::new(SimTime::ZERO).into(),
            lowerings: CachePadded::default(),
            gvt: AtomicTime::new(SimTime::ZERO).into(),
            stopped: AtomicBool::new(false),
            until,
        }
    }

    /// Empties `outbox` into the receivers' mailboxes. The sender's floor must still cover it.
    pub fn post(&self, outbox: &mut Outbox<M>) {
        for worker in outbox.addressed.drain(..) {
            let (parcel, mailbox) = (&mut outbox.parcels[worker], &self.mailboxes[worker]);
            let earliest = std::mem::replace(&mut parcel.earliest, SimTime::NEVER);
            let mut inbox = mailbox.inbox.lock();
            inbox.earliest = inbox.earliest.min(earliest);
            if inbox.packets.is_empty() {
                std::mem::swap(&mut inbox.packets, &mut parcel.packets);
            } else {
                inbox.packets.append(&mut parcel.packets);
            }
            if earliest < mailbox.floor.get() {
                mailbox.floor.set(earliest);
                self.lowerings.fetch_add(1, SeqCst);
                mailbox.roused.store(true, SeqCst);
                drop(inbox);
                mailbox.bell.notify_one();
            }
        }
    }

    /// Swaps `worker`'s mail into the empty `mail`, and sets its floor to cover that mail and
    /// `next`, its earliest pending event. It must have posted everything first.
    pub fn collect(&self, worker: usize, next: SimTime, mail: &mut Vec<Packet<M>>) {
        let mailbox = &self.mailboxes[worker];
        let mut inbox = mailbox.inbox.lock();
        std::mem::swap(&mut inbox.packets, mail);
        mailbox.floor.set(next.min(std::mem::replace(&mut inbox.earliest, SimTime::NEVER)));
        if mailbox.roused.load(SeqCst) {
            mailbox.roused.store(false, SeqCst);
        }
    }

    pub fn frontier(&self) -> SimTime {
        self.frontier.get()
    }

    /// Raises the inputs' floor. Every earlier input must have been posted.
    pub fn set_frontier(&self, time: SimTime) {
        self.frontier.set(time);
    }

    pub fn gvt(&self) -> SimTime {
        self.gvt.get()
    }

    /// Recomputes GVT and wakes the workers that waited for it. Returns whether it advanced.
    pub fn advance_gvt(&self) -> bool {
        let gvt = loop {
            let lowerings = self.lowerings.load(SeqCst);
            let floors = self.mailboxes.iter().map(|mailbox| mailbox.floor.get());
            let least = floors.fold(self.frontier(), SimTime::min);
            if least <= self.gvt() {
                return false;
            }
            if self.lowerings.load(SeqCst) == lowerings {
                break least;
            }
        };
        if self.gvt.0.fetch_max(gvt.micros(), SeqCst) >= gvt.micros() {
            return false;
        }
        for mailbox in &self.mailboxes {
            if gvt >= self.until.min(mailbox.wake_at.get()) {
                mailbox.rouse();
            }
        }
        true
    }

    /// Whether the workers should leave their loops.
    pub fn is_over(&self) -> bool {
        self.gvt() >= self.until || self.stopped.load(SeqCst)
    }

    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        self.rouse_all();
    }

    pub fn rouse_all(&self) {
        self.mailboxes.iter().for_each(|mailbox| mailbox.rouse());
    }

    pub fn should_wake(&self, worker: usize, wake_at: SimTime) -> bool {
        self.mailboxes[worker].roused.load(SeqCst) || self.gvt() >= wake_at || self.is_over()
    }

    /// Blocks `worker` until GVT reaches `wake_at`, it gets earlier work or the run is over.
    pub fn park(&self, worker: usize, wake_at: SimTime) {
        for _ in 0..SPINS {
            if self.should_wake(worker, wake_at) {
                return;
            }
            std::hint::spin_loop();
        }
        let mailbox = &self.mailboxes[worker];
        let mut inbox = mailbox.inbox.lock();
        mailbox.wake_at.set(wake_at);
        while !self.should_wake(worker, wake_at) {
            mailbox.bell.wait(&mut inbox);
        }
        mailbox.wake_at.set(SimTime::NEVER);
    }
}

impl<M> Mailbox<M> {
    fn rouse(&self) {
        // The lock keeps this from falling between the owner's last look and its wait.
        let inbox = self.inbox.lock();
        self.roused.store(true, SeqCst);
        drop(inbox);
        self.bell.notify_one();
    }
}
