//! Messages from outside: where they come from, and how executors read them.
//!
//! Only one thread reads at a time, so reading bounds a large fleet's speedup. Inputs therefore
//! move in batches: one that is copied on as soon as it is written stalls the processor at every
//! layer that it passes.

use std::collections::VecDeque;

use super::event::Envelope;
use super::{EventKey, OutsideError, ProcessId, RunError, SimTime};

/// A batch of this many inputs stays in the nearest cache.
pub const BATCH_INPUTS: usize = 64;

/// A message that no process sent.
pub struct Input<M> {
    pub time: SimTime,
    pub receiver: ProcessId,
    pub message: M,
}

/// Gives a run its inputs, in time order.
pub trait Source<M>: Send {
    /// Puts the next few in the empty `batch`, and none only at the end or with an error. An error
    /// follows the inputs that come with it. After an error or the end, this is not called again.
    fn fill(&mut self, batch: &mut Vec<Input<M>>) -> Result<(), OutsideError>;
}

impl<M, I: Iterator<Item = Result<Input<M>, OutsideError>> + Send> Source<M> for I {
    fn fill(&mut self, batch: &mut Vec<Input<M>>) -> Result<(), OutsideError> {
        self.take(BATCH_INPUTS).try_for_each(|input| input.map(|input| batch.push(input)))
    }
}

/// Work that makes the inputs quicker to read. Its parts may be done beside each other and beside
/// the reading, or never. It changes no input.
pub trait ReadAhead: Send + Sync {
    fn parts(&self) -> usize;

    /// Does one part of the work for the next `inputs`.
    fn prepare(&self, part: usize, inputs: usize);
}

/// How far the reading has come. It lasts from one stretch of a run to the next.
pub(super) struct Bookmark<M> {
    /// Empty only if there are no more inputs.
    batch: VecDeque<Input<M>>,
    /// What follows the batch.
    error: Option<OutsideError>,
    /// The time of the next input, or `NEVER`.
    pub frontier: SimTime,
    sequence: u32,
}

impl<M> Bookmark<M> {
    pub fn at_start_of(source: &mut dyn Source<M>) -> Result<Self, RunError> {
        let (batch, frontier) = (VecDeque::new(), SimTime::ZERO);
        let mut bookmark = Bookmark { batch, error: None, frontier, sequence: 0 };
        InputReader { source, bookmark: &mut bookmark }.advance()?;
        Ok(bookmark)
    }
}

pub(super) struct InputReader<'a, M> {
    pub source: &'a mut dyn Source<M>,
    pub bookmark: &'a mut Bookmark<M>,
}

impl<M> InputReader<'_, M> {
    #[inline]
    pub fn frontier(&self) -> SimTime {
        self.bookmark.frontier
    }

    /// Hands `take` the input at the frontier, which must not be `NEVER`. If the next cannot be
    /// read, the frontier stays.
    #[inline]
    pub fn read(&mut self, take: impl FnOnce(Envelope<M>)) -> Result<(), RunError> {
        let Input { time, receiver, message } =
            self.bookmark.batch.pop_front().expect("there is an input at the frontier");
        let (sender, sequence) = (ProcessId::OUTSIDE, self.bookmark.sequence);
        self.bookmark.sequence = sequence.wrapping_add(1);
        take(Envelope { key: EventKey { time, depth: 0, receiver, sender, sequence }, message });
        self.advance()
    }

    #[inline]
    fn advance(&mut self) -> Result<(), RunError> {
        if self.bookmark.batch.is_empty() {
            self.refill()?;
        }
        let next = self.bookmark.batch.front().map_or(SimTime::NEVER, |input| input.time);
        assert!(self.frontier() <= next, "the inputs are not in time order");
        self.bookmark.frontier = next;
        Ok(())
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<(), RunError> {
        let Bookmark { batch, error, .. } = self.bookmark;
        if error.is_none() {
            let mut list = Vec::from(std::mem::take(batch));
            *error = self.source.fill(&mut list).err();
            *batch = list.into();
        }
        error.take_if(|_| batch.is_empty()).map_or(Ok(()), |error| Err(error.into()))
    }
}
