//! Reads the inputs in slabs and posts them to the workers.
//!
//! No thread is set aside for this. A worker reads the next slab when it has nothing else to do
//! or comes near the last input read, so the work falls on whichever is ahead while the others go
//! on. No event runs at or past the first unread input, so an input is never a straggler.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::TimeWarp;
use super::directory::Directory;
use super::mail::{Outbox, Packet};
use super::network::Network;
use crate::inputs::InputReader;
use crate::{RunError, SimTime};

/// How many slabs may lie ahead of GVT. This bounds the memory of inputs at any window.
const SLABS_AHEAD: usize = 8;
/// A worker with fewer slabs than this ahead of it reads another.
const SLABS_IN_RESERVE: usize = 2;
const MIN_SLAB_INPUTS: usize = 64;

pub(super) struct Feeder<'a, M> {
    state: Mutex<State<'a, M>>,
    slab_inputs: usize,
    /// Where the reserve starts. It is only a hint, and orders nothing.
    reserve_from_micros: AtomicU64,
}

struct State<'a, M> {
    reader: InputReader<'a, M>,
    outbox: Outbox<M>,
    /// The frontier after each of the last slabs, oldest first.
    slab_ends: VecDeque<SimTime>,
    /// Why the frontier cannot move. An earlier event may yet fail, so it waits for GVT.
    error: Option<RunError>,
}

/// What came of asking for more inputs.
pub(super) enum Fed {
    /// The frontier has moved, or may have.
    More,
    /// None may be read until GVT reaches this time.
    NotBefore(SimTime),
}

impl<'a, M> Feeder<'a, M> {
    pub fn new(reader: InputReader<'a, M>, network: &Network<M>, options: &TimeWarp) -> Self {
        network.set_frontier(reader.frontier());
        let slab_ends = vec![SimTime::ZERO; SLABS_AHEAD].into();
        let state = State { reader, outbox: Outbox::new(options.workers), slab_ends, error: None };
        // Larger models take more inputs in the same stretch of time.
        let slab_inputs = (options.placement.len() / 8).max(MIN_SLAB_INPUTS);
        Feeder { state: Mutex::new(state), slab_inputs, reserve_from_micros: AtomicU64::new(0) }
    }

    /// Whether a worker that has come to `time` will soon need more inputs.
    pub fn runs_low(&self, time: SimTime) -> bool {
        time.micros() >= self.reserve_from_micros.load(Relaxed)
    }

    /// Posts the next slab if there is room for it. Only a caller that `needs` it waits for
    /// another worker to finish reading.
    pub fn feed(&self, network: &Network<M>, directory: &Directory, needs: bool) -> Fed {
        let frontier = network.frontier();
        if frontier >= network.until {
            return Fed::NotBefore(SimTime::NEVER);
        }
        let state = if needs { Some(self.state.lock()) } else { self.state.try_lock() };
        let Some(mut state) = state else {
            return Fed::NotBefore(SimTime::NEVER);
        };
        if state.reader.frontier() != frontier {
            return Fed::More;
        }
        if state.error.is_some() {
            if network.gvt() >= frontier {
                network.stop();
            }
            return Fed::NotBefore(frontier);
        }
        if network.gvt() < state.slab_ends[0] {
            return Fed::NotBefore(state.slab_ends[0]);
        }
        for _ in 0..self.slab_inputs {
            if state.reader.frontier() >= network.until {
                break;
            }
            let State { reader, outbox, .. } = &mut *state;
            let outcome = reader.read(|input| {
                let packet = Packet { sending: input.key.into(), message: Some(input.message) };
                outbox.push(directory.worker_of(input.key.receiver), packet);
            });
            if let Err(error) = outcome {
                state.error = Some(error);
                break;
            }
        }
        network.post(&mut state.outbox);
        let frontier = state.reader.frontier();
        network.set_frontier(frontier);
        state.slab_ends.pop_front();
        state.slab_ends.push_back(frontier);
        let reserve_from = state.slab_ends[SLABS_AHEAD - 1 - SLABS_IN_RESERVE];
        self.reserve_from_micros.store(reserve_from.micros(), Relaxed);
        Fed::More
    }

    /// Fails if the inputs did.
    pub fn outcome(&self) -> Result<(), RunError> {
        self.state.lock().error.take().map_or(Ok(()), Err)
    }
}
