//! PHOLD (Fujimoto, 1990), the usual benchmark of a bare kernel: events that do no work.
//!
//! Each process starts with one event. Each event sends one more after 0.1 + Exp(mean 0.9) time
//! units, to a random process a quarter of the time and otherwise to itself. No lookahead is
//! declared, so Time Warp journals every event.

// The kernel is private to the library and imports nothing from it, so it is compiled in here.
#[allow(dead_code, unused_imports)]
#[path = "../src/warp/mod.rs"]
mod warp;

use criterion::{Criterion, SamplingMode, Throughput};
use warp::journal::{Fixed, Journal, rollback_fields};
use warp::*;

const EVENTS: u64 = 2_000_000;
const UNIT_MICROS: f64 = 10_000.0;

#[derive(Debug)]
struct Holder {
    processes: Fixed<u32>,
}

rollback_fields!(Holder { processes });

/// Carries the random bits for the event that it causes.
#[derive(Debug, Hash)]
struct Ball(u64);

impl Message for Ball {
    fn kind(&self) -> &'static str {
        "a ball"
    }
}

impl Process for Holder {
    type Message = Ball;
    type Record = ();

    fn handle(&mut self, ball: &Ball, _: &Journal, context: &mut Context<'_, Ball, ()>) {
        let bits = digest::of(ball.0);
        let uniform = (f64::from(bits as u32) + 0.5) / 2f64.powi(32);
        let delay = SimDuration::from_micros_f64((0.1 - 0.9 * uniform.ln()) * UNIT_MICROS);
        let anyone = ProcessId((bits >> 34) as u32 % *self.processes);
        let receiver = if (bits >> 32).is_multiple_of(4) { anyone } else { context.me() };
        context.send(receiver, context.now() + delay, Ball(bits));
    }
}

struct Discard;

impl Ledger<()> for Discard {
    type Row = ();

    fn commit(&mut self, _: &EventKey, _: &()) -> Option<()> {
        None
    }
}

impl Stream<()> for Discard {
    fn row(&mut self, _: ()) -> Result<(), OutsideError> {
        Ok(())
    }
}

/// Returns how many events were committed.
fn run(processes: u32, executor: &Executor) -> u64 {
    let first = |process| {
        let (receiver, message) = (ProcessId(process), Ball(process.into()));
        Ok(Input { time: SimTime::ZERO, receiver, message })
    };
    let simulation = Simulation {
        processes: (0..processes).map(|_| Holder { processes: Fixed::new(processes) }).collect(),
        inputs: &mut (0..processes).map(first),
        until: SimTime::from_micros(EVENTS * UNIT_MICROS as u64 / u64::from(processes)),
        new_ledger: &|| Discard,
        stream: &mut Discard,
    };
    simulation.run(executor).expect("PHOLD cannot fail").stats.worker_events.iter().sum()
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for processes in [1_024, 16_384] {
        let mut group = criterion.benchmark_group(format!("phold-{processes}"));
        group.throughput(Throughput::Elements(run(processes, &Executor::Sequential)));
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        let halves = (0..processes).map(|process| process * 2 / processes).collect();
        let two_threads = Executor::TimeWarp(TimeWarp::new(2, halves, None));
        for (name, executor) in [("sequential", Executor::Sequential), ("time-warp", two_threads)] {
            group.bench_function(name, |bencher| bencher.iter(|| run(processes, &executor)));
        }
    }
    criterion.final_summary();
}
