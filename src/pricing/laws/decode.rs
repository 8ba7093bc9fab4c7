//! Attention for the requests that decode.

use fleetwarp_base::InputError;

use super::{AttentionVariant, memory_rate};
use crate::catalog::{Chip, KvFormat};
use crate::{Coefficients, Cost, Quantity};

/// The work of one call, on one GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DecodeCall {
    /// Requests times KV heads.
    pub heads: f64,
    /// What it reads from the cache.
    pub bytes: f64,
    pub flops: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DecodeLaw {
    pub floor: f64,
    pub per_head: f64,
    /// Bytes a microsecond.
    pub rate: f64,
    /// FLOPs a microsecond: infinite, unless the registry gives an efficiency.
    pub flop_rate: f64,
}

impl DecodeLaw {
    pub fn read(
        coefficients: &Coefficients,
        chip: &Chip,
        variant: AttentionVariant,
    ) -> Result<DecodeLaw, InputError> {
        let narrow = variant.cache != KvFormat::Bf16;
        let by_cache = |stem| {
            let for_cache =
                move |name: String| [narrow.then(|| format!("{name}_fp8_cache")), Some(name)];
            variant.names(stem).flat_map(for_cache).flatten()
        };
        let micros = |stem| coefficients.first(by_cache(stem), Quantity::Micros);
        let rate = coefficients.first(by_cache("attention_decode_rate"), Quantity::Divisor)?;
        let latent = variant.is_latent().then(|| "attention_decode_efficiency_mla".to_owned());
        let efficiencies = by_cache("attention_decode_efficiency").chain(latent);
        let efficiency = coefficients.first(efficiencies, Quantity::Divisor)?;
        Ok(DecodeLaw {
            floor: micros("attention_decode_floor")?.unwrap_or(0.0),
            per_head: micros("attention_decode_per_head")?.unwrap_or(0.0),
            rate: rate.map_or_else(|| memory_rate(coefficients, chip), Ok)?,
            flop_rate: efficiency.map_or(f64::INFINITY, |share| share * chip.bf16_rate),
        })
    }

    /// The cost of a call beyond its floor, which a step with prefills may not pay.
    #[inline]
    pub fn work(&self, call: DecodeCall) -> Cost {
        Cost::hbm(self.per_head * call.heads)
            + Cost::joined(call.flops / self.flop_rate, call.bytes / self.rate, 1.0)
    }
}
