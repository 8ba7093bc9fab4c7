//! The Time Warp executor.
//!
//! Each worker runs its own processes' events in key order without knowing whether an earlier
//! message is still to come. When one does, a straggler, the worker rolls that process back and
//! sends anti-messages after everything the undone events sent. No worker waits at a barrier:
//! each runs up to a window ahead of global virtual time (GVT), the earliest time that any of them
//! can still reach, and commits what falls below it.

mod committed;
mod feeder;
mod history;
mod merger;
mod network;
mod shard;
mod window;
mod worker;

use feeder::Feeder;
use merger::Merger;
use network::Network;
use shard::Directory;
use worker::{Shared, Turn, Worker};

use super::simulation::catching_panics;
use super::{Finished, Ledger, Process, RunError, SimDuration, Simulation, Stats};

/// The history that all workers together may hold, unless that leaves one less than the minimum.
const HISTORY_BYTES: usize = 32 << 20;
const MIN_WORKER_HISTORY_BYTES: usize = 1 << 20;

/// The settings of a Time Warp run. None of them can change its results.
#[derive(Clone, Debug)]
pub struct TimeWarp {
    pub workers: usize,
    /// The worker of each process.
    pub placement: Vec<u32>,
    /// How far past GVT a worker may run. With `None`, each worker adapts its own window.
    pub optimism: Option<SimDuration>,
    /// A worker whose history has reached this size runs only the events at GVT.
    pub worker_history_bytes: usize,
    /// Runs the workers on the calling thread instead, in bursts whose order this seed picks.
    #[cfg(test)]
    pub interleaving: Option<u64>,
}

impl TimeWarp {
    pub fn new(workers: usize, placement: Vec<u32>, optimism: Option<SimDuration>) -> TimeWarp {
        TimeWarp {
            workers,
            placement,
            optimism,
            worker_history_bytes: (HISTORY_BYTES / workers).max(MIN_WORKER_HISTORY_BYTES),
            #[cfg(test)]
            interleaving: None,
        }
    }
}

pub(super) fn run<P: Process, L: Ledger<P::Record>>(
    simulation: Simulation<'_, P, L>,
    options: &TimeWarp,
) -> Result<Finished<P, L>, RunError> {
    let Simulation { processes, inputs, until, new_ledger, stream } = simulation;
    assert_eq!(processes.len(), options.placement.len(), "every process is placed");
    let (directory, groups) = Directory::distribute(processes, options);
    let network = Network::new(options.workers, until);
    let shared = Shared {
        feeder: Feeder::new(inputs, &network, options)?,
        merger: Merger::new(stream, options.workers),
        network,
        directory,
    };
    let mut workers: Vec<_> = (groups.into_iter().enumerate())
        .map(|(index, group)| Worker::new(index, group, new_ledger(), &shared, options))
        .collect();

    drive(&mut workers, &shared.network, options)?;
    // Every event below GVT has run, so the earliest failure among them is the run's first.
    workers.iter_mut().try_for_each(Worker::commit_all)?;
    if let Some((key, reason)) = workers.iter_mut().filter_map(Worker::take_failure).min() {
        return Err(RunError::Model { key, reason });
    }

    let (mut digest, mut stats) = (0u64, Stats::default());
    let (groups, ledgers) =
        workers.into_iter().map(|worker| worker.finish(&mut digest, &mut stats)).unzip();
    Ok(Finished { processes: Directory::gather(groups, options), ledgers, digest, stats })
}

/// Runs the workers until GVT reaches the end or one of them stops the run.
#[cfg_attr(not(test), expect(unused_variables))]
fn drive<P: Process, L: Ledger<P::Record>>(
    workers: &mut [Worker<'_, '_, P, L>],
    network: &Network<P::Message>,
    options: &TimeWarp,
) -> Result<(), RunError> {
    #[cfg(test)]
    if let Some(seed) = options.interleaving {
        return interleave(workers, seed);
    }
    let stopping = |error| {
        network.stop();
        error
    };
    let scope = crossbeam::scope(|scope| {
        let mut threads = Vec::new();
        for (index, worker) in workers.iter_mut().enumerate() {
            let thread = scope.builder().name(format!("worker-{index}"));
            let work = move |_: &_| catching_panics(|| work(worker)).map_err(stopping);
            threads.push(thread.spawn(work).map_err(RunError::Spawn).map_err(stopping)?);
        }
        threads.into_iter().try_for_each(|thread| thread.join().expect("workers catch panics"))
    });
    scope.expect("workers catch panics")
}

fn work<P: Process, L: Ledger<P::Record>>(
    worker: &mut Worker<'_, '_, P, L>,
) -> Result<(), RunError> {
    loop {
        match worker.turn(worker::EVENTS_PER_TURN)? {
            Turn::Busy => {}
            Turn::Blocked { wake_at } => worker.park(wake_at),
            Turn::Done => return Ok(()),
        }
    }
}

/// Lets one worker at a time run far ahead of the others, which forces stragglers. A blocked
/// worker stays asleep exactly as long as its thread would, so a lost wake-up is caught here.
#[cfg(test)]
fn interleave<P: Process, L: Ledger<P::Record>>(
    workers: &mut [Worker<'_, '_, P, L>],
    seed: u64,
) -> Result<(), RunError> {
    use rand_chacha::rand_core::{Rng, SeedableRng};

    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    let mut draw = |bound: usize| random.next_u32() as usize % bound;
    let mut asleep = vec![None; workers.len()];
    loop {
        let awake: Vec<usize> = (0..workers.len())
            .filter(|&index| asleep[index].is_none_or(|at| workers[index].should_wake(at)))
            .collect();
        assert!(!awake.is_empty(), "every worker is asleep");
        let index = awake[draw(awake.len())];
        for _ in 0..=draw(4) {
            asleep[index] = None;
            match workers[index].turn(1 << draw(7))? {
                Turn::Busy => {}
                Turn::Blocked { wake_at } => asleep[index] = Some(wake_at),
                Turn::Done => return Ok(()),
            }
        }
    }
}
