//! Replicas whose nodes stay down are evicted, and start again wherever their pool has room.

use super::ChangeKind;
use super::fleet_state::{NodeState, State};
use super::manager::Turn;

impl Turn<'_> {
    pub fn evict(&mut self, fault: u32) {
        let places = &self.plan.faults[fault as usize].places;
        for replica in places.iter().filter_map(|it| self.state.fleet.place(*it).replica) {
            self.state.evicted.insert(self.journal, replica, ());
        }
        self.reschedule();
    }

    /// Called whenever room may have come free.
    pub fn reschedule(&mut self) {
        let mut stranded = Vec::new();
        for replica in Vec::from_iter(self.state.evicted.keys().copied()) {
            let slot = self.state.fleet.replica(replica);
            let is_down = self.state.fleet.place(slot.place()).faults > 0;
            if !is_down || !matches!(slot.state(), State::Failed | State::Pending) {
                self.state.evicted.remove(self.journal, replica);
            } else if slot.faults == 0 {
                stranded.push(replica);
            }
        }
        for pool in 0..self.plan.pools.len() as u32 {
            let is_member = |it: &u32| self.plan.slots[*it as usize].pool == pool;
            let members: Vec<u32> = stranded.iter().copied().filter(is_member).collect();
            if !members.is_empty() {
                self.move_to_free_places(pool, &members);
            }
        }
    }

    fn move_to_free_places(&mut self, pool: u32, replicas: &[u32]) {
        let (plan, fleet) = (self.plan, &self.state.fleet);
        let is_free = |place: &u32| {
            let place = fleet.place(*place);
            place.faults == 0 && place.replica.is_none_or(|it| fleet.state(it) == State::Off)
        };
        let mut free =
            Vec::from_iter(plan.pools[pool as usize].places.iter().copied().filter(is_free));
        free.sort_by_key(|place| fleet.readiness(plan.places[*place as usize].clone()));
        let moved = &replicas[..replicas.len().min(free.len())];
        if moved.is_empty() {
            return;
        }
        for (&replica, place) in moved.iter().zip(free) {
            self.state.evicted.remove(self.journal, replica);
            self.set(replica, State::Off);
            let displaced = self.state.fleet.move_to(self.journal, replica, place);
            displaced.into_iter().chain([replica]).for_each(|it| self.set_pace(it));
        }
        let fleet = &self.state.fleet;
        let (placed, pending): (Vec<u32>, Vec<u32>) = (moved.iter())
            .partition(|it| fleet.readiness(fleet.nodes_of(plan, **it)) == NodeState::Up);
        self.load(&placed, self.now, |pool| pool.reloading);
        self.await_nodes(pool, pending, self.now);
        let cause = "evicted from nodes that are down, and placed on others".to_owned();
        self.log_replicas(ChangeKind::Recovery, None, moved.to_vec(), cause);
        self.release_nodes(pool);
    }
}
