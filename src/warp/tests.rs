//! The executors against each other, on random models full of ties and zero delays.

mod stalls;

use proptest::prelude::*;

use super::journal::{Fixed, Journal, Rollback, Stamp, Undo, UndoVec, rollback_fields};
use super::*;

/// Everything about a random model.
#[derive(Clone, Copy, Debug)]
struct Model {
    seed: u64,
    processes: u32,
    inputs: u64,
    /// Delays and gaps between inputs are below this, and often zero.
    spread: u64,
    /// Added to each delay between processes, except into every fourth, and declared.
    lookahead: u64,
    /// Processes send only to those with the same id modulo this.
    islands: u32,
    until: SimTime,
    /// An event whose new state is a multiple of this fails. With `u64::MAX`, none does.
    fails_on: u64,
    panics_after: SimTime,
}

const BUSY: Model = Model {
    seed: 1,
    processes: 16,
    inputs: 400,
    spread: 50,
    lookahead: 0,
    islands: 1,
    until: SimTime::NEVER,
    fails_on: u64::MAX,
    panics_after: SimTime::NEVER,
};

const ISLANDS: Model = Model { processes: 120, islands: 4, ..BUSY };

#[derive(Debug, Hash)]
struct Token {
    value: u64,
    hops: u8,
}

impl Message for Token {
    fn kind(&self) -> &'static str {
        "token"
    }
}

/// Hashes each message into its state, and lets the state choose what it sends, so that one event
/// out of order changes everything after it.
#[derive(Debug)]
struct Mixer {
    model: Fixed<Model>,
    id: Fixed<ProcessId>,
    state: Undo<u64>,
    recent: UndoVec<u64>,
}

rollback_fields!(Mixer { model, id, state, recent });

impl Process for Mixer {
    type Message = Token;
    type Record = u64;

    fn handle(&mut self, token: &Token, journal: &Journal, context: &mut Context<'_, Token, u64>) {
        assert!(context.now() <= self.model.panics_after, "the model broke");
        let state = digest::of((*self.state, token, &*self.recent, context.sender()));
        *self.state.edit(journal) = state;
        self.recent.push(journal, token.value);
        if self.recent.len() > 3 {
            self.recent.remove(journal, state as usize % 4);
        }
        if state.is_multiple_of(self.model.fails_on) {
            context.fail(format!("unlucky state {state}"));
        }
        (0..state % 3).for_each(|row| context.record(state ^ row));
        let fan_out = if token.hops == 0 { 0 } else { [0, 1, 1, 1, 2, 2][state as usize % 6] };
        for branch in 0..fan_out {
            let value = digest::of((state, branch));
            let receiver = self.model.neighbour(*self.id, (value >> 40) as u32);
            let mut arrival = context.now() + self.model.delay(value);
            if receiver != *self.id {
                arrival += self.model.lookahead_of(receiver);
            }
            context.send(receiver, arrival, Token { value, hops: token.hops - 1 });
        }
    }

    fn lookahead(&self) -> SimDuration {
        self.model.lookahead_of(*self.id)
    }
}

impl Model {
    fn delay(&self, draw: u64) -> SimDuration {
        SimDuration::from_micros(if draw.is_multiple_of(3) { 0 } else { (draw >> 8) % self.spread })
    }

    fn neighbour(&self, process: ProcessId, draw: u32) -> ProcessId {
        let island = process.0 % self.islands;
        ProcessId(island + draw % (self.processes - island).div_ceil(self.islands) * self.islands)
    }

    fn lookahead_of(&self, process: ProcessId) -> SimDuration {
        SimDuration::from_micros(if process.0 % 4 == 3 { 0 } else { self.lookahead })
    }

    fn mixer(self, id: u32) -> Mixer {
        Mixer {
            model: Fixed::new(self),
            id: Fixed::new(ProcessId(id)),
            state: Undo::new(self.seed),
            recent: UndoVec::default(),
        }
    }

