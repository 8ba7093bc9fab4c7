//! Finds the replicas and router shards that each fault reaches.

use std::collections::BTreeMap;
use std::ops::Range;

use fleetwarp_base::InputError;
use fleetwarp_warp::digest;

use crate::faults::{FaultSpec, FaultsSpec, Onset, Unit, Which};
use crate::nodes::NodeInventory;
use crate::processes::Topology;
use crate::scaling::{Fault, SlotPlan};

/// The least mean time between the random failures of one entry, over all its units.
const SHORTEST_GAP_US: u64 = 10_000;
/// Bounds the memory of the faults: the replicas and shards that they reach, summed over them.
const MAX_REACH: usize = 1 << 22;

pub(super) struct Targets<'a> {
    pub topology: &'a Topology,
    pub slots: &'a [SlotPlan],
    pub places: &'a [Range<u32>],
    pub nodes: &'a NodeInventory,
    pub seed: u64,
}

/// The units of one kind.
struct Units {
    count: u32,
    /// An instance's slot, or the places on a node or a rack that has any. A router shard stands for
    /// itself.
    members: BTreeMap<u32, Vec<u32>>,
}

impl Targets<'_> {
    pub fn resolve(
        &self,
        spec: &FaultsSpec,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Fault>, InputError> {
        let (mut faults, mut reach, mut kinds) = (Vec::new(), 0, [const { None }; 4]);
        for (index, entry) in spec.faults.iter().enumerate() {
            let units = kinds[entry.unit as usize].get_or_insert_with(|| self.units(entry.unit));
            let place = format!("{}.{}", entry.place, entry.unit.key());
            let error = |(problem, remedy)| InputError::new(&spec.origin, &place, problem, remedy);
            let numbers = self.numbers(index, entry, units).map_err(error)?;
            if matches!(entry.which, Which::Numbered(_))
                && let Some(empty) = numbers.iter().find(|it| !self.is_used(entry, units, **it))
            {
                let when = if units.members.contains_key(empty) { " at the start" } else { "" };
                let name = name(entry.unit, &[*empty]);
                let state = match entry.unit {
                    Unit::Instance => "is not running",
                    _ => "runs no instance",
                };
                warnings.push(format!("{}: {place}: {name} {state}{when}", spec.origin));
            }
            // Units fail together at a given time, and each by itself at random.
            let together = if let Onset::At(_) = entry.onset { numbers.len().max(1) } else { 1 };
            for numbers in numbers.chunks(together) {
                let fault = fault(index, entry, units, numbers);
                reach += 1 + fault.replicas.len() + fault.places.len() + fault.shards.len();
                faults.push(fault);
            }
            if reach > MAX_REACH {
                let problem = "the faults reach too many instances in all".to_owned();
                return Err(error((problem, "list fewer, or use `mtbf`".to_owned())));
            }
        }
        Ok(faults)
    }

    fn units(&self, unit: Unit) -> Units {
        let places = (0..).zip(self.places);
        let nodes = places.flat_map(|(it, nodes)| nodes.clone().map(move |node| (node, it)));
        let (count, pairs): (u32, Vec<(u32, u32)>) = match unit {
            Unit::Instance => {
                let count = self.topology.instances();
                (count, (0..count).map(|it| (it, self.topology.location(it).group)).collect())
            }
            Unit::Node => (self.nodes.count(), nodes.collect()),
            Unit::Rack => (
                self.nodes.racks(),
                nodes.filter_map(|(node, it)| Some((self.nodes.rack_of(node)?, it))).collect(),
            ),
            Unit::RouterShard => {
                let count = self.topology.shards();
                (count, (0..count).map(|shard| (shard, shard)).collect())
            }
        };
        let mut members = BTreeMap::<u32, Vec<u32>>::new();
        pairs.into_iter().for_each(|(unit, member)| members.entry(unit).or_default().push(member));
        Units { count, members }
    }

    /// Whether the unit has anything to lose at the start.
    fn is_used(&self, entry: &FaultSpec, units: &Units, number: u32) -> bool {
        let mut members = units.members.get(&number).into_iter().flatten();
        let is_taken = |it: &u32| self.slots.get(*it as usize).is_some_and(|it| it.starts_taken);
        entry.unit == Unit::RouterShard || members.any(is_taken)
    }

    /// The units that the entry names, or a problem and its remedy.
    fn numbers(
        &self,
        index: usize,
        entry: &FaultSpec,
        units: &Units,
    ) -> Result<Vec<u32>, (String, String)> {
        let Some(last) = units.count.checked_sub(1) else {
            let remedy = "set `cluster.gpus_per_rack`, in the scenario or with ‹set›";
            return Err(("the cluster has no racks".to_owned(), remedy.to_owned()));
        };
        let all = units.members.keys().copied();
        let numbers: Vec<u32> = match (&entry.which, entry.onset) {
            (Which::Numbered(numbers), _) => numbers.clone(),
            (Which::Any, Onset::At(_)) => {
                let used: Vec<u32> = all.filter(|it| self.is_used(entry, units, *it)).collect();
                vec![used[(digest::of((self.seed, index as u64)) >> 32) as usize % used.len()]]
            }
            (Which::Any | Which::All, _) => all.collect(),
        };
        if let Some(&absent) = numbers.iter().find(|number| **number > last) {
            let problem = format!("there is no {}", name(entry.unit, &[absent]));
            return Err((problem, format!("give a number from 0 to {last}")));
        }
        let is_spare = |number: &&u32| {
            let first = units.members.get(number).map(|members| members[0] as usize);
            entry.unit != Unit::RouterShard && first.is_some_and(|it| it >= self.slots.len())
        };
        let shortest_us =
            SHORTEST_GAP_US * numbers.iter().filter(|it| !is_spare(it)).count() as u64;
        if matches!(entry.onset, Onset::Mtbf(mean) if mean.micros() < shortest_us) {
            let problem = "its `mtbf` would give over 100 failures a second".to_owned();
            return Err((problem, format!("give at least {}ms", shortest_us / 1000)));
        }
        Ok(numbers)
    }
}

fn fault(index: usize, entry: &FaultSpec, units: &Units, numbers: &[u32]) -> Fault {
    let members = numbers.iter().filter_map(|number| units.members.get(number));
    let mut members: Vec<u32> = members.flatten().copied().collect();
    members.sort_unstable();
    members.dedup();
    let (replicas, places, shards) = match entry.unit {
        Unit::Instance => (members, Vec::new(), Vec::new()),
        Unit::Node | Unit::Rack => (Vec::new(), members, Vec::new()),
        Unit::RouterShard => (Vec::new(), Vec::new(), members),
    };
    Fault {
        name: name(entry.unit, numbers),
        entity: digest::of((index as u64, numbers[0])),
        onset: entry.onset,
        duration: entry.duration,
        slowdown: entry.slowdown,
        replicas,
        places,
        shards,
    }
}

/// Such as `rack 3`, or `node 0 (with 7 more)`.
fn name(unit: Unit, numbers: &[u32]) -> String {
    let first = format!("{} {}", unit.key().replace('_', " "), numbers[0]);
    match numbers.len() - 1 {
        0 => first,
        others => format!("{first} (with {others} more)"),
    }
}
