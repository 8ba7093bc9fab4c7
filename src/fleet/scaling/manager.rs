//! The manager's state, its agenda and its log. Its steps are in `rules`, `lifecycle`, `nodes`,
//! `faults` and `rescheduling`.
//!
//! Speculation brings answers that fit no question, so every task and answer is checked against
//! the state that it finds, and dropped if it does not apply.

use std::sync::Arc;

use fleetwarp_warp::journal::{Fixed, Journal, Undo, UndoOrderedMap, UndoVec, rollback_fields};
use fleetwarp_warp::{SimDuration, SimTime, digest};
use fleetwarp_workload::random::{Purpose, stream};
use fleetwarp_workload::sample::Sampler;

use super::faults::{ShardFaults, Site};
use super::fleet_state::FleetState;
use super::rules::{Decision, Memory, Reading};
use super::{Change, ChangeKind, Command, Delay, Observation, Orders, Plan};

/// An entry takes a few hundred bytes.
const MAX_CHANGES: usize = 1 << 20;
const LOG_IS_FULL: &str = "the fleet has changed over a million times; shorten the run, or \
                           lengthen the faults' `mtbf` or the autoscaler's interval and windows";

#[derive(Debug)]
pub struct Manager {
    plan: Fixed<Arc<Plan>>,
    state: ManagerState,
}
rollback_fields!(Manager { plan, state });

/// All that changes.
#[derive(Debug)]
pub(super) struct ManagerState {
    pub fleet: FleetState,
    /// One for each rule.
    pub memories: UndoVec<Memory>,
    pub shards: UndoVec<ShardFaults>,
    /// Each site with each fault that now slows it.
    pub slowed: UndoOrderedMap<(Site, u32), ()>,
    /// The replicas that are to leave nodes that are down, and have found no room.
    pub evicted: UndoOrderedMap<u32, ()>,
    /// The replicas that have drained at this instant, until they are logged together.
    pub drained: UndoVec<u32>,
    /// By time, and then in the order of their making.
    agenda: UndoOrderedMap<(SimTime, u64), Task>,
    tasks_made: Undo<u64>,
    log: UndoVec<Change>,
}
rollback_fields!(ManagerState {
    fleet,
    memories,
    shards,
    slowed,
    evicted,
    drained,
    agenda,
    tasks_made,
    log
});

#[derive(Clone, Debug)]
pub(super) enum Task {
    Tick {
        rule: u32,
        reading: Reading,
    },
    /// A decision whose delay has passed, and whether it was to add replicas.
    Carry {
        decision: Decision,
        grows: bool,
    },
    /// These pending replicas have waited long enough for nodes.
    OrderNodes {
        pool: u32,
        replicas: Vec<u32>,
    },
    NodesUp {
        pool: u32,
        nodes: Vec<u32>,
    },
    ReleaseNodes {
        pool: u32,
    },
    Loaded {
        replicas: Vec<u32>,
        since: SimTime,
    },
    LogDrained,
    Strike {
        fault: u32,
    },
    Evict {
        fault: u32,
    },
    Mend {
        fault: u32,
    },
    StartRouter {
        shard: u32,
    },
}

/// One call to the manager.
pub(super) struct Turn<'a> {
    pub plan: &'a Plan,
    pub state: &'a mut ManagerState,
    pub now: SimTime,
    pub journal: &'a Journal,
    pub out: Orders<'a>,
}

impl Manager {
    pub fn new(plan: &Arc<Plan>) -> Manager {
        let fleet = FleetState::new(plan);
        let memories = plan.rules.iter().map(|rule| Memory::new(rule, &fleet));
        let state = ManagerState {
            memories: memories.collect::<Vec<_>>().into(),
            fleet,
            shards: vec![ShardFaults::default(); plan.shards as usize].into(),
            slowed: UndoOrderedMap::default(),
            evicted: UndoOrderedMap::default(),
            drained: UndoVec::default(),
            agenda: UndoOrderedMap::default(),
            tasks_made: Undo::default(),
            log: UndoVec::default(),
        };
        Manager { plan: Fixed::new(Arc::clone(plan)), state }
    }

    /// Called once, at time 0 or soon after. What was due before `now` is due at once.
    pub fn start(&mut self, now: SimTime, journal: &Journal, out: Orders) {
        let mut turn = self.turn(now, journal, out);
        turn.start_replicas();
        turn.start_nodes();
        turn.start_faults();
        turn.start_rules();
    }

    pub fn timer(&mut self, now: SimTime, journal: &Journal, out: Orders) {
        self.turn(now, journal, out).do_what_is_due();
    }

    pub fn observed(&mut self, seen: &Observation, now: SimTime, journal: &Journal, out: Orders) {
        if seen.pools.len() == self.plan.pools.len() {
            self.turn(now, journal, out).decide(seen);
        }
    }

    /// A draining replica holds nothing more. It is stopped with no delay.
    pub fn drained(&mut self, replica: u32, now: SimTime, journal: &Journal, out: Orders) {
        self.turn(now, journal, out).end_drain(replica);
    }

