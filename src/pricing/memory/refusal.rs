//! Why vLLM would not start, and a setting with which it would.

use fleetwarp_base::InputError;

use super::{Fit, MAX_KV_TOKENS, gib};
use crate::checks;
use crate::rank::Rank;

// The furthest that a remedy may go. Beyond these an engine is of little use, or at risk.
const MAX_TP: u32 = 64;
const MAX_PERCENT: u32 = 95;
const MIN_SEQS: u32 = 64;
const MIN_BUDGET: u32 = 256;

const UTILIZATION: &str = "engine.gpu_memory_utilization";
const CONTEXT: &str = "engine.max_model_len";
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

/// A key of the pool, and what to do to it.
type Change = (&'static str, String);

impl Refusal {
    /// `rank` is used to try other settings, and is left as it was.
    pub fn explain(self, rank: &mut Rank, fit: &Fit) -> InputError {
        let (problem, before) = (self.problem(rank, fit), rank.engine.clone());
        let (key, mut remedy) = self.mend(rank, fit);
        // vLLM stops at its first failed check, but a remedy has to pass the later ones too.
        let mut mended = vec![key];
        while rank.engine != before
            && let Ok(fit) = Fit::of(rank)
            && let Err(next) = fit.check(rank)
            && let (key, change) = next.mend(rank, &fit)
            && !mended.contains(&key)
        {
            remedy += &format!(", and for `{key}`, {change}");
            mended.push(key);
        }
        rank.engine = before;
        if let Refusal::ContextTooLong { .. } = self
            && let Some((other, change)) = more_room(rank)
        {
            remedy += &format!("; or, for `{other}`, {change}");
        }
        rank.error(key, problem, remedy)
    }

    fn problem(self, rank: &Rank, fit: &Fit) -> String {
        let (engine, memory) = (&rank.engine, fit.memory);
        match self {
            Refusal::ShareIsNotFree => {
                let free = gib(memory.total - memory.before_start);
                let claimed = gib(memory.total * engine.gpu_memory_utilization);
                format!("claims {claimed}, but CUDA and NCCL leave {free}")
            }
            Refusal::NoRoomForCache => format!(
                "`{}` does not fit: each GPU needs {} for weights and {} to work in, of {}",
                rank.deployment.model,
                gib(memory.weights),
                gib(memory.working()),
                gib(memory.total),
            ),
            Refusal::StatedCacheTooLarge { left } if engine.num_gpu_blocks_override.is_some() => {
                format!(
                    "is too many: a GPU has room for {} blocks",
                    (left / fit.block_bytes).floor()
                )
            }
            Refusal::StatedCacheTooLarge { left } => {
                format!("is {}, but the model leaves {}", gib(memory.kv_budget), gib(left))
            }
            Refusal::TooManyTokens => {
                format!("the KV cache would hold over {MAX_KV_TOKENS} tokens")
            }
            Refusal::ContextTooLong { longest } => {
                let wanted = engine.max_model_len;
                format!("the KV cache holds {longest} tokens, but one request may need {wanted}")
            }
            Refusal::TooFewStates => format!(
                "{} requests need a block each for their recurrent state when full CUDA graphs are \
                 captured, but the KV cache has {}",
                engine.max_num_seqs, fit.blocks
            ),
            Refusal::BlockAboveBudget => {
                format!("is below {} tokens, the block of a recurrent state", fit.layout.block_size)
            }
        }
    }

    /// The change that passes this check. One that may leave other checks failing is made to `rank`.
    fn mend(self, rank: &mut Rank, fit: &Fit) -> Change {
        let (engine, memory) = (&mut rank.engine, fit.memory);
        let lower = |key, most: f64| (key, format!("lower it to {most} or less"));
        match self {
            Refusal::ShareIsNotFree => {
                let free = memory.total - memory.before_start;
                engine.gpu_memory_utilization = (100.0 * free / memory.total).floor() / 100.0;
                lower(UTILIZATION, engine.gpu_memory_utilization)
            }
            Refusal::NoRoomForCache => more_room(rank).unwrap_or_else(|| {
                let remedy = "raise it, set `engine.quantization` or choose a larger chip";
                ("parallel.tp", remedy.to_owned())
            }),
            Refusal::StatedCacheTooLarge { left } if engine.num_gpu_blocks_override.is_some() => {
                let most = (left / fit.block_bytes).floor();
                engine.num_gpu_blocks_override = Some(most as u32);
                lower("engine.num_gpu_blocks_override", most)
            }
            Refusal::StatedCacheTooLarge { left } => {
                engine.kv_cache_memory_bytes = Some(left.floor());
                lower(STATED_BYTES, left.floor())
            }
            Refusal::TooManyTokens => {
                let remedy = "set a smaller budget, or check the sizes of the chip and the model";
                (STATED_BYTES, remedy.to_owned())
            }
            Refusal::ContextTooLong { longest: 0 } => {
                (CONTEXT, "give the cache more memory".to_owned())
            }
            Refusal::ContextTooLong { longest } => {
                engine.max_model_len = longest;
                (CONTEXT, format!("lower it to {longest} or to `auto`"))
            }
            Refusal::TooFewStates => {
                engine.max_num_seqs = fit.blocks as u32;
                lower("engine.max_num_seqs", fit.blocks)
            }
            Refusal::BlockAboveBudget => {
                let block = fit.layout.block_size;
                engine.max_num_batched_tokens = block;
                let remedy = format!("raise it to {block}, or turn `enable_prefix_caching` off");
                ("engine.max_num_batched_tokens", remedy)
            }
        }
    }
}

/// A key, and a change to it with which the engine starts. Those that cost no GPUs come first.
fn more_room(rank: &mut Rank) -> Option<Change> {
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
