//! The time of one engine step.

use super::attention::AttentionLaw;
use super::host::StepHostLaw;
use super::pass::Pass;
use super::rank::{Part, Rank};
use super::{BatchShape, PrefillChunk};
use crate::spec::InputError;
use crate::warp::SimDuration;

/// Steps that take no time would let an engine spin at one instant.
const MIN_STEP: SimDuration = SimDuration::from_micros(1);

/// An hour for one short prompt. Only a mistaken unit gives that, and it would run the clock out.
const ABSURD_STEP: SimDuration = SimDuration::from_micros(3_600_000_000);

/// Prices the batches of one deployment: two table lookups and a few multiply-adds a step.
#[derive(Clone, Debug)]
pub struct StepPricer {
    layers: Pass,
    head: Pass,
    attention: AttentionLaw,
    host: StepHostLaw,
}

impl StepPricer {
    pub(super) fn new(rank: &Rank) -> Result<StepPricer, InputError> {
        let layers = Pass::new(rank, Part::Layers, rank.engine.max_num_batched_tokens)?;
        let head = Pass::new(rank, Part::Head, rank.engine.max_num_seqs)?;
        let host = StepHostLaw::new(rank, layers.launches + head.launches)?;
        let pricer = StepPricer { layers, head, attention: AttentionLaw::new(rank)?, host };

        let prefills = &[PrefillChunk { scheduled: 256, computed: 0 }];
        let probe = BatchShape {
            decodes: 1,
            decode_tokens: 1,
            decode_context: 256,
            prefills,
            ..BatchShape::default()
        };
        if pricer.price(&probe) > ABSURD_STEP {
            let remedy = "check the units in the chip's file and in the coefficients";
            return Err(rank.scenario.error("", "a short step would take over an hour", remedy));
        }
        Ok(pricer)
    }

    /// How long the engine takes over `batch`: at least a microsecond.
    #[inline]
    pub fn price(&self, batch: &BatchShape) -> SimDuration {
        let decode_tokens = u64::from(batch.decode_tokens);
        let prefill_tokens: u64 =
            batch.prefills.iter().map(|chunk| u64::from(chunk.scheduled)).sum();
        let tokens = decode_tokens + prefill_tokens;
        let micros = if tokens == 0 {
            self.host.empty_step()
        } else {
            let device = self.layers.time(tokens)
                + self.head.time(decode_tokens + batch.prefills.len() as u64)
                + self.attention.time(batch, tokens);
            self.host.step(batch, tokens, device)
        };
        SimDuration::from_micros_f64(micros).max(MIN_STEP)
    }
}
