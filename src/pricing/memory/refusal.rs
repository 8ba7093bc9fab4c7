//! Why vLLM would not start, and a setting with which it would.

use super::{Fit, MAX_KV_TOKENS, gib};
use crate::base::InputError;
use crate::pricing::checks;
use crate::pricing::rank::Rank;

// The furthest that a remedy may go. Beyond these an engine is of little use, or at risk.
const MAX_TP: u32 = 64;
const MAX_PERCENT: u32 = 95;
const MIN_SEQS: u32 = 64;
const MIN_BUDGET: u32 = 256;

const UTILIZATION: &str = "engine.gpu_memory_utilization";
const STATED_BYTES: &str = "engine.kv_cache_memory_bytes";

/// The first of vLLM's checks that a deployment fails.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    /// The claimed share is more than is free when vLLM first looks.
    ShareIsNotFree,
    NoRoomForCache,
    /// The stated cache is larger than the bytes that the rest leaves.
    StatedCacheTooLarge {
        left: f64,
    },
    /// This one is the simulator's own.
    TooManyTokens,
    /// The cache must hold one request of `max_model_len`.
    ContextTooLong {
        longest: u32,
    },
    /// Capturing a full graph takes a recurrent state for each of `max_num_seqs` requests.
    TooFewStates,
    /// Caching recurrent states takes steps that end on a block's boundary.
    BlockAboveBudget,
}

impl Refusal {
    /// `rank` is used to try other settings, and is left as it was.
    pub fn explain(self, rank: &mut Rank, fit: &Fit) -> InputError {
        let (engine, memory) = (&rank.engine, fit.memory);
        let (key, problem, remedy) = match self {
            Refusal::ShareIsNotFree => {
                let free = memory.total - memory.before_start;
                let claimed = gib(memory.total * engine.gpu_memory_utilization);
                let problem = format!("claims {claimed}, but CUDA and NCCL leave {}", gib(free));
                let most = (100.0 * free / memory.total).floor() / 100.0;
                (UTILIZATION, problem, format!("lower it to {most} or less"))
            }
            Refusal::NoRoomForCache => {
                let problem = format!(
                    "`{}` does not fit: each GPU needs {} for weights and {} to work in, of {}",
                    rank.scenario.model,
                    gib(memory.weights),
                    gib(memory.working()),
                    gib(memory.total),
                );
                let (key, remedy) = more_room(rank).unwrap_or_else(|| {
                    let remedy = "raise it, set `engine.quantization` or choose a larger chip";
                    ("parallel.tp", remedy.to_owned())
                });
                (key, problem, remedy)
            }
            Refusal::StatedCacheTooLarge { left } if engine.num_gpu_blocks_override.is_some() => {
                let most = (left / fit.block_bytes).floor();
                let problem = format!("is too many: a GPU has room for {most} blocks");
                ("engine.num_gpu_blocks_override", problem, format!("lower it to {most} or less"))
            }
            Refusal::StatedCacheTooLarge { left } => {
                let (stated, most) = (gib(memory.kv_budget), left.floor());
                let problem = format!("is {stated}, but the model leaves {}", gib(left));
                (STATED_BYTES, problem, format!("lower it to {most} or less"))
            }
            Refusal::TooManyTokens => {
                let problem = format!("the KV cache would hold over {MAX_KV_TOKENS} tokens");
                let remedy = "set a smaller budget, or check the sizes of the chip and the model";
                (STATED_BYTES, problem, remedy.to_owned())
            }
            Refusal::ContextTooLong { longest } => {
                let wanted = engine.max_model_len;
                let problem = format!(
                    "the KV cache holds {longest} tokens, but one request may need {wanted}"
                );
                let shorter = (longest > 0).then(|| format!("lower it to {longest} or to `auto`"));
                let larger = more_room(rank).map(|(key, remedy)| format!("for `{key}`, {remedy}"));
                let remedies: Vec<_> = shorter.into_iter().chain(larger).collect();
                let remedy = match remedies.is_empty() {
                    true => "give the cache more memory".to_owned(),
                    false => remedies.join("; or, "),
                };
                ("engine.max_model_len", problem, remedy)
            }
            Refusal::TooFewStates => {
                let (seqs, blocks) = (engine.max_num_seqs, fit.blocks);
                let problem = format!(
                    "{seqs} requests need a block each for their recurrent state when full CUDA \
                     graphs are captured, but the KV cache has {blocks}"
                );
                ("engine.max_num_seqs", problem, format!("lower it to {blocks} or less"))
            }
            Refusal::BlockAboveBudget => {
                let block = fit.layout.block_size;
                let problem = format!("is below {block} tokens, the block of a recurrent state");
                let remedy = format!("raise it to {block}, or turn `enable_prefix_caching` off");
                ("engine.max_num_batched_tokens", problem, remedy)
            }
        };
        rank.error(key, problem, remedy)
    }
}

/// A key, and a change to it with which the engine starts. Those that cost no GPUs come first.
fn more_room(rank: &mut Rank) -> Option<(&'static str, String)> {
    let (utilization, tp) = (rank.engine.gpu_memory_utilization, rank.parallel.tp);
    let (budget, seqs) = (rank.engine.max_num_batched_tokens, rank.engine.max_num_seqs);
    let halves = |from: u32, least| {
        (1..u32::BITS).map(move |times| from >> times).take_while(move |it| *it >= least)
    };
    let shares = (1..=MAX_PERCENT).map(|percent| f64::from(percent) / 100.0);
    let shares = shares.filter(|share| *share > utilization);
    if let Some(share) = first(rank, shares, |rank, it| rank.engine.gpu_memory_utilization = it) {
        return Some((UTILIZATION, format!("raise it to {share}")));
    }
    let set_seqs = |rank: &mut Rank, seqs| rank.engine.max_num_seqs = seqs;
    if let Some(seqs) = first(rank, halves(seqs, MIN_SEQS), set_seqs) {
        return Some(("engine.max_num_seqs", format!("lower it to {seqs}")));
    }
    let set_budget = |rank: &mut Rank, budget: u32| {
        (rank.engine.max_num_batched_tokens, rank.engine.max_num_seqs) = (budget, seqs.min(budget));
    };
    let least = if rank.engine.enable_chunked_prefill { MIN_BUDGET } else { budget };
    if let Some(budget) = first(rank, halves(budget, least), set_budget) {
        let what = if budget < seqs { "it and `max_num_seqs`" } else { "it" };
        return Some(("engine.max_num_batched_tokens", format!("lower {what} to {budget}")));
    }
    let widths = (1..=MAX_TP.ilog2()).map(|times| tp << times).filter(|tp| *tp <= MAX_TP);
    let tp = first(rank, widths, |rank, it| rank.parallel.tp = it)?;
    Some(("parallel.tp", format!("raise it to {tp}")))
}

/// The first of `values` with which the engine starts, once `set` has applied it.
fn first<T: Copy>(
    rank: &mut Rank,
    mut values: impl Iterator<Item = T>,
    set: impl Fn(&mut Rank, T),
) -> Option<T> {
    let before = (rank.engine.clone(), rank.parallel);
    let found = values.find(|value| {
        set(rank, *value);
        checks::check(rank).is_ok() && Fit::of(rank).is_ok_and(|fit| fit.check(rank).is_ok())
    });
    (rank.engine, rank.parallel) = before;
    found
}