    fn time_warp(&self, workers: usize, optimism: Option<u64>, seed: Option<u64>) -> TimeWarp {
        let place = |process| (digest::of((self.seed, process)) % workers as u64) as u32;
        let placement = (0..self.processes).map(place).collect();
        let options = TimeWarp::new(workers, placement, optimism.map(SimDuration::from_micros));
        TimeWarp { interleaving: seed, islands: self.island_of_each(), ..options }
    }

    fn island_of_each(&self) -> Vec<u32> {
        (0..self.processes).map(|process| process % self.islands).collect()
    }

    /// Time Warp on `threads`, told that the model has the islands of [`ISLANDS`].
    fn as_islands(&self, threads: usize) -> Executor {
        Executor::TimeWarp(Adaptive {
            threads,
            cores: threads,
            may_use_fewer: false,
            optimism: None,
            graph: Default::default(),
            islands: Model { islands: ISLANDS.islands, ..*self }.island_of_each(),
            slack: SimDuration::ZERO,
            expected_inputs: 0,
        })
    }

    fn run(self, executor: &Executor) -> Result<(Observed, Stats), String> {
        self.run_with(executor, |id| self.mixer(id))
    }

    fn run_with<P: Process<Message = Token, Record = u64>>(
        self,
        executor: &Executor,
        process: impl Fn(u32) -> P,
    ) -> Result<(Observed, Stats), String> {
        self.drive(process, |simulation| simulation.run(executor))
    }

    fn drive<P: Process<Message = Token, Record = u64>>(
        self,
        process: impl Fn(u32) -> P,
        run: impl FnOnce(Simulation<'_, P, Sum>) -> Result<Finished<P, Sum>, RunError>,
    ) -> Result<(Observed, Stats), String> {
        let mut time = SimTime::ZERO;
        let mut inputs = (0..self.inputs).map(|index| {
            let value = digest::of((self.seed, index));
            time += self.delay(value);
            let receiver = ProcessId((value >> 40) as u32 % self.processes);
            Ok(Input { time, receiver, message: Token { value, hops: 8 } })
        });
        let mut observed = Observed::default();
        let simulation = Simulation {
            processes: (0..self.processes).map(process).collect(),
            inputs: &mut inputs,
            groundwork: Some(&Idling),
            until: self.until,
            new_ledger: &|| Sum(0),
            stream: &mut observed,
        };
        let finished = run(simulation).map_err(|error| error.to_string())?;
        observed.states = format!("{:?}", finished.processes);
        observed.sum = finished.ledgers.iter().fold(0, |sum, part| sum.wrapping_add(part.0));
        observed.digest = finished.digest;
        Ok((observed, finished.stats))
    }
}

/// Groundwork that only gives other threads a chance to run.
struct Idling;

impl Groundwork for Idling {
    fn parts(&self) -> usize {
        2
    }

    fn prepare(&self, _: usize, _: usize) {
        std::thread::yield_now();
    }
}

struct Sum(u64);

impl Ledger<u64> for Sum {
    type Row = u64;

    fn commit(&mut self, _: &EventKey, record: &u64) -> Option<u64> {
        self.0 = self.0.wrapping_add(*record);
        Some(*record)
    }
}

/// All that a caller can see of a run.
#[derive(Debug, Default, PartialEq)]
struct Observed {
    events: Vec<CommittedEvent>,
    rows: Vec<u64>,
    states: String,
    sum: u64,
    digest: u64,
}

impl Stream<u64> for Observed {
    fn row(&mut self, row: u64) -> Result<(), OutsideError> {
        self.rows.push(row);
        Ok(())
    }

    fn wants_events(&self) -> bool {
        true
    }

