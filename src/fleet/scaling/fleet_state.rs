//! The state of every replica and node, with running counts, so that no event need visit them all.

use std::ops::Range;

use fleetwarp_warp::SimTime;
use fleetwarp_warp::journal::{Journal, UndoOrderedMap, UndoVec, rollback_fields};

use super::{Census, Plan};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Off,
    /// It waits for its nodes.
    Pending,
    Loading,
    Ready,
    Draining,
    /// It loads again when its last fault ends, or when it is evicted to another place.
    Failed,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Replica {
    state: State,
    /// When its present wait ends. A task for another time belongs to an earlier life.
    pub due: SimTime,
    /// By then routers have noticed its last stop.
    pub noticed: SimTime,
    /// Its own faults that are under way, apart from those of its place.
    pub faults: u32,
    place: u32,
}

/// Room for one replica on certain nodes.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// The slot that is there, whether or not it is off.
    pub replica: Option<u32>,
    /// The faults that now hold its nodes.
    pub faults: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeState {
    Up,
    Provisioning,
    Off,
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub state: NodeState,
    /// The replicas on it that are not off.
    pub occupants: u32,
}

/// How many of a pool's replicas and nodes are in each state.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    replicas: [u32; 6],
    nodes: [u32; 3],
}

#[derive(Debug)]
pub struct FleetState {
    replicas: UndoVec<Replica>,
    places: UndoVec<Place>,
    nodes: UndoVec<Node>,
    counts: UndoVec<Counts>,
    /// The nodes that are up and have no tenant.
    vacant: UndoOrderedMap<u32, ()>,
}
rollback_fields!(FleetState { replicas, places, nodes, counts, vacant });

impl State {
    /// Whether an autoscaler counts it among the replicas that it has.
    pub fn is_current(self) -> bool {
        !matches!(self, State::Off | State::Draining)
    }
}

impl Replica {
    pub fn state(&self) -> State {
        self.state
    }

    pub fn place(&self) -> u32 {
        self.place
    }
}

impl Counts {
    pub fn of(&self, state: State) -> u32 {
        self.replicas[state as usize]
    }

    pub fn nodes(&self, state: NodeState) -> u32 {
        self.nodes[state as usize]
    }

    pub fn current(&self) -> u32 {
        self.of(State::Pending) + self.placed() - self.of(State::Draining)
    }

    /// Those that hold GPUs.
    pub fn placed(&self) -> u32 {
        [State::Loading, State::Ready, State::Draining, State::Failed]
            .map(|it| self.of(it))
            .iter()
            .sum()
    }
}

impl FleetState {
    /// As it is at time 0.
    pub fn new(plan: &Plan) -> FleetState {
        let all_off = plan.pools.iter().map(|pool| Counts {
            replicas: [pool.replicas.len() as u32, 0, 0, 0, 0, 0],
            nodes: [0, 0, pool.nodes.len() as u32],
        });
        let slots = plan.slots.len() as u32;
        let place = |place| Place { replica: (place < slots).then_some(place), faults: 0 };
        let mut fleet = FleetState {
            replicas: Vec::from_iter(
                (0..slots).map(|place| Replica { place, ..Replica::default() }),
            )
            .into(),
            places: Vec::from_iter((0..plan.places.len() as u32).map(place)).into(),
            nodes: vec![Node { state: NodeState::Off, occupants: 0 }; plan.starts_up.len()].into(),
            counts: all_off.collect::<Vec<_>>().into(),
            vacant: UndoOrderedMap::default(),
        };
        let journal = &Journal::off();
        for (index, pool) in (0..).zip(&plan.pools) {
            for node in pool.nodes.clone().filter(|node| plan.starts_up[*node as usize]) {
                fleet.set_node(journal, index, node, NodeState::Up);
            }
        }
        for (replica, slot) in (0..).zip(&plan.slots).filter(|(_, slot)| slot.starts_taken) {
            let state = match fleet.readiness(slot.nodes.clone()) {
                NodeState::Up if plan.starts_ready[replica as usize] => State::Ready,
                NodeState::Up => State::Loading,
                _ => State::Pending,
            };
            fleet.set(plan, journal, replica, state);
        }
        fleet
    }

