//! The executor for islands: groups of processes that never exchange a message.
//!
//! One queue for all would take the processes in turn, and a large model's state would come from
//! memory for every event. Here one island runs thousands of events while its state is in the
//! cache, and then another does. Nothing is speculative, so there is no journal.
//!
//! Threads take their tasks from a [`Board`]: a turn of an island, reading inputs, a part of the
//! read-ahead, or streaming ordered output. An island belongs to no thread, so the load balances
//! itself, and one thread is enough.

mod board;
mod island;
mod reader;

use parking_lot::{Condvar, Mutex};

use super::committed::Committed;
use super::event::Envelope;
use super::inputs::InputReader;
use super::ordered::Backlog;
use super::threads::on_threads;
use super::world::World;
use super::{EventKey, Ledger, Process, RunError};
use board::{Board, Task};
use island::{Island, Location};
use reader::Reader;

/// Smaller islands are run together, in groups of about this many processes.
const GROUP_PROCESSES: usize = 48;
/// With fewer groups than this for each thread, the last of them would leave threads idle.
const GROUPS_PER_THREAD: usize = 4;
/// Choosing a task takes time in proportion to the groups.
const MAX_GROUPS: usize = 1 << 10;
/// A turn has this many inputs for each process, over which to spread the loading of its state.
const SLAB_INPUTS_PER_PROCESS: usize = 32;
const SLAB_INPUTS: std::ops::RangeInclusive<usize> = 1 << 12..=1 << 19;
/// One reader keeps fewer threads than this busy, and read-ahead would only cost them memory.
const MIN_READ_AHEAD_THREADS: usize = 8;
const TURN_EVENTS: usize = 1 << 16;
/// Each group's ordered output waits for the others', so this bounds that memory.
const TURN_ITEMS: usize = 1 << 11;

/// How islands are run. None of this can change the results.
#[derive(Clone, Debug)]
pub(super) struct Schedule {
    pub threads: usize,
    /// The group of whole islands that each process is in.
    pub group_of: Vec<u32>,
    pub groups: usize,
    /// How many inputs are read at a time.
    pub slab_inputs: usize,
    pub reads_ahead: bool,
    /// A turn ends at this many events, or this many items of ordered output.
    pub turn_events: usize,
    pub turn_items: usize,
}

/// What a thread has just done.
pub(super) enum Activity<'a, M> {
    /// Ran and committed an event, which sent these.
    Event(&'a EventKey, &'a [Envelope<M>]),
    /// Did a part of the read-ahead.
    Prepare {
        part: usize,
    },
    /// Read a slab of inputs, and sorted them by island.
    Read,
    Stream,
}

impl Schedule {
    /// For the island of each process, numbered from 0. There is none unless all the `processes`
    /// have an island, and running those apart gains something.
    pub fn new(islands: &[u32], processes: usize, threads: usize) -> Option<Schedule> {
        let count = *islands.iter().max().filter(|_| islands.len() == processes)? as usize + 1;
        let for_threads = if threads > 1 { threads * GROUPS_PER_THREAD } else { 1 };
        let groups = (processes / GROUP_PROCESSES).min(MAX_GROUPS).max(for_threads).min(count);
        let slab_inputs = processes * SLAB_INPUTS_PER_PROCESS;
        (groups > 1).then(|| Schedule {
            threads: threads.min(groups),
            group_of: islands.iter().map(|&it| (it as usize * groups / count) as u32).collect(),
            groups,
            slab_inputs: slab_inputs.clamp(*SLAB_INPUTS.start(), *SLAB_INPUTS.end()),
            reads_ahead: threads.min(groups) >= MIN_READ_AHEAD_THREADS,
            turn_events: TURN_EVENTS,
            turn_items: TURN_ITEMS,
        })
    }
}

/// Runs a world from its start to its end.
pub(super) fn run<P: Process, L: Ledger<P::Record>>(
    world: &mut World<'_, P, L>,
    schedule: &Schedule,
) -> Result<(), RunError> {
    run_by(world, schedule, |shared, workers| {
        on_threads(
            &mut workers[..schedule.threads],
            |worker| shared.work(worker, |_| ()),
            || shared.stop(),
        )
    })
}

