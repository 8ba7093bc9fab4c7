//! A replica's life: pending, loading, ready, draining and off.

use fleetwarp_warp::{SimDuration, SimTime};
use fleetwarp_workload::random::Purpose;

use super::fleet_state::{NodeState, State};
use super::manager::{Task, Turn};
use super::{ChangeKind, Command, Delay, DrainPolicy, PoolPlan, selection};

impl Turn<'_> {
    pub fn state(&self, replica: u32) -> State {
        self.state.fleet.state(replica)
    }

    pub fn set(&mut self, replica: u32, state: State) {
        self.state.fleet.set(self.plan, self.journal, replica, state);
    }

    /// The initial replicas that do not start warm have been loading or pending since time 0.
    pub fn start_replicas(&mut self) {
        for (pool, members) in (0..).zip(&self.plan.pools) {
            let [loading, pending] = [State::Loading, State::Pending].map(|state| {
                Vec::from_iter(
                    members.replicas.iter().copied().filter(|it| self.state(*it) == state),
                )
            });
            self.load(&loading, SimTime::ZERO, |pool| pool.loading);
            self.await_nodes(pool, pending, SimTime::ZERO);
        }
    }

    /// Brings the pool as near to `wanted` replicas as its free slots allow.
    pub fn resize(&mut self, pool: u32, wanted: u32, cause: &str) {
        let (plan, fleet) = (self.plan, &self.state.fleet);
        let current = fleet.counts(pool).current();
        if wanted > current {
            let replicas = selection::to_fill(plan, fleet, pool, wanted - current);
            self.grow(pool, replicas, cause);
        } else if wanted < current {
            let replicas = selection::to_vacate(plan, fleet, pool, current - wanted);
            self.shrink(pool, replicas, cause);
        }
    }

    fn grow(&mut self, pool: u32, replicas: Vec<u32>, cause: &str) {
        let (placed, pending): (Vec<u32>, Vec<u32>) =
            replicas.iter().partition(|replica| self.has_room(**replica));
        self.load(&placed, self.now, |pool| pool.loading);
        self.await_nodes(pool, pending, self.now);
        self.log_by_pool(ChangeKind::ScaleUp, replicas, cause);
    }

    fn shrink(&mut self, pool: u32, replicas: Vec<u32>, cause: &str) {
        for &replica in &replicas {
            match (self.state(replica), self.plan.drain) {
                (State::Ready, DrainPolicy::Immediate) => {
                    self.stop(replica, SimDuration::ZERO, State::Off);
                }
                (State::Ready, policy) => {
                    self.set(replica, State::Draining);
                    let redirects = policy == DrainPolicy::Redirect;
                    (self.out)(Command::Drain { replica, redirects });
                }
                _ => self.set(replica, State::Off),
            }
        }
        self.log_by_pool(ChangeKind::ScaleDown, replicas, cause);
        self.release_nodes(pool);
    }

    /// Whether its nodes are up, and no fault holds its slot.
    pub fn has_room(&self, replica: u32) -> bool {
        let fleet = &self.state.fleet;
        fleet.readiness(fleet.nodes_of(self.plan, replica)) == NodeState::Up
            && !fleet.is_held(replica)
    }

    pub fn load(&mut self, replicas: &[u32], since: SimTime, delay: fn(&PoolPlan) -> Delay) {
        let mut ends = Vec::with_capacity(replicas.len());
        for &replica in replicas {
            self.set(replica, State::Loading);
            let loading = self.draw(delay(self.plan.pool_of(replica)), Purpose::Loading, replica);
            let slot = self.state.fleet.edit(self.journal, replica);
            slot.due = (since + loading).max(slot.noticed);
            ends.push((slot.due, replica));
        }
        self.schedule_batches(ends, |replicas| Task::Loaded { replicas, since });
    }

    /// Whether `replica` is still in the wait that was to end at `due`.
    pub fn still_waits(&self, replica: u32, state: State, due: SimTime) -> bool {
        self.state(replica) == state && self.state.fleet.replica(replica).due == due
    }

    pub fn end_loading(&mut self, mut replicas: Vec<u32>, since: SimTime, due: SimTime) {
        replicas.retain(|replica| self.still_waits(*replica, State::Loading, due));
        for &replica in &replicas {
            self.set(replica, State::Ready);
            (self.out)(Command::Start { replica });
        }
        let seconds = ((due - since).micros() as f64 / 1e5).round() / 10.0;
        self.log_by_pool(ChangeKind::Ready, replicas, &format!("started in {seconds} s"));
    }

    /// Ends a replica that is serving or draining.
    pub fn stop(&mut self, replica: u32, noticed_after: SimDuration, state: State) {
        self.set(replica, state);
        self.state.fleet.edit(self.journal, replica).noticed = self.just_after(noticed_after);
        (self.out)(Command::Stop { replica, noticed_after });
    }

    /// The first time that is surely later than what happens after `delay`.
    pub fn just_after(&self, delay: SimDuration) -> SimTime {
        self.now + delay + SimDuration::from_micros(1)
    }

    pub fn end_drain(&mut self, replica: u32) {
        if replica as usize >= self.plan.slots.len() || self.state(replica) != State::Draining {
            return;
        }
        self.stop(replica, SimDuration::ZERO, State::Off);
        if self.state.drained.is_empty() {
            self.schedule(self.now, Task::LogDrained);
        }
        self.state.drained.push(self.journal, replica);
    }

    pub fn log_drained(&mut self) {
        let replicas = self.state.drained.to_vec();
        for last in (0..replicas.len()).rev() {
            self.state.drained.remove(self.journal, last);
        }
        self.log_by_pool(ChangeKind::Drained, replicas, "no request left");
        self.reschedule();
        self.release_all_nodes();
    }
}
