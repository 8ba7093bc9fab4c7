//! An upper bound on the speedup of any number of workers, from one sequential run in which every
//! event is timed, with its queueing and its commit.
//!
//! No parallel run can be shorter than any of these:
//!
//! - the work divided by the workers;
//! - the busiest worker's share, when the partitioner places the processes by their measured load;
//! - the critical path: the longest chain of events in which each needs the one before, because
//!   that one sent it or ran on the same process;
//! - reading the inputs, or writing the ordered output, each of which one worker does at a time,
//!   as it does each part of the read-ahead.
//!
//! Journals, rollbacks, mail and waiting are left out, so a real run is slower.

mod stopwatch;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use fleetwarp_partitioner::Graph;
use rustc_hash::FxHashMap;

use super::event::Envelope;
use super::islands::{self, Activity, Schedule};
use super::world::World;
use super::{EventKey, Finished, Ledger, Process, ProcessId, RunError, Simulation, sequential};
use stopwatch::{Stopwatch, TimedSource, TimedStream, increase};

const WORKER_COUNTS: [usize; 6] = [4, 8, 16, 32, 64, 128];
/// A worker within this much of an even share counts as balanced.
const BALANCED: f64 = 1.02;

/// The shares are of the sequential run's time.
#[derive(Clone, Debug)]
pub struct SpeedupBound {
    pub critical_path_share: f64,
    /// Reading, or the largest part of the read-ahead if that is more.
    pub input_share: f64,
    pub output_share: f64,
    pub busiest_process: ProcessId,
    pub busiest_process_share: f64,
    pub rows: Vec<Row>,
}

/// The bound for one number of workers.
#[derive(Clone, Debug)]
pub struct Row {
    pub speedup: f64,
    pub limit: Limit,
    pub worker_shares: Vec<f64>,
}

/// What keeps a bound from being higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Workers,
    Balance,
    CriticalPath,
    Input,
    Output,
}

pub(super) fn run<P: Process, L: Ledger<P::Record>>(
    simulation: Simulation<'_, P, L>,
    graph: &Graph,
    islands: &[u32],
) -> Result<Finished<P, L>, RunError> {
    let processes = simulation.processes.len();
    let mut profile = Profile::new(processes);
    profile.parts.resize(simulation.read_ahead.map_or(0, |it| it.parts()), 0);
    let (reading, writing) = (Stopwatch::new(), Stopwatch::new());
    let mut finished = match Schedule::new(islands, processes, 1) {
        Some(schedule) => {
            let schedule = Schedule { reads_ahead: true, ..schedule };
            by_islands(simulation, &schedule, &mut profile, &reading, &writing)
        }
        None => in_one_queue(simulation, &mut profile, &reading, &writing),
    }?;
    let [input, output] = [&reading, &writing].map(|it| it.worked_nanos.load(Relaxed));
    finished.stats.speedup_bound = Some(profile.bound(graph, input, output));
    Ok(finished)
}

fn by_islands<P: Process, L: Ledger<P::Record>>(
    simulation: Simulation<'_, P, L>,
    schedule: &Schedule,
    profile: &mut Profile,
    reading: &Stopwatch,
    writing: &Stopwatch,
) -> Result<Finished<P, L>, RunError> {
    World::run(simulation, |world| {
        let (running, mut start) = (Stopwatch::new(), Instant::now());
        islands::run_watched(world, schedule, |activity| {
            let nanos = start.elapsed().as_nanos() as u64;
            match activity {
                Activity::Event(key, sends) => profile.add(key, sends, running.add(nanos, 1)),
                Activity::Prepare { part } => profile.parts[part] += nanos,
                Activity::Read => increase(&reading.worked_nanos, nanos),
                Activity::Stream => increase(&writing.worked_nanos, nanos),
            }
            start = Instant::now();
        })
    })
}

fn in_one_queue<P: Process, L: Ledger<P::Record>>(
    simulation: Simulation<'_, P, L>,
    profile: &mut Profile,
    reading: &Stopwatch,
    writing: &Stopwatch,
) -> Result<Finished<P, L>, RunError> {
    let Simulation { processes, inputs, until, new_ledger, stream, .. } = simulation;
    let mut inputs = TimedSource { source: inputs, stopwatch: reading };
    let mut stream = TimedStream { stream, stopwatch: writing };
    let simulation = Simulation {
        processes,
        inputs: &mut inputs,
        read_ahead: None,
        until,
        new_ledger,
        stream: &mut stream,
    };

    World::run(simulation, |world| {
        let aside = || reading.passed_nanos.load(Relaxed) + writing.passed_nanos.load(Relaxed);
        let (running, mut aside_before, mut start) = (Stopwatch::new(), aside(), Instant::now());
        sequential::run(world, sequential::execute, |key, sends| {
            let nanos = (start.elapsed().as_nanos() as u64).saturating_sub(aside() - aside_before);
            profile.add(key, sends, running.add(nanos, 1));
            (aside_before, start) = (aside(), Instant::now());
            true
        })
    })
}

