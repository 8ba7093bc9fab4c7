//! A batch while it is being scheduled, and the queue of those in flight.

use smallvec::SmallVec;

use crate::pricing::{BatchShape, PrefillChunk};
use crate::warp::{SimDuration, SimTime};

/// What is left of a batch's two token limits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub tokens: u32,
    /// Counts the drafter's slots as well as the tokens.
    pub inputs: u32,
    /// What each request costs in `inputs` beyond its tokens.
    pub drafter_slots: u32,
}

impl Budget {
    /// The most tokens that one more request can get.
    pub fn room(self) -> u32 {
        self.tokens.min(self.inputs.saturating_sub(self.drafter_slots))
    }
}

/// The totals of the batch being scheduled. Each request notes its own share.
pub(super) struct Batch {
    budget: Budget,
    /// The most tokens that pricing still treats as a decode.
    decode_width: u32,
    decodes: u32,
    decode_tokens: u32,
    decode_context: u64,
    prefills: SmallVec<[PrefillChunk; 8]>,
}

impl Batch {
    #[inline]
    pub fn new(budget: Budget, draft_tokens: u32) -> Batch {
        Batch {
            budget,
            decode_width: 1 + draft_tokens,
            decodes: 0,
            decode_tokens: 0,
            decode_context: 0,
            prefills: SmallVec::new(),
        }
    }

    #[inline]
    pub fn room(&self) -> u32 {
        self.budget.room()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.decodes == 0 && self.prefills.is_empty()
    }

    /// Adds `count` decodes of one token each, whose contexts add up to `context`.
    #[inline]
    pub fn add_decodes(&mut self, count: u32, context: u64) {
        self.spend(count, count);
        self.decodes += count;
        self.decode_tokens += count;
        self.decode_context += context;
    }

    /// Adds `scheduled` tokens of a request that has `computed` tokens behind it.
    #[inline]
    pub fn add(&mut self, computed: u32, scheduled: u32) {
        self.spend(1, scheduled);
        if scheduled > self.decode_width {
            self.prefills.push(PrefillChunk { scheduled, computed });
        } else {
            self.decodes += 1;
            self.decode_tokens += scheduled;
            self.decode_context += u64::from(computed + scheduled);
        }
    }

    /// Undoes an `add` with the same arguments.
    pub fn withdraw(&mut self, computed: u32, scheduled: u32) {
        self.budget.tokens += scheduled;
        self.budget.inputs += scheduled + self.budget.drafter_slots;
        let chunk = PrefillChunk { scheduled, computed };
        if let Some(index) = self.prefills.iter().position(|other| *other == chunk) {
            self.prefills.remove(index);
        } else {
            self.decodes -= 1;
            self.decode_tokens -= scheduled;
            self.decode_context -= u64::from(computed + scheduled);
        }
    }

    #[inline]
    fn spend(&mut self, requests: u32, tokens: u32) {
        self.budget.tokens -= tokens;
        self.budget.inputs -= tokens + requests * self.budget.drafter_slots;
    }

    #[inline]
    pub fn shape(&self) -> BatchShape<'_> {
        BatchShape {
            decodes: self.decodes,
            decode_tokens: self.decode_tokens,
            decode_context: self.decode_context,
            prefills: &self.prefills,
        }
    }
}

/// The batches that are scheduled and whose results are not yet applied, and the engine's counters.
/// They are one value so that a step saves them with one journal entry.
#[derive(Debug, Default)]
pub(super) struct Pipeline {
    /// Counts steps. Each one schedules a batch, which takes this as its number.
    pub step: u64,
    /// When the batch applied last left the GPU.
    pub last_result_at: SimTime,
    /// Each batch's time on the GPU, oldest first. An empty batch has none.
    pub in_flight: SmallVec<[Option<SimDuration>; 1]>,
    tickets: u64,
}

// `from_slice` is a plain copy, where `SmallVec::clone` goes through an iterator.
impl Clone for Pipeline {
    #[inline]
    fn clone(&self) -> Self {
        Pipeline { in_flight: SmallVec::from_slice(&self.in_flight), ..*self }
    }
}

impl Pipeline {
    /// A number greater than any before it.
    #[inline]
    pub fn next_ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    /// Queues a batch. If that makes `depth` of them, takes out the oldest and returns its time.
    #[inline]
    pub fn advance(&mut self, batch: Option<SimDuration>, depth: u32) -> Option<SimDuration> {
        if self.in_flight.len() + 1 < depth as usize {
            self.in_flight.push(batch);
            return None;
        }
        self.in_flight.iter_mut().rev().fold(batch, |newer, slot| std::mem::replace(slot, newer))
    }
}
