//! Chooses the executor, and spreads the processes over its workers.
//!
//! Both follow an estimate of each process's work, made from the first requests. A wrong estimate
//! costs speed and nothing else.

use fleetwarp_partitioner::Graph;

use super::Run;
use crate::cluster::{Fleet, Seat};
use crate::pricing::BatchShape;
use crate::spec::{InputError, Role};
use crate::warp::{Executor, SimDuration, TimeWarp};

const SAMPLE_REQUESTS: usize = 1 << 10;

// Nanoseconds of a worker's time, from profiles of the benchmark. Only their ratios matter.
const ROUTE_COST: f64 = 600.0;
const SCRAPE_COST: f64 = 80.0;
const SERVE_COST: f64 = 700.0;
const STEP_COST: f64 = 200.0;

/// With fewer engine steps than this for each worker in one step's time, workers mostly wait.
const MIN_STEPS_IN_PARALLEL: f64 = 96.0;
/// A run with fewer requests is over before threads have paid for themselves.
const MIN_PARALLEL_REQUESTS: u64 = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecutorChoice {
    Auto,
    Sequential,
    TimeWarp,
}

/// How to execute a run.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub choice: ExecutorChoice,
    /// Time Warp uses this many workers. `Auto` uses at most this many.
    pub threads: usize,
    pub optimism: Option<SimDuration>,
}

/// The work of one request, on average.
struct Work {
    /// On all routers together, and on all instances.
    routing: f64,
    serving: f64,
    /// How many instances are in a step at any moment.
    busy_instances: f64,
}

impl Run {
    pub fn executor(&self, execution: &Execution) -> Result<Executor, InputError> {
        if execution.choice == ExecutorChoice::Sequential {
            return Ok(Executor::Sequential);
        }
        let work = self.estimate_work()?;
        let mut workers = execution.threads;
        // Pinning the window asks for the executor that has one.
        if execution.choice == ExecutorChoice::Auto && execution.optimism.is_none() {
            workers = workers.min(self.useful_workers(&work));
            if workers < 2 {
                return Ok(Executor::Sequential);
            }
        }
        let placement = place(&self.fleet, &work, workers);
        Ok(Executor::TimeWarp(TimeWarp::new(workers, placement, execution.optimism)))
    }

    fn estimate_work(&self) -> Result<Work, InputError> {
        let (mut requests, mut output_tokens, mut seconds) = (0.0, 0.0, 1e-6);
        for request in self.workload.requests()?.take(SAMPLE_REQUESTS) {
            let request = request?;
            requests += 1.0;
            output_tokens += f64::from(request.output_tokens);
            seconds = request.arrival.as_secs_f64().max(seconds);
        }
        let Fleet { topology, pools, scrape_period, .. } = &*self.fleet;
        let pool = pools.iter().find(|pool| pool.role != Role::Prefill).unwrap_or(&pools[0]);
        let batch = BatchShape {
            decodes: 32,
            decode_tokens: 32,
            decode_context: 32 << 10,
            ..BatchShape::default()
        };
        let engines: u64 =
            topology.groups().map(|it| u64::from(pools[it.pool as usize].ranks)).sum();
        let step_s = pool.steps.price(&batch).micros() as f64 / 1e6;
        let busy_instances = (output_tokens * step_s / seconds).min(engines as f64);
        let steps = (busy_instances * seconds / step_s / f64::max(requests, 1.0)).max(1.0);
        let scrapes_a_step = (step_s * 1e6 / scrape_period.micros() as f64).min(1.0);
        let scrapes = steps * scrapes_a_step * topology.shards_of(0).len() as f64;
        Ok(Work {
            routing: ROUTE_COST + SCRAPE_COST * scrapes,
            serving: SERVE_COST + STEP_COST * steps,
            busy_instances,
        })
    }

    /// More workers than this would wait for the busiest router, or for each other.
    fn useful_workers(&self, work: &Work) -> usize {
        if self.expected_requests().is_some_and(|requests| requests < MIN_PARALLEL_REQUESTS) {
            return 1;
        }
        let one_router = work.routing / f64::from(self.fleet.topology.shards());
        let by_routers = ((work.routing + work.serving) / one_router).ceil();
        by_routers.min(work.busy_instances / MIN_STEPS_IN_PARALLEL) as usize
    }
}

fn place(fleet: &Fleet, work: &Work, workers: usize) -> Vec<u32> {
    let topology = &fleet.topology;
    let ranks = |seat: Seat| fleet.pools[seat.pool as usize].ranks;
    let (shards, engines) = (topology.shards(), topology.groups().map(ranks).sum());
    let share = |part: f64, count: u32| {
        (1e12 * part / (work.routing + work.serving) / f64::from(count)) as u64
    };
    let mut graph = Graph::new();
    for _ in 0..shards {
        graph.add_process(share(work.routing, shards));
    }
    for seat in topology.groups() {
        let process = graph.add_process(share(work.serving, engines) * u64::from(ranks(seat)));
        for shard in topology.shards_of(seat.first_instance) {
            graph.add_traffic(topology.shard_process(shard).0, process, 1);
        }
    }
    let assignment = graph.partition(workers);
    (0..shards + topology.groups().count() as u32)
        .map(|process| assignment.worker_of(process) as u32)
        .collect()
}
