//! Runs the autoscalers: each ticks, has the routers polled, and decides on what they saw.

use fleetwarp_warp::{SimDuration, SimTime};
use fleetwarp_workload::random::Purpose;

use super::fleet_state::FleetState;
use super::manager::{Task, Turn};
use super::{Observation, Rule, analyzer, hpa};

/// What a tick reads the routers for.
#[derive(Clone, Copy, Debug)]
pub enum Reading {
    /// KEDA's check of whether any replica is needed.
    Activity,
    Load,
}

/// What a rule keeps from one tick to the next.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// For each reading, the time of the tick whose poll has not been answered.
    asked: [Option<SimTime>; 2],
    signal: analyzer::Signal,
    history: hpa::History,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// Pools, each with the replicas that it is to have.
    pub sizes: Vec<(u32, u32)>,
    pub cause: String,
}

impl Memory {
    pub fn new(rule: &Rule, fleet: &FleetState) -> Memory {
        let history = match rule {
            Rule::Hpa { pool, .. } => hpa::History::new(fleet.counts(*pool).current()),
            Rule::Analyzer { .. } => hpa::History::default(),
        };
        Memory { history, ..Memory::default() }
    }
}

impl Rule {
    fn period(&self, reading: Reading) -> Option<SimDuration> {
        match (self, reading) {
            (Rule::Analyzer { settings, .. }, Reading::Load) => Some(settings.interval),
            (Rule::Analyzer { .. }, Reading::Activity) => None,
            (Rule::Hpa { .. }, Reading::Load) => Some(hpa::SYNC_PERIOD),
            (Rule::Hpa { object, .. }, Reading::Activity) => {
                object.sleep.map(|sleep| sleep.polling_interval)
            }
        }
    }
}

impl Turn<'_> {
    pub fn start_rules(&mut self) {
        for rule in 0..self.plan.rules.len() as u32 {
            self.await_tick(rule, Reading::Activity, SimTime::ZERO);
            self.await_tick(rule, Reading::Load, SimTime::ZERO);
        }
    }

    fn await_tick(&mut self, rule: u32, reading: Reading, last: SimTime) {
        if let Some(period) = self.plan.rules[rule as usize].period(reading) {
            self.schedule(last + period, Task::Tick { rule, reading });
        }
    }

    pub fn tick(&mut self, rule: u32, reading: Reading, due: SimTime) {
        self.state.memories.edit(self.journal, rule as usize).asked[reading as usize] = Some(due);
        self.await_tick(rule, reading, due);
    }

    pub fn decide(&mut self, seen: &Observation) {
        for rule in 0..self.plan.rules.len() {
            for reading in [Reading::Activity, Reading::Load] {
                let Some(decision) = self.consult(rule, reading, seen) else { continue };
                let delay = match &self.plan.rules[rule] {
                    Rule::Analyzer { settings, .. } => settings.delay,
                    Rule::Hpa { .. } => Default::default(),
                };
                match self.draw(delay, Purpose::Actuation, rule as u32) {
                    SimDuration::ZERO => self.carry_out(&decision),
                    delay => {
                        let grows = decision.sizes.iter().any(|size| self.is_growth(*size));
                        self.schedule(self.now + delay, Task::Carry { decision, grows });
                    }
                }
            }
        }
    }

    /// Windows are measured between ticks, so they do not depend on how long a poll takes.
    fn consult(&mut self, rule: usize, reading: Reading, seen: &Observation) -> Option<Decision> {
        let tick = self.state.memories[rule].asked[reading as usize]?;
        let (fleet, memory) = (&self.state.fleet, self.state.memories.edit(self.journal, rule));
        memory.asked[reading as usize] = None;
        match &self.plan.rules[rule] {
            Rule::Analyzer { settings, pools } => {
                let variants = analyzer::variants(self.plan, fleet, pools);
                analyzer::decide(settings, &variants, seen, tick, &mut memory.signal)
            }
            Rule::Hpa { object, pool, sources } => {
                let counts = fleet.counts(*pool);
                let current = counts.current();
                let case = hpa::Case { object, sources, seen, current, counts, now: tick };
                let (replicas, cause) = match reading {
                    Reading::Activity => case.poll(&mut memory.history),
                    Reading::Load => case.sync(&mut memory.history),
                }?;
                Some(Decision { sizes: vec![(*pool, replicas)], cause })
            }
        }
    }

    /// Other decisions may have taken a pool past this one's size. Going back would shrink it on a
    /// signal to grow, or the reverse, and with no regard to the window.
    pub fn carry_out_late(&mut self, mut decision: Decision, grows: bool) {
        decision.sizes.retain(|size| self.is_growth(*size) == grows);
        self.carry_out(&decision);
    }

    fn is_growth(&self, (pool, replicas): (u32, u32)) -> bool {
        replicas > self.state.fleet.counts(pool).current()
    }

    fn carry_out(&mut self, decision: &Decision) {
        for &(pool, replicas) in &decision.sizes {
            self.resize(pool, replicas, &decision.cause);
        }
    }

    /// BLIS's autoscaler answers a request at once. KEDA waits for its next poll.
    pub fn wake_pools(&mut self) {
        for rule in &self.plan.rules {
            let Rule::Analyzer { settings, pools } = rule else { continue };
            let variants = analyzer::variants(self.plan, &self.state.fleet, pools);
            if let Some(decision) = analyzer::wake(settings, &variants) {
                self.carry_out(&decision);
            }
        }
    }
}
