//! Faults strike and mend. They may overlap: a part works again when its last fault has ended.

use fleetwarp_warp::{SimDuration, SimTime, digest};
use fleetwarp_workload::random::{Purpose, stream};
use rand::Rng;

use super::fleet_state::State;
use super::manager::{Task, Turn};
use super::{ChangeKind, Command, Fault};
use crate::faults::Onset;

#[derive(Clone, Copy, Debug, Default)]
pub struct ShardFaults {
    faults: u32,
    is_stopped: bool,
    /// By then its last stop has been noticed.
    noticed: SimTime,
}

/// What a slowdown goes with when a replica moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    Replica(u32),
    Place(u32),
}

impl<'a> Turn<'a> {
    pub fn start_faults(&mut self) {
        for (index, fault) in (0..).zip(&self.plan.faults) {
            match fault.onset {
                Onset::At(time) => self.schedule(time, Task::Strike { fault: index }),
                Onset::Mtbf(_) => self.await_random_failure(index, SimTime::ZERO),
            }
        }
    }

    fn fault(&self, index: u32) -> &'a Fault {
        &self.plan.faults[index as usize]
    }

    fn await_random_failure(&mut self, index: u32, since: SimTime) {
        let Fault { onset: Onset::Mtbf(mean), entity, .. } = *self.fault(index) else { return };
        let bits =
            stream(self.plan.seed, Purpose::Failures, digest::of((entity, since))).next_u64();
        let share = ((bits >> 11) + 1) as f64 / (1u64 << 53) as f64;
        let life_us = (-libm::log(share) * mean.micros() as f64).max(1.0);
        self.schedule(since + SimDuration::from_micros_f64(life_us), Task::Strike { fault: index });
    }

    pub fn strike(&mut self, index: u32, due: SimTime) {
        let fault = self.fault(index);
        let is_random = matches!(fault.onset, Onset::Mtbf(_));
        if is_random && fault.shards.is_empty() && self.placed(fault).is_empty() {
            return self.await_random_failure(index, due);
        }
        if let Some(duration) = fault.duration {
            self.schedule(due + duration, Task::Mend { fault: index });
        }
        let lasting = fault.duration.map_or("for good".to_owned(), |duration| {
            format!("for {} s", duration.micros() as f64 / 1e6)
        });
        let chance = if is_random { " at random" } else { "" };
        if let Some(factor) = fault.slowdown {
            self.change_pace(index, true);
            let cause = format!("{} runs {factor} times slower{chance}, {lasting}", fault.name);
            return self.log_replicas(ChangeKind::Slowdown, None, self.placed(fault), cause);
        }
        let cause = format!("{} is down{chance}, {lasting}", fault.name);
        if fault.shards.is_empty() {
            self.count_fault(fault, 1);
            let mut lost = self.reached(fault);
            let ends_a_drain = lost.iter().any(|it| self.state(*it) == State::Draining);
            lost.retain(|it| self.break_slot(*it));
            self.log_replicas(ChangeKind::Fault, None, lost, cause);
            let is_outlasted = |delay: &SimDuration| fault.duration.is_none_or(|it| it > *delay);
            if let Some(delay) = self.plan.eviction_delay.filter(is_outlasted) {
                self.schedule(due + delay, Task::Evict { fault: index });
            }
            if ends_a_drain {
                self.release_all_nodes();
            }
        } else {
            let stopped = fault.shards.iter().filter(|it| self.break_router(**it)).count();
            self.log(ChangeKind::RouterFault, None, stopped, cause);
        }
    }

    pub fn mend(&mut self, index: u32, due: SimTime) {
        let fault = self.fault(index);
        self.await_random_failure(index, due);
        let cause = format!("the fault of {} has ended", fault.name);
        if fault.slowdown.is_some() {
            self.change_pace(index, false);
            self.log_replicas(ChangeKind::SlowdownEnd, None, self.placed(fault), cause);
        } else if fault.shards.is_empty() {
            self.count_fault(fault, -1);
            let restarted = self.mend_slots(&self.reached(fault));
            self.log_replicas(ChangeKind::Recovery, None, restarted, cause);
            self.reschedule();
        } else {
            let restarted = fault.shards.iter().filter(|it| self.mend_router(**it)).count();
            self.log(ChangeKind::RouterRecovery, None, restarted, cause);
        }
    }

    /// The slots within its reach.
    fn reached(&self, fault: &Fault) -> Vec<u32> {
        let occupants = fault.places.iter().filter_map(|it| self.state.fleet.place(*it).replica);
        fault.replicas.iter().copied().chain(occupants).collect()
    }

    /// `change` is 1 as it strikes, and -1 as it ends.
    fn count_fault(&mut self, fault: &Fault, change: i32) {
        let count = |faults: &mut u32| *faults = faults.wrapping_add_signed(change);
        let fleet = &mut self.state.fleet;
        fault.replicas.iter().for_each(|it| count(&mut fleet.edit(self.journal, *it).faults));
        fault.places.iter().for_each(|it| count(fleet.place_faults(self.journal, *it)));
    }

    /// The replicas within its reach that hold GPUs.
    fn placed(&self, fault: &Fault) -> Vec<u32> {
        let is_placed = |it: &u32| !matches!(self.state(*it), State::Off | State::Pending);
        self.reached(fault).into_iter().filter(is_placed).collect()
    }

    /// Returns whether that ended a replica.
    fn break_slot(&mut self, replica: u32) -> bool {
        match self.state(replica) {
            State::Ready => self.stop(replica, self.plan.detection_delay, State::Failed),
            State::Draining => self.stop(replica, self.plan.detection_delay, State::Off),
            State::Loading => self.set(replica, State::Failed),
            State::Off | State::Pending | State::Failed => return false,
        }
        true
    }

    /// Returns the replicas that start to load.
    fn mend_slots(&mut self, replicas: &[u32]) -> Vec<u32> {
        let (mut failed, mut pending) = (Vec::new(), Vec::new());
        for &replica in replicas {
            if self.can_be_placed(replica) {
                pending.push(replica);
            } else if self.state(replica) == State::Failed && self.has_room(replica) {
                failed.push(replica);
            }
        }
        self.load(&failed, self.now, |pool| pool.reloading);
        self.load(&pending, self.now, |pool| pool.loading);
        [failed, pending].concat()
    }

    fn change_pace(&mut self, index: u32, is_slow: bool) {
        let fault = self.fault(index);
        let replicas = fault.replicas.iter().copied().map(Site::Replica);
        for site in replicas.chain(fault.places.iter().copied().map(Site::Place)) {
            if is_slow {
                self.state.slowed.insert(self.journal, (site, index), ());
            } else {
                self.state.slowed.remove(self.journal, (site, index));
            }
        }
        self.reached(fault).into_iter().for_each(|replica| self.set_pace(replica));
    }

    /// Of several slowdowns, the worst holds.
    pub fn set_pace(&mut self, replica: u32) {
        let place = self.state.fleet.replica(replica).place();
        let faults = [Site::Replica(replica), Site::Place(place)]
            .into_iter()
            .flat_map(|site| self.state.slowed.range((site, 0)..=(site, u32::MAX)));
        let factor = faults.filter_map(|(key, ())| self.fault(key.1).slowdown).fold(1.0, f64::max);
        (self.out)(Command::Slow { replica, factor });
    }

    /// Returns whether it had no other fault.
    fn break_router(&mut self, shard: u32) -> bool {
        let noticed_after = self.plan.detection_delay;
        let noticed = self.just_after(noticed_after);
        let state = self.state.shards.edit(self.journal, shard as usize);
        state.faults += 1;
        if !state.is_stopped {
            (state.is_stopped, state.noticed) = (true, noticed);
            (self.out)(Command::StopRouter { shard, noticed_after });
        }
        state.faults == 1
    }

    /// Returns whether that was its last fault.
    fn mend_router(&mut self, shard: u32) -> bool {
        let state = self.state.shards.edit(self.journal, shard as usize);
        state.faults -= 1;
        let ShardFaults { faults, noticed, .. } = *state;
        self.schedule(noticed.max(self.now), Task::StartRouter { shard });
        faults == 0
    }

    pub fn start_router(&mut self, shard: u32) {
        let state = self.state.shards.edit(self.journal, shard as usize);
        if state.is_stopped && state.faults == 0 && state.noticed <= self.now {
            state.is_stopped = false;
            (self.out)(Command::StartRouter { shard });
        }
    }
}