    fn event(&mut self, event: CommittedEvent) -> Result<(), OutsideError> {
        self.events.push(event);
        Ok(())
    }
}

/// Asserts that Time Warp gives the sequential result, or the same error.
fn check(model: Model, options: TimeWarp) -> Stats {
    let expected = model.run(&Executor::Sequential).map(|(observed, _)| observed);
    let (actual, stats) = match model.run(&Executor::Placed(options.clone())) {
        Ok((observed, stats)) => (Ok(observed), stats),
        Err(error) => (Err(error), Stats::default()),
    };
    assert!(actual == expected, "{model:?} differs under {options:?}: {:?}", actual.err());
    stats
}

fn models() -> impl Strategy<Value = Model> {
    let spread = prop::sample::select(vec![1, 2, 10, 1_000, 1_000_000]);
    let cut = prop::option::weighted(0.2, 0..60u64);
    let fails_on = prop::option::weighted(0.2, 200..2_000u64);
    let islands = prop::sample::select(vec![1, 1, 1, 3, 5]);
    let lookahead = prop::sample::select(vec![0, 0, 1, 3]);
    (any::<u64>(), 1..12u32, 0..300u64, spread, lookahead, islands, cut, fails_on).prop_map(
        |(seed, processes, inputs, spread, lookahead, islands, cut, fails_on)| Model {
            seed,
            processes,
            inputs,
            spread,
            lookahead: lookahead * spread,
            islands,
            until: cut.map_or(SimTime::NEVER, |cut| SimTime::from_micros(cut * spread)),
            fails_on: fails_on.unwrap_or(u64::MAX),
            ..BUSY
        },
    )
}

fn windows() -> impl Strategy<Value = Option<u64>> {
    prop::option::of(prop::sample::select(vec![0, 1, 20, 5_000, u64::MAX]))
}

proptest! {
    #[test]
    fn forced_stragglers_change_nothing(
        model in models(),
        workers in 1..6usize,
        optimism in windows(),
        worker_history_bytes in prop::sample::select(vec![1, 2_000, 1 << 16]),
        cores in 1..8usize,
        seed in any::<u64>(),
    ) {
        let options = model.time_warp(workers, optimism, Some(seed));
        check(model, TimeWarp { worker_history_bytes, cores, ..options });
    }

    #[test]
    fn changing_the_executor_and_the_placement_in_mid_run_changes_nothing(
        model in models(),
        optimism in windows(),
        stretches in prop::collection::vec((0..5usize, 1..40u64, any::<u64>()), 1..12),
    ) {
        let in_stretches = |world: &mut world::World<'_, Mixer, Sum>| {
            for &(workers, mut length, seed) in &stretches {
                if workers == 0 {
                    sequential::run(world, sequential::execute, |_, _| { length -= 1; length > 0 })?;
                } else {
                    let options = Model { seed, ..model }.time_warp(workers, optimism, Some(seed));
                    let until = world.next_time() + SimDuration::from_micros(length * model.spread / 4);
                    optimistic::run(world, &options, until.min(model.until))?;
                }
            }
            sequential::run(world, sequential::execute, |_, _| true)
        };
        let actual = model.drive(|id| model.mixer(id), |it| world::World::run(it, in_stretches));
        prop_assert!(actual.map(|it| it.0) == model.run(&Executor::Sequential).map(|it| it.0));
    }

    #[test]
    fn running_islands_apart_changes_nothing(
        model in models(),
        islands in 1..6u32,
        threads in 1..5usize,
        slab_inputs in prop::sample::select(vec![1, 7, 1_000]),
        turn_events in prop::sample::select(vec![1, 20, 1_000]),
        turn_items in prop::sample::select(vec![1, 20, 1_000]),
    ) {
        let model = Model { islands, ..model };
        let schedule = islands::Schedule {
            threads,
            group_of: model.island_of_each(),
            groups: islands as usize,
            slab_inputs,
            does_groundwork: true,
            turn_events,
            turn_items,
        };
        let apart = |world: &mut world::World<'_, Mixer, Sum>| islands::run(world, &schedule);
        let actual = model.drive(|id| model.mixer(id), |it| world::World::run(it, apart));
        prop_assert!(actual.map(|it| it.0) == model.run(&Executor::Sequential).map(|it| it.0));
    }

    #[test]
    fn real_threads_change_nothing(
        model in models(),
        workers in 1..9usize,
        cores in 1..12usize,
        optimism in windows(),
    ) {
        check(model, TimeWarp { cores, ..model.time_warp(workers, optimism, None) });
    }
}

