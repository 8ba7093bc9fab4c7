//! The time of attention, which is linear in a few sums over the batch.

use super::gemm::Ramp;
use super::rank::Rank;
use super::{BatchShape, PrefillChunk};
use crate::spec::{InputError, KvFormat, Quantity};

/// The attention of all layers together.
#[derive(Clone, Copy, Debug)]
pub(super) struct AttentionLaw {
    decode_floor: f64,
    prefill_floor: f64,
    /// The floor of a step that has both decodes and prefills.
    mixed_floor: f64,
    /// The time to read one token's keys and values.
    per_context_token: f64,
    prefill: PrefillLaw,
}

/// A prefill's work is its number of (query, key) pairs.
#[derive(Clone, Copy, Debug)]
enum PrefillLaw {
    /// BLIS's law, which borrows the GEMM ramp at the step's number of tokens.
    Ramped { per_pair: f64, half_rows: f64 },
    /// A constant efficiency. Each query also costs `extra_keys` pairs, for its partly filled
    /// tiles, and a short chunk on a long context is bound by reading that context.
    Tiled { per_pair: f64, extra_keys: f64 },
}

impl AttentionLaw {
    pub fn new(rank: &Rank) -> Result<AttentionLaw, InputError> {
        let layers: f64 = rank.attention().map(|(count, _)| count).sum();
        let floor = |name| rank.coefficients.or_zero(name, Quantity::Micros);
        let decode_floor = layers * floor("attention_decode_floor")?;
        let prefill_floor = layers * floor("attention_prefill_floor")?;
        // Earlier families serve a mixed batch with one kernel.
        let mixed_floor = if rank.platform.chip.is_family_10() {
            decode_floor + prefill_floor
        } else {
            decode_floor.max(prefill_floor)
        };
        let per_context_token = rank.kv_bytes_per_token() / cache_read_rate(rank)?;
        let prefill = PrefillLaw::new(rank)?;
        Ok(AttentionLaw { decode_floor, prefill_floor, mixed_floor, per_context_token, prefill })
    }

    /// `tokens` is the number that the batch schedules, which is not zero.
    #[inline]
    pub fn time(&self, batch: &BatchShape, tokens: u64) -> f64 {
        let decode = self.per_context_token * batch.decode_context as f64;
        if batch.prefills.is_empty() {
            return self.decode_floor + decode;
        }
        let floor = if batch.decodes > 0 { self.mixed_floor } else { self.prefill_floor };
        let chunks = batch.prefills.iter().map(|chunk| self.chunk_time(chunk, tokens as f64));
        floor + decode + chunks.sum::<f64>()
    }

    fn chunk_time(&self, chunk: &PrefillChunk, tokens: f64) -> f64 {
        let (scheduled, computed) = (f64::from(chunk.scheduled), f64::from(chunk.computed));
        let pairs = scheduled * (computed + scheduled / 2.0);
        match self.prefill {
            PrefillLaw::Ramped { per_pair, half_rows } => {
                per_pair * pairs * (tokens + half_rows) / tokens
            }
            PrefillLaw::Tiled { per_pair, extra_keys } => {
                let arithmetic = per_pair * (pairs + scheduled * extra_keys);
                arithmetic.max(self.per_context_token * (computed + scheduled))
            }
        }
    }
}

impl PrefillLaw {
    fn new(rank: &Rank) -> Result<PrefillLaw, InputError> {
        let widths = rank.attention().map(|(count, heads)| {
            count * f64::from(heads.query_heads) * f64::from(heads.head_width)
        });
        // Two products, of scores and of values, each a multiply and an add.
        let pair_flops = 4.0 * widths.sum::<f64>();
        let cache = match rank.engine.kv_cache_dtype {
            KvFormat::Bf16 => "bf16",
            KvFormat::Fp8 => "fp8",
        };
        let coefficients = &rank.coefficients;
        let factor = |name: &str| coefficients.optional(name, Quantity::Divisor);
        if let Some(efficiency) = factor(&format!("attention_prefill_efficiency_{cache}"))? {
            let extra_keys = format!("attention_prefill_extra_keys_{cache}");
            return Ok(PrefillLaw::Tiled {
                per_pair: pair_flops / (rank.platform.chip.bf16_rate * efficiency),
                extra_keys: coefficients.or_zero(&extra_keys, Quantity::Count)?,
            });
        }
        let Ramp { rate, half_rows, .. } = Ramp::new(rank, rank.served_format().dtype)?;
        let scale = factor("attention_prefill_work_scale")?.unwrap_or(1.0);
        Ok(PrefillLaw::Ramped { per_pair: pair_flops / (rate * scale), half_rows })
    }
}

fn cache_read_rate(rank: &Rank) -> Result<f64, InputError> {
    let rate = |name| rank.coefficients.optional(name, Quantity::Divisor);
    let for_format = match rank.engine.kv_cache_dtype {
        KvFormat::Bf16 => None,
        KvFormat::Fp8 => rate("attention_decode_rate_fp8_cache")?,
    };
    for_format.or(rate("attention_decode_rate")?).map_or_else(|| rank.memory_rate(), Ok)
}
