//! PHOLD (Fujimoto, 1990), the usual benchmark of a bare kernel: events that do no work.
//!
//! Each process starts with one event. Each event sends one more after 0.1 + Exp(mean 0.9) time
//! units, to a random process a quarter of the time and otherwise to itself. No lookahead is
//! declared, so Time Warp journals every event. The yardstick is a plain binary heap.
//!
//! Prints one round, as a line of JSON for each size. `scripts/benchmark.py phold` makes the table.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use fleetwarp_warp::journal::{Fixed, Journal, rollback_fields};
use fleetwarp_warp::*;

const EVENTS: u64 = 8_000_000;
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
        let (receiver, delay, ball) = ball.throw(context.me(), *self.processes);
        context.send(receiver, context.now() + delay, ball);
    }
}

impl Ball {
    #[inline]
    fn throw(&self, holder: ProcessId, processes: u32) -> (ProcessId, SimDuration, Ball) {
        let bits = digest::of(self.0);
        let uniform = (f64::from(bits as u32) + 0.5) / 2f64.powi(32);
        let delay = SimDuration::from_micros_f64((0.1 - 0.9 * uniform.ln()) * UNIT_MICROS);
        let anyone = ProcessId((bits >> 34) as u32 % processes);
        (if (bits >> 32).is_multiple_of(4) { anyone } else { holder }, delay, Ball(bits))
    }
}

fn end(processes: u32) -> SimTime {
    SimTime::from_micros(EVENTS * UNIT_MICROS as u64 / u64::from(processes))
}

/// The same events from one heap, with no kernel around it. Returns how many ran.
fn run_on_a_heap(processes: u32) -> u64 {
    let first = |process| Reverse((SimTime::ZERO, ProcessId(process), u64::from(process)));
    let mut heap: BinaryHeap<_> = (0..processes).map(first).collect();
    let (until, mut events) = (end(processes), 0);
    while let Some(Reverse((now, holder, bits))) = heap.pop().filter(|next| next.0.0 < until) {
        let (receiver, delay, ball) = Ball(bits).throw(holder, processes);
        heap.push(Reverse((now + delay, receiver, ball.0)));
        events += 1;
    }
    events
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
        read_ahead: None,
        until: end(processes),
        new_ledger: &|| Discard,
        stream: &mut Discard,
    };
    simulation.run(executor).expect("PHOLD cannot fail").stats.worker_events.iter().sum()
}

/// What `work` returns, and the seconds that it takes.
fn timed(work: impl FnOnce() -> u64) -> (u64, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}

fn main() {
    for processes in [1_024, 16_384] {
        let (events, heap_s) = timed(|| run_on_a_heap(processes));
        let halves = (0..processes).map(|process| process * 2 / processes).collect();
        let two_threads = Executor::Placed(TimeWarp::new(2, halves, None));
        let [sequential_s, time_warp_s] = [Executor::Sequential, two_threads].map(|executor| {
            let (committed, wall_s) = timed(|| run(processes, &executor));
            assert_eq!(committed, events, "the kernel and the heap ran different events");
            wall_s
        });
        println!(
            r#"{{"processes": {processes}, "events": {events}, "heap_s": {heap_s}, "sequential_s": {sequential_s}, "time_warp_s": {time_warp_s}}}"#
        );
    }
}