/// The same on the calling thread alone, which tells `watch` all that it does.
pub(super) fn run_watched<P: Process, L: Ledger<P::Record>>(
    world: &mut World<'_, P, L>,
    schedule: &Schedule,
    watch: impl FnMut(Activity<'_, P::Message>),
) -> Result<(), RunError> {
    run_by(world, schedule, |shared, workers| shared.work(&mut workers[0], watch))
}

fn run_by<P: Process, L: Ledger<P::Record>>(
    world: &mut World<'_, P, L>,
    schedule: &Schedule,
    drive: impl FnOnce(&Shared<'_, P, L::Row>, &mut [Committed<L, L::Row>]) -> Result<(), RunError>,
) -> Result<(), RunError> {
    assert_eq!(world.events(), 0, "islands are run from the start");
    world.make_room_for(schedule.threads);
    let wants_events = world.stream.wants_events();
    let mut workers: Vec<_> =
        world.ledgers.drain(..).map(|ledger| Committed::new(ledger, wants_events)).collect();
    let (locations, islands) = Island::distribute(&mut world.processes, schedule);
    let inputs = InputReader { source: &mut *world.inputs, bookmark: &mut world.bookmark };
    let (reader, backlog) = (Reader::new(inputs, world.until), Backlog::new(&mut *world.stream));
    let read_ahead = world.read_ahead.filter(|_| schedule.reads_ahead);
    let board = Board::new(islands, reader, read_ahead, backlog, world.until, schedule.threads);
    let shared = Shared {
        board: Mutex::new(board),
        changed: Condvar::new(),
        locations: &locations,
        schedule,
    };

    drive(&shared, &mut workers)?;
    shared.board.into_inner().outcome()?;
    for (events, worker) in world.stats.worker_events.iter_mut().zip(workers) {
        *events += worker.events;
        world.digest = world.digest.wrapping_add(worker.digest);
        world.ledgers.push(worker.ledger);
    }
    Ok(())
}

/// What the threads share. Each locks it once for a task.
struct Shared<'a, P: Process, Row> {
    board: Mutex<Board<'a, P, Row>>,
    changed: Condvar,
    locations: &'a [Location],
    schedule: &'a Schedule,
}

impl<'a, P: Process, Row> Shared<'a, P, Row> {
    fn work<L: Ledger<P::Record, Row = Row>>(
        &self,
        committed: &mut Committed<L, Row>,
        mut watch: impl FnMut(Activity<'_, P::Message>),
    ) -> Result<(), RunError> {
        while let Some(task) = self.next_task() {
            match task {
                Task::Stream { mut backlog, batches, below } => {
                    batches.into_iter().for_each(|batch| backlog.add(batch));
                    backlog.stream_below(below)?;
                    watch(Activity::Stream);
                    self.board.lock().streamed(backlog, below);
                }
                Task::Read(mut reader) => {
                    let slab = reader.read(self.schedule);
                    watch(Activity::Read);
                    self.board.lock().deal(reader, slab);
                }
                Task::Prepare { read_ahead, part } => {
                    read_ahead.prepare(part, self.schedule.slab_inputs);
                    watch(Activity::Prepare { part });
                    self.board.lock().prepared();
                }
                Task::Turn { mut island, inputs, end } => {
                    island.receive(inputs);
                    island.run(end, self.locations, self.schedule, committed, &mut watch);
                    let (items, failure) =
                        (std::mem::take(&mut committed.ordered), committed.failure.take());
                    self.board.lock().take_back(island, items, failure);
                }
            }
        }
        Ok(())
    }

    /// Waits for a task, unless the run is over.
    fn next_task(&self) -> Option<Task<'a, P, Row>> {
        let mut board = self.board.lock();
        loop {
            let task = board.take_task();
            if task.is_some() || board.is_over() {
                // Whoever is woken and finds a task, or the end, wakes the next.
                self.changed.notify_one();
                return task;
            }
            self.changed.wait(&mut board);
        }
    }

    fn stop(&self) {
        self.board.lock().stop();
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_islands_are_grouped_unless_the_threads_need_them_apart() {
        let groups = |islands: u32, each: u32, threads| {
            let island_of: Vec<u32> = (0..islands * each).map(|it| it % islands).collect();
            Schedule::new(&island_of, island_of.len(), threads).map(|it| (it.groups, it.threads))
        };
        assert_eq!(groups(256, 65, 1), Some((256, 1)));
        assert_eq!(groups(240, 2, 1), Some((10, 1)));
        assert_eq!(groups(240, 2, 8), Some((32, 8)));
        assert_eq!(groups(3, 5, 8), Some((3, 3)));
        assert_eq!((groups(3, 5, 1), groups(1, 500, 8)), (None, None));
        assert!(Schedule::new(&[0, 1], 3, 2).is_none(), "one process has no island");
    }
}
