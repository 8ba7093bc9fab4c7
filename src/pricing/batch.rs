//! What pricing needs to know of a batch.

/// One batch of one rank. A request is a decode if it schedules at most `1 + k` tokens, with `k`
/// draft tokens, and a prefill otherwise. Decodes appear only as totals, which an engine keeps up
/// without visiting its requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BatchShape<'a> {
    pub decodes: u32,
    /// Tokens that the decodes schedule, drafts included.
    pub decode_tokens: u32,
    /// The sum over the decodes of tokens computed before this batch plus tokens scheduled in it.
    pub decode_context: u64,
    /// The same sum with each term limited to a cap, for each of the engine's `context_caps`.
    pub capped_decode_context: &'a [u64],
    pub prefills: &'a [PrefillChunk],
    /// The prefills that reach the end of their prompt. A drafter runs for these and the decodes.
    pub sampling_prefills: u32,
    /// The sum over those prefills of tokens computed and scheduled.
    pub sampling_prefill_context: u64,
}

impl BatchShape<'_> {
    /// The tokens that the batch schedules.
    #[inline]
    pub fn tokens(&self) -> u64 {
        let prefilled: u64 = self.prefills.iter().map(|chunk| u64::from(chunk.scheduled)).sum();
        prefilled + u64::from(self.decode_tokens)
    }
}

/// One request's share of a batch's prefill work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrefillChunk {
    pub scheduled: u32,
    /// Tokens computed, or found in the cache, before this batch.
    pub computed: u32,
}
