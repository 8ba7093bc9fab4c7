//! Draws each clock's arrivals and their lengths ahead of the merge that numbers them.
//!
//! A lane has random streams of its own, so its draws are the same whenever and on whichever thread
//! they are made. The merge makes those that nobody has made for it.

use std::collections::VecDeque;
use std::sync::Arc;

use fleetwarp_warp::{ReadAhead, SimTime};
use parking_lot::Mutex;

use super::clock::Clock;
use super::random::{Purpose, stream};
use super::sample::{Drawn, Sampler};
use super::spec::{ClientSpec, Lengths, WorkloadSpec};

/// About 285 years. Later times would not survive as a JSON number, and leave no room for sums.
pub const END_OF_TIME: SimTime = SimTime::from_micros(1 << 53);
/// One batch of every lane holds about this many draws, and so stays in the cache.
const BATCHED_DRAWS: usize = 1 << 11;
const MAX_PARTS: usize = 64;
/// A lane draws ahead at most this many times an even share, which bounds their memory.
const MAX_SHARES: usize = 4;

pub struct Lanes {
    spec: Arc<WorkloadSpec>,
    lanes: Vec<Mutex<Lane>>,
    batch_draws: usize,
}

/// One of a client's clocks, and its random streams. With two, a change of rate keeps the lengths.
struct Lane {
    client: u32,
    address: u64,
    /// Absent once it has no more arrivals, or has given one past the end of the run.
    clock: Option<Clock>,
    arrivals: Sampler,
    lengths: Sampler,
    ready: VecDeque<Batch>,
    /// How many batches have been taken since it was last prepared.
    taken: usize,
}

pub type Batch = VecDeque<Draw>;

pub struct Draw {
    pub arrival: SimTime,
    /// Absent for a session, whose rounds are drawn one by one.
    pub request: Option<Drawn>,
    /// The lengths of the arrival's window, if it has its own and more is to be drawn from them.
    pub lengths: Option<Arc<Lengths>>,
}

impl Lanes {
    pub fn new(spec: Arc<WorkloadSpec>) -> Lanes {
        let mut lanes = Vec::with_capacity(spec.clients.len());
        for (client, ClientSpec { timing, .. }) in (0..).zip(&spec.clients) {
            let clocks = Clock::all_of(timing, spec.horizon.unwrap_or(SimTime::NEVER));
            for (lane, clock) in (0u64..).zip(clocks) {
                let address = lane << 32 | u64::from(client);
                let sampler = |purpose| Sampler::new(stream(spec.seed, purpose, address));
                lanes.push(Mutex::new(Lane {
                    client,
                    address,
                    clock: Some(clock),
                    arrivals: sampler(Purpose::Arrivals),
                    lengths: sampler(Purpose::Lengths),
                    ready: VecDeque::new(),
                    taken: 0,
                }));
            }
        }
        let batch_draws = BATCHED_DRAWS.div_ceil(lanes.len().max(1));
        Lanes { spec, lanes, batch_draws }
    }

    /// Each lane's client and random address.
    pub fn owners(&self) -> impl Iterator<Item = (u32, u64)> {
        self.lanes.iter().map(Mutex::lock).map(|lane| (lane.client, lane.address))
    }

    /// Puts a lane's next draws in the empty `batch`, if it has any.
    pub fn refill(&self, lane: usize, batch: &mut Batch) {
        let mut lane = self.lanes[lane].lock();
        lane.taken += 1;
        match lane.ready.pop_front() {
            Some(ready) => *batch = ready,
            None => lane.draw(&self.spec, self.batch_draws, batch),
        }
    }
}

impl ReadAhead for Lanes {
    fn parts(&self) -> usize {
        self.lanes.len().min(MAX_PARTS)
    }

    /// Each lane expects to be asked for a little more than it was last time.
    fn prepare(&self, part: usize, inputs: usize) {
        let most = inputs * MAX_SHARES / self.lanes.len() / self.batch_draws;
        for lane in self.lanes.iter().skip(part).step_by(self.parts()) {
            let taken = std::mem::take(&mut lane.lock().taken);
            // Locked for a batch at a time, so that the merge can take each as it is ready.
            let wanted = (taken + taken.div_ceil(8)).min(most);
            for _ in 0..wanted {
                let mut lane = lane.lock();
                if lane.ready.len() >= wanted || lane.clock.is_none() {
                    break;
                }
                let mut batch = Batch::new();
                lane.draw(&self.spec, self.batch_draws, &mut batch);
                lane.ready.push_back(batch);
            }
        }
    }
}

impl Lane {
    fn draw(&mut self, spec: &WorkloadSpec, draws: usize, batch: &mut Batch) {
        let Some(clock) = &mut self.clock else { return };
        let client = &spec.clients[self.client as usize];
        let end = spec.horizon.map_or(END_OF_TIME, |horizon| horizon.min(END_OF_TIME));
        let draws_more = client.rounds.is_some() || client.repeated_prompt.is_some();
        batch.reserve_exact(draws);
        let has_more = (0..draws).all(|_| {
            let Some(arrival) = clock.advance(&mut self.arrivals) else { return false };
            let lengths = clock.lengths().unwrap_or(&client.lengths);
            batch.push_back(Draw {
                arrival,
                request: client
                    .rounds
                    .is_none()
                    .then(|| self.lengths.request(lengths, client.prefix)),
                lengths: clock.lengths().filter(|_| draws_more).cloned(),
            });
            arrival < end
        });
        if !has_more {
            self.clock = None;
        }
    }
}