    /// A request has found no replica to answer it.
    pub fn demanded(&mut self, now: SimTime, journal: &Journal, out: Orders) {
        self.turn(now, journal, out).wake_pools();
    }

    /// Every change so far, in time order.
    pub fn log(&self) -> &[Change] {
        &self.state.log
    }

    pub fn fleet(&self) -> &FleetState {
        &self.state.fleet
    }

    fn turn<'a>(&'a mut self, now: SimTime, journal: &'a Journal, out: Orders<'a>) -> Turn<'a> {
        Turn { plan: &self.plan, state: &mut self.state, now, journal, out }
    }
}

impl Turn<'_> {
    fn do_what_is_due(&mut self) {
        let mut polls = false;
        while let Some(&key) = self.state.agenda.keys().next().filter(|key| key.0 <= self.now)
            && let Some(task) = self.state.agenda.remove(self.journal, key)
        {
            let due = key.0;
            match task {
                Task::Tick { rule, reading } => {
                    self.tick(rule, reading, due);
                    polls = true;
                }
                Task::Carry { decision, grows } => self.carry_out_late(decision, grows),
                Task::OrderNodes { pool, replicas } => self.order_nodes(pool, &replicas, due),
                Task::NodesUp { pool, nodes } => self.add_nodes(pool, &nodes),
                Task::ReleaseNodes { pool } => self.release_nodes(pool),
                Task::Loaded { replicas, since } => self.end_loading(replicas, since, due),
                Task::LogDrained => self.log_drained(),
                Task::Strike { fault } => self.strike(fault, due),
                Task::Evict { fault } => self.evict(fault),
                Task::Mend { fault } => self.mend(fault, due),
                Task::StartRouter { shard } => self.start_router(shard),
            }
        }
        if polls {
            (self.out)(Command::Poll);
        }
    }

    pub fn schedule(&mut self, at: SimTime, task: Task) {
        if at == SimTime::NEVER {
            return;
        }
        if self.state.agenda.range((at, 0)..=(at, u64::MAX)).next().is_none() {
            (self.out)(Command::Wake { at: at.max(self.now) });
        }
        let number = self.state.tasks_made.edit(self.journal);
        *number += 1;
        self.state.agenda.insert(self.journal, (at, *number), task);
    }

    /// Makes one task of all the `members` that are due at one time.
    pub fn schedule_batches(
        &mut self,
        mut members: Vec<(SimTime, u32)>,
        task: impl Fn(Vec<u32>) -> Task,
    ) {
        members.sort_unstable();
        for batch in members.chunk_by(|one, other| one.0 == other.0) {
            self.schedule(batch[0].0, task(batch.iter().map(|member| member.1).collect()));
        }
    }

    /// How long `entity` waits if it begins now.
    pub fn draw(&self, delay: Delay, purpose: Purpose, entity: u32) -> SimDuration {
        if delay.deviation == SimDuration::ZERO {
            return delay.mean;
        }
        let random = stream(self.plan.seed, purpose, digest::of((entity, self.now)));
        let spread = Sampler::new(random).normal() * delay.deviation.micros() as f64;
        SimDuration::from_micros_f64(delay.mean.micros() as f64 + spread)
    }

    pub fn log_replicas(
        &mut self,
        kind: ChangeKind,
        pool: Option<u32>,
        mut replicas: Vec<u32>,
        cause: String,
    ) {
        replicas.sort_unstable();
        let count = replicas.iter().map(|replica| self.plan.pool_of(*replica).instances).sum();
        self.record(Change { replicas, ..self.change(kind, pool, count, cause) });
    }

    /// Logs one entry for each pool that has any of `replicas`.
    pub fn log_by_pool(&mut self, kind: ChangeKind, mut replicas: Vec<u32>, cause: &str) {
        let plan = self.plan;
        let pool = |replica: &u32| plan.slots[*replica as usize].pool;
        replicas.sort_unstable_by_key(pool);
        for batch in replicas.chunk_by(|one, other| pool(one) == pool(other)) {
            self.log_replicas(kind, Some(pool(&batch[0])), batch.to_vec(), cause.to_owned());
        }
    }

    /// Logs what befell `count` nodes or router shards.
    pub fn log(&mut self, kind: ChangeKind, pool: Option<u32>, count: usize, cause: String) {
        self.record(self.change(kind, pool, count as u32, cause));
    }

    fn change(&self, kind: ChangeKind, pool: Option<u32>, count: u32, cause: String) -> Change {
        let pools = self.state.fleet.censuses(self.plan);
        Change {
            time: self.now,
            kind,
            pool: pool.map(|pool| self.plan.pools[pool as usize].name.clone()),
            count,
            replicas: Vec::new(),
            cause,
            fleet: pools.iter().copied().sum(),
            pools,
        }
    }

    fn record(&mut self, change: Change) {
        if self.state.log.len() >= MAX_CHANGES {
            return (self.out)(Command::Fail(LOG_IS_FULL));
        }
        self.state.log.push(self.journal, change.clone());
        (self.out)(Command::Logged(change));
    }
}