/// Nanoseconds of work.
struct Profile {
    loads: Vec<u64>,
    /// Of the read-ahead.
    parts: Vec<u64>,
    /// With a worker for each process, when it would have ended its last event.
    ends: Vec<u64>,
    /// When each pending message would have been sent, by its sender and number.
    sent: FxHashMap<(ProcessId, u32), u64>,
}

impl Profile {
    fn new(processes: usize) -> Profile {
        let (loads, ends) = (vec![0; processes], vec![0; processes]);
        Profile { loads, parts: Vec::new(), ends, sent: FxHashMap::default() }
    }

    fn add<M>(&mut self, key: &EventKey, sends: &[Envelope<M>], nanos: u64) {
        let (process, sent) = (key.receiver.index(), self.sent.remove(&(key.sender, key.sequence)));
        let end = self.ends[process].max(sent.unwrap_or(0)) + nanos;
        self.ends[process] = end;
        self.loads[process] += nanos;
        let to_others = sends.iter().filter(|send| send.key.receiver != key.receiver);
        self.sent.extend(to_others.map(|send| ((send.key.sender, send.key.sequence), end)));
    }

    fn bound(&self, graph: &Graph, input_nanos: u64, output_nanos: u64) -> SpeedupBound {
        let total = self.loads.iter().chain(&self.parts).sum::<u64>() + input_nanos + output_nanos;
        let share = |nanos: u64| nanos as f64 / total.max(1) as f64;
        let busiest = self.loads.iter().copied().zip(0..).max().unwrap_or_default();
        let mut bound = SpeedupBound {
            critical_path_share: share(self.ends.iter().copied().max().unwrap_or(0)),
            input_share: share(self.parts.iter().copied().fold(input_nanos, u64::max)),
            output_share: share(output_nanos),
            busiest_process: ProcessId(busiest.1),
            busiest_process_share: share(busiest.0),
            rows: Vec::new(),
        };
        let mut graph = graph.clone();
        graph.set_weights(&self.loads);
        for workers in WORKER_COUNTS {
            let assignment = graph.repartition(workers, None);
            bound.rows.push(bound.row(assignment.loads().iter().copied().map(share).collect()));
        }
        bound
    }
}

impl SpeedupBound {
    fn row(&self, worker_shares: Vec<f64>) -> Row {
        let even = 1.0 / worker_shares.len() as f64;
        let busiest = worker_shares.iter().copied().fold(even, f64::max);
        let placed = if busiest > even * BALANCED { Limit::Balance } else { Limit::Workers };
        // Of equals the last is chosen, and a lone process's worker is no fault of the balance.
        let limits = [
            (busiest, placed),
            (self.critical_path_share, Limit::CriticalPath),
            (self.input_share, Limit::Input),
            (self.output_share, Limit::Output),
        ];
        let (share, limit) =
            limits.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are limits");
        Row { speedup: 1.0 / share, limit, worker_shares }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimTime;

    /// Has each of `processes` run an event of 10 ns, which sends to `next` of it.
    fn profile(processes: u32, next: fn(u32) -> u32) -> (Profile, Graph) {
        let key = |sender, receiver| {
            let (sender, receiver) = (ProcessId(sender), ProcessId(receiver));
            EventKey { time: SimTime::ZERO, depth: 0, receiver, sender, sequence: 0 }
        };
        let (mut profile, mut graph) = (Profile::new(processes as usize), Graph::new());
        for process in 0..processes {
            graph.add_process(1);
            let sender = (0..process).find(|&earlier| next(earlier) == process);
            let sends = [Envelope { key: key(process, next(process)), message: () }];
            profile.add(&key(sender.unwrap_or(u32::MAX), process), &sends, 10);
        }
        (profile, graph)
    }

    fn summary(bound: SpeedupBound) -> Vec<(u32, Limit)> {
        bound.rows.iter().map(|row| (row.speedup.round() as u32, row.limit)).collect()
    }

    #[test]
    fn chains_of_messages_set_the_critical_path() {
        let (profile, graph) = profile(240, |process| process + 20);
        let rows = summary(profile.bound(&graph, 0, 0));
        assert_eq!(rows[2], (16, Limit::Workers));
        assert_eq!(rows[3..], [(20, Limit::CriticalPath); 3]);
    }

    #[test]
    fn coarse_processes_and_serial_work_each_set_the_bound_in_their_turn() {
        let (profile, graph) = profile(40, |process| process);
        assert_eq!(summary(profile.bound(&graph, 0, 0))[3], (20, Limit::Balance));
        assert_eq!(summary(profile.bound(&graph, 100, 0))[3], (5, Limit::Input));
        assert_eq!(summary(profile.bound(&graph, 100, 500))[0], (2, Limit::Output));
    }

    #[test]
    fn read_ahead_is_serial_only_within_each_part() {
        let (profile, graph) = profile(40, |process| process);
        let bound = |parts: &[u64]| {
            let (loads, ends) = (profile.loads.clone(), profile.ends.clone());
            let profile = Profile { loads, ends, parts: parts.into(), ..Profile::new(0) };
            summary(profile.bound(&graph, 50, 0))[3]
        };
        assert_eq!(bound(&[50, 50, 50]), (12, Limit::Input));
        assert_eq!(bound(&[150]), (4, Limit::Input));
    }
}