#[test]
fn adaptive_and_profiled_runs_give_the_sequential_result() {
    let model = Model { inputs: 2_000, ..BUSY };
    let adaptive = |may_use_fewer| {
        Executor::TimeWarp(Adaptive {
            threads: 3,
            cores: 2,
            may_use_fewer,
            optimism: None,
            graph: Default::default(),
            islands: Vec::new(),
            slack: SimDuration::from_micros(if may_use_fewer { 100_000 } else { 10 }),
            expected_inputs: 0,
        })
    };
    let profiled = Executor::Profiled { graph: Default::default(), islands: Vec::new() };
    let (expected, _) = model.run(&Executor::Sequential).unwrap();
    let [forced, _, profiled] = [adaptive(false), adaptive(true), profiled].map(|executor| {
        let (observed, stats) = model.run(&executor).unwrap();
        assert!(observed == expected, "{executor:?}");
        stats
    });
    assert_eq!(forced.time_warp_events, expected.events.len() as u64);
    assert!(forced.worker_events.iter().all(|&events| events > 0), "{forced:?}");
    let rows = profiled.speedup_bound.unwrap().rows;
    assert!(rows.iter().all(|row| row.speedup > 1.0 && row.speedup <= 16.0 * 2.0), "{rows:?}");
}

#[test]
fn events_commit_in_key_order_with_ties_and_zero_delays_among_them() {
    let (observed, _) = BUSY.run(&Executor::Sequential).unwrap();
    assert!(observed.events.is_sorted_by(|a, b| a.key < b.key));
    assert!(observed.events.iter().any(|event| event.key.depth > 2));
    assert!(observed.events.windows(2).any(|pair| pair[0].key.time == pair[1].key.time));
}

#[test]
fn the_interleaving_forces_rollbacks_and_anti_messages() {
    let stats = check(BUSY, BUSY.time_warp(4, Some(1_000), Some(7)));
    let committed: u64 = stats.worker_events.iter().sum();
    assert!(stats.events_rolled_back > committed && stats.anti_messages > committed, "{stats:?}");
}

#[test]
fn an_adaptive_window_wastes_far_less_than_a_wide_one() {
    let model = Model { inputs: 3_000, ..BUSY };
    let wasted = |optimism| check(model, model.time_warp(4, optimism, Some(7))).events_rolled_back;
    assert!(wasted(None) * 5 < wasted(Some(1_000)));
}

#[test]
fn history_stays_within_its_bound_at_any_window() {
    let options = BUSY.time_warp(4, Some(u64::MAX), Some(7));
    let unbounded = check(BUSY, options.clone()).peak_history_bytes;
    let bounded = check(BUSY, TimeWarp { worker_history_bytes: 10_000, ..options });
    assert!(bounded.peak_history_bytes < 4 * 15_000 && unbounded > 4 * 30_000, "{bounded:?}");
}

#[test]
fn a_failure_that_only_speculation_meets_is_erased() {
    // About one committed event in all would fail, and far more speculative ones do.
    let survivors = (0..20)
        .map(|seed| Model { seed, inputs: 100, fails_on: 1_500, ..BUSY })
        .filter(|model| model.run(&Executor::Sequential).is_ok())
        .map(|model| check(model, model.time_warp(4, Some(1_000), Some(7))).events_rolled_back);
    assert!(survivors.sum::<u64>() > 10 * 1_500);
}

#[test]
fn a_panic_ends_the_run_with_its_message() {
    let model = Model { panics_after: SimTime::from_micros(2_000), ..BUSY };
    let threads = Executor::Placed(model.time_warp(8, Some(0), None));
    for executor in [Executor::Sequential, threads] {
        let error = model.run(&executor).unwrap_err();
        assert!(error.starts_with("a worker panicked: the model broke"), "{error}");
    }
}

#[test]
fn events_within_their_lookahead_keep_no_history() {
    let model = Model { processes: 3, lookahead: 5_000, ..BUSY };
    let stats = check(model, model.time_warp(3, Some(100), Some(7)));
    let without = Model { lookahead: 0, ..model };
    let speculating = check(without, without.time_warp(3, Some(100), Some(7)));
    assert_eq!(stats.events_rolled_back, 0);
    assert!(stats.peak_history_bytes * 4 < speculating.peak_history_bytes, "{stats:?}");
}

