//! The network links of one rank's GPUs, which its transfers share equally.

use fleetwarp_warp::journal::{Fixed, Journal, Undo, rollback_fields};
use fleetwarp_warp::{ProcessId, SimDuration, SimTime};

use crate::processes::{Context, FleetMessage};

/// A transfer with less than this left, in microseconds, has only rounding errors left.
const NOTHING_US: f64 = 1e-3;

#[derive(Debug)]
pub(super) struct Link {
    rank: Fixed<u32>,
    state: Undo<State>,
}

rollback_fields!(Link { rank, state });

#[derive(Clone, Debug, Default)]
struct State {
    flows: Vec<Flow>,
    /// The reads under way, in a run where each gets the links to itself.
    unshared: u64,
    updated: SimTime,
    /// When the next flow ends. Timers for other times are out of date.
    due: SimTime,
    sharing: Sharing,
}

#[derive(Clone, Copy, Debug)]
struct Flow {
    reader: ProcessId,
    request: u64,
    /// How long the rest would take alone.
    left_us: f64,
}

/// How crowded some links have been.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sharing {
    pub joins: u64,
    /// The transfers on the link as each one joined, itself included: the sum and the most.
    pub depths: u64,
    pub peak: u64,
}

impl Link {
    pub fn new(rank: u32) -> Link {
        Link { rank: Fixed::new(rank), state: Undo::default() }
    }

    /// Starts a transfer that would take `work` alone. Its sender is told when it is carried.
    pub fn pull(
        &mut self,
        request: u64,
        work: SimDuration,
        journal: &Journal,
        context: &mut Context<'_>,
    ) {
        let state = self.state.edit(journal);
        state.advance(context);
        state.flows.push(Flow { reader: context.sender(), request, left_us: work.micros() as f64 });
        let depth = state.flows.len() as u64;
        state.sharing.add(Sharing { joins: 1, depths: depth, peak: depth });
        state.set_timer(*self.rank, context);
    }

    pub fn due(&mut self, journal: &Journal, context: &mut Context<'_>) {
        if self.state.due == context.now() {
            let state = self.state.edit(journal);
            state.advance(context);
            state.set_timer(*self.rank, context);
        }
    }

    /// `change` is 1 for a read that begins, and -1 for one that ends.
    pub fn count_unshared(&mut self, journal: &Journal, change: i64) {
        let state = self.state.edit(journal);
        state.unshared = state.unshared.saturating_add_signed(change);
        state.sharing.peak = state.sharing.peak.max(state.unshared);
    }

    pub fn sharing(&self) -> Sharing {
        self.state.sharing
    }
}

impl State {
    fn advance(&mut self, context: &mut Context<'_>) {
        let elapsed = context.now() - std::mem::replace(&mut self.updated, context.now());
        let share_us = elapsed.micros() as f64 / self.flows.len().max(1) as f64;
        self.flows.retain_mut(|flow| {
            flow.left_us -= share_us;
            if flow.left_us < NOTHING_US {
                context.send(
                    flow.reader,
                    context.now(),
                    FleetMessage::Carried { request: flow.request },
                );
            }
            flow.left_us >= NOTHING_US
        });
    }

    fn set_timer(&mut self, rank: u32, context: &mut Context<'_>) {
        self.due = SimTime::NEVER;
        if let Some(least_us) = self.flows.iter().map(|flow| flow.left_us).reduce(f64::min) {
            let wait_us = ((least_us - NOTHING_US / 2.0) * self.flows.len() as f64).ceil();
            self.due = context.now() + SimDuration::from_micros_f64(wait_us.max(1.0));
            context.send(context.me(), self.due, FleetMessage::LinkDue { rank });
        }
    }
}

impl Sharing {
    pub fn add(&mut self, other: Sharing) {
        self.joins += other.joins;
        self.depths += other.depths;
        self.peak = self.peak.max(other.peak);
    }
}
