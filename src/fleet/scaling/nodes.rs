//! The cluster autoscaler: it orders nodes for pending replicas, and releases empty ones.

use fleetwarp_warp::SimTime;
use fleetwarp_workload::random::Purpose;

use super::ChangeKind;
use super::fleet_state::{NodeState, State};
use super::manager::{Task, Turn};

/// Spare initial nodes last this long, which is how long Kubernetes keeps an unneeded node.
const SPARE_NODES_UNTIL: SimTime = SimTime::from_micros(600_000_000);

impl Turn<'_> {
    pub fn start_nodes(&mut self) {
        for pool in 0..self.plan.pools.len() as u32 {
            if self.next_to_release(pool).is_some() {
                self.schedule(SPARE_NODES_UNTIL, Task::ReleaseNodes { pool });
            }
        }
    }

    pub fn await_nodes(&mut self, pool: u32, replicas: Vec<u32>, since: SimTime) {
        let rules = self.plan.pools[pool as usize].node_rules;
        let Some(rules) = rules.filter(|_| !replicas.is_empty()) else { return };
        let due = since + rules.patience;
        for &replica in &replicas {
            self.set(replica, State::Pending);
            self.state.fleet.edit(self.journal, replica).due = due;
        }
        self.schedule(due, Task::OrderNodes { pool, replicas });
    }

    pub fn order_nodes(&mut self, pool: u32, replicas: &[u32], due: SimTime) {
        let plan = self.plan;
        let Some(rules) = plan.pools[pool as usize].node_rules else { return };
        let waiting = replicas.iter().filter(|it| self.still_waits(**it, State::Pending, due));
        let mut nodes: Vec<u32> =
            waiting.flat_map(|replica| self.state.fleet.nodes_of(plan, *replica)).collect();
        nodes.retain(|node| self.state.fleet.node(*node).state == NodeState::Off);
        nodes.sort_unstable();
        nodes.dedup();
        if nodes.is_empty() {
            return;
        }
        let mut arrivals = Vec::with_capacity(nodes.len());
        for &node in &nodes {
            self.state.fleet.set_node(self.journal, pool, node, NodeState::Provisioning);
            arrivals.push((due + self.draw(rules.provisioning, Purpose::Provisioning, node), node));
        }
        self.schedule_batches(arrivals, |nodes| Task::NodesUp { pool, nodes });
        let cause = "pending instances have no room".to_owned();
        self.log(ChangeKind::NodesOrdered, Some(pool), nodes.len(), cause);
    }

    pub fn add_nodes(&mut self, pool: u32, nodes: &[u32]) {
        let plan = self.plan;
        let places = &plan.pools[pool as usize].places;
        let nodes_of = |place: &u32| &plan.places[*place as usize];
        let mut placed = Vec::new();
        for &node in nodes {
            self.state.fleet.set_node(self.journal, pool, node, NodeState::Up);
            let from = places.partition_point(|place| nodes_of(place).end <= node);
            let on_node = places[from..].iter().take_while(|it| nodes_of(it).start <= node);
            let occupants = on_node.filter_map(|it| self.state.fleet.place(*it).replica);
            placed.extend(occupants.filter(|it| self.can_be_placed(*it)));
        }
        self.load(&placed, self.now, |pool| pool.loading);
        self.log(ChangeKind::NodesAdded, Some(pool), nodes.len(), "provisioned".to_owned());
        if nodes.iter().any(|node| self.state.fleet.node(*node).occupants == 0) {
            self.release_nodes(pool);
        }
    }

    pub fn can_be_placed(&self, replica: u32) -> bool {
        self.state(replica) == State::Pending && self.has_room(replica)
    }

    pub fn release_all_nodes(&mut self) {
        (0..self.plan.pools.len() as u32).for_each(|pool| self.release_nodes(pool));
    }

    pub fn release_nodes(&mut self, pool: u32) {
        let (used, mut released) = (self.share_in_use(pool), 0);
        while let Some(node) = self.next_to_release(pool) {
            self.state.fleet.set_node(self.journal, pool, node, NodeState::Off);
            released += 1;
        }
        if released > 0 {
            let cause = format!("empty, with {:.0}% of the pool's GPUs in use", 100.0 * used);
            self.log(ChangeKind::NodesRemoved, Some(pool), released, cause);
        }
    }

    fn next_to_release(&self, pool: u32) -> Option<u32> {
        let (fleet, members) = (&self.state.fleet, &self.plan.pools[pool as usize]);
        let rules = members.node_rules?;
        let has_spare = fleet.counts(pool).nodes(NodeState::Up) > rules.min_nodes
            && self.share_in_use(pool) < rules.low_water_mark;
        fleet.last_vacant(members.nodes.clone()).filter(|_| has_spare)
    }

    /// Of the GPUs on the pool's nodes that are up.
    fn share_in_use(&self, pool: u32) -> f64 {
        let (counts, members) = (self.state.fleet.counts(pool), &self.plan.pools[pool as usize]);
        let gpus = f64::from(counts.nodes(NodeState::Up)) * f64::from(members.gpus_per_node);
        f64::from(counts.placed()) * f64::from(members.gpus) / gpus.max(1.0)
    }
}