    pub fn replica(&self, replica: u32) -> Replica {
        self.replicas[replica as usize]
    }

    pub fn state(&self, replica: u32) -> State {
        self.replica(replica).state
    }

    pub fn edit(&mut self, journal: &Journal, replica: u32) -> &mut Replica {
        self.replicas.edit(journal, replica as usize)
    }

    pub fn place(&self, place: u32) -> Place {
        self.places[place as usize]
    }

    pub fn place_faults(&mut self, journal: &Journal, place: u32) -> &mut u32 {
        &mut self.places.edit(journal, place as usize).faults
    }

    pub fn nodes_of(&self, plan: &Plan, replica: u32) -> Range<u32> {
        plan.places[self.replica(replica).place as usize].clone()
    }

    /// Whether it or its nodes have a fault.
    pub fn is_held(&self, replica: u32) -> bool {
        let slot = self.replica(replica);
        slot.faults + self.place(slot.place).faults > 0
    }

    /// Moves a slot, and returns the one that it changes places with. Both must be off.
    pub fn move_to(&mut self, journal: &Journal, replica: u32, place: u32) -> Option<u32> {
        let left = std::mem::replace(&mut self.edit(journal, replica).place, place);
        let displaced = self.places.edit(journal, place as usize).replica.replace(replica);
        self.places.edit(journal, left as usize).replica = displaced;
        displaced.inspect(|other| self.edit(journal, *other).place = left)
    }

    pub fn node(&self, node: u32) -> Node {
        self.nodes[node as usize]
    }

    pub fn counts(&self, pool: u32) -> Counts {
        self.counts[pool as usize]
    }

    /// The state of the one that is furthest from being up.
    pub fn readiness(&self, nodes: Range<u32>) -> NodeState {
        nodes.map(|node| self.node(node).state).max().unwrap_or(NodeState::Up)
    }

    pub fn last_vacant(&self, nodes: Range<u32>) -> Option<u32> {
        self.vacant.range(nodes).next_back().map(|(node, ())| *node)
    }

    pub fn set(&mut self, plan: &Plan, journal: &Journal, replica: u32, state: State) {
        let slot = &plan.slots[replica as usize];
        let before = std::mem::replace(&mut self.edit(journal, replica).state, state);
        let counts = &mut self.counts.edit(journal, slot.pool as usize).replicas;
        counts[before as usize] -= 1;
        counts[state as usize] += 1;
        if (before == State::Off) == (state == State::Off) {
            return;
        }
        for node in self.nodes_of(plan, replica) {
            let occupants = &mut self.nodes.edit(journal, node as usize).occupants;
            *occupants = if state == State::Off { *occupants - 1 } else { *occupants + 1 };
            self.note_vacancy(journal, node);
        }
    }

    pub fn set_node(&mut self, journal: &Journal, pool: u32, node: u32, state: NodeState) {
        let before = std::mem::replace(&mut self.nodes.edit(journal, node as usize).state, state);
        let counts = &mut self.counts.edit(journal, pool as usize).nodes;
        counts[before as usize] -= 1;
        counts[state as usize] += 1;
        self.note_vacancy(journal, node);
    }

    fn note_vacancy(&mut self, journal: &Journal, node: u32) {
        if let Node { state: NodeState::Up, occupants: 0 } = self.node(node) {
            self.vacant.insert(journal, node, ());
        } else {
            self.vacant.remove(journal, node);
        }
    }

    pub fn censuses(&self, plan: &Plan) -> Vec<Census> {
        let censuses = plan.pools.iter().zip(self.counts.iter()).map(|(pool, counts)| {
            let instances = |state| counts.of(state) * pool.instances;
            let nodes = counts.nodes(NodeState::Up) + counts.nodes(NodeState::Provisioning);
            Census {
                ready: instances(State::Ready),
                loading: instances(State::Pending) + instances(State::Loading),
                draining: instances(State::Draining),
                failed: instances(State::Failed),
                paid_gpus: match pool.node_rules {
                    Some(_) => u64::from(nodes) * u64::from(pool.gpus_per_node),
                    None => u64::from(counts.placed()) * u64::from(pool.gpus),
                },
            }
        });
        censuses.collect()
    }
}