#[test]
fn whole_islands_keep_no_history_and_no_message_may_leave_one() {
    let model = Model { islands: 4, ..BUSY };
    let placement = (0..model.processes).map(|process| process % 2).collect();
    let options = TimeWarp { placement, ..model.time_warp(2, Some(1_000), Some(7)) };
    assert_eq!(check(model, options.clone()).peak_history_bytes, 0);
    assert!(BUSY.run(&Executor::Placed(options)).unwrap_err().contains("left its island"));
}

#[test]
fn every_executor_that_knows_of_islands_runs_them_apart() {
    let (expected, _) = ISLANDS.run(&Executor::Sequential).unwrap();
    let islands = ISLANDS.island_of_each();
    let profiled = Executor::Profiled { graph: Default::default(), islands: islands.clone() };
    for executor in [Executor::ByIslands(islands), profiled, ISLANDS.as_islands(3)] {
        let (observed, stats) = ISLANDS.run(&executor).unwrap();
        assert!(observed == expected && stats.gvt_rounds == 0, "{executor:?}");
        assert!(stats.speedup_bound.is_none_or(|bound| bound.input_share > 0.0));
        let error = Model { islands: 1, ..ISLANDS }.run(&executor).unwrap_err();
        assert!(error.contains("left its island"), "{error}");
    }
}

#[test]
fn a_broken_promise_of_lookahead_ends_the_run() {
    let boastful = |id| Model { lookahead: if id == 0 { 100 } else { 0 }, ..BUSY }.mixer(id);
    let error = BUSY.run_with(&Executor::Placed(BUSY.time_warp(2, None, None)), boastful);
    assert!(error.unwrap_err().contains("sooner than its receiver's lookahead"));
}

#[test]
fn a_failing_input_ends_the_run_unless_an_earlier_event_does() {
    for fails_on in [ISLANDS.fails_on, 40] {
        let model = Model { fails_on, ..ISLANDS };
        let error = |executor| {
            let input = |index| {
                let (time, message) =
                    (SimTime::from_micros(index), Token { value: index, hops: 2 });
                Ok(Input { time, receiver: ProcessId(0), message })
            };
            let simulation = Simulation {
                processes: (0..model.processes).map(|id| model.mixer(id)).collect(),
                inputs: &mut (0..200).map(input).chain([Err("the disk is gone".into())]),
                groundwork: None,
                until: SimTime::NEVER,
                new_ledger: &|| Sum(0),
                stream: &mut Observed::default(),
            };
            simulation.run(&executor).err().unwrap().to_string()
        };
        let expected = error(Executor::Sequential);
        assert_eq!(expected == "the disk is gone", fails_on != 40, "{expected}");
        assert_eq!(error(model.as_islands(3)), expected);
        for seed in (0..20).map(Some).chain([None]) {
            assert_eq!(error(Executor::Placed(model.time_warp(3, None, seed))), expected);
        }
    }
}

/// Counts its events outside the journal.
#[derive(Debug)]
struct Leaky(Mixer, u64);

impl Rollback for Leaky {
    fn rollback(&mut self, stamp: Stamp) {
        self.0.rollback(stamp);
    }
}

impl Process for Leaky {
    type Message = Token;
    type Record = u64;

    fn handle(&mut self, token: &Token, journal: &Journal, context: &mut Context<'_, Token, u64>) {
        self.1 += 1;
        self.0.handle(token, journal, context);
    }
}

#[test]
fn the_audit_passes_a_journaled_process_and_catches_a_field_left_out() {
    assert!(BUSY.run(&Executor::Audited).unwrap().0 == BUSY.run(&Executor::Sequential).unwrap().0);
    let error = BUSY.run_with(&Executor::Audited, |id| Leaky(BUSY.mixer(id), 0)).unwrap_err();
    assert!(error.contains("left a trace"), "{error}");
}
