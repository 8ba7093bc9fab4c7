//! Full and sliding-window attention.

use fleetwarp_formats::op_timings::{Attention, OpTimings};
use fleetwarp_formats::registry::draft::ATTENTION;
use fleetwarp_pricing::laws::decode::{DecodeCall, DecodeLaw};
use fleetwarp_pricing::laws::prefill::{PrefillCall, TiledPrefillLaw, causal_pairs};

use super::{Fitter, Term, cache_format};

/// A step's token budget, and a context, are rarely larger.
pub const USUAL_TOKENS: f64 = 32_768.0;
/// Shorter contexts are rare, and take other kernels.
pub const SHORT_CONTEXT: f64 = 128.0;

type Samples<'a> = Vec<(&'a Attention, f64)>;

pub fn fit(fitter: &mut Fitter, timings: &OpTimings) {
    for (cache, samples) in fitter.groups(&timings.attention_decode, |call| &call.cache_format) {
        decode(fitter, cache, usual(samples));
    }
    for (cache, samples) in fitter.groups(&timings.attention_prefill, |call| &call.cache_format) {
        prefill(fitter, cache, usual(samples));
    }
}

fn usual(mut samples: Samples) -> Samples {
    let lengths = SHORT_CONTEXT..=USUAL_TOKENS;
    samples
        .retain(|(call, _)| lengths.contains(&call.length) && call.heads <= 16.0 * call.kv_heads);
    samples
}

fn decode(fitter: &mut Fitter, cache: &str, samples: Samples) {
    let title = format!("decode attention, {cache} cache");
    let Some((value_bytes, ending)) = cache_format(cache) else {
        return fitter.skip(&title, "the cache's format is not known");
    };
    let name = |stem| format!("attention_decode_{stem}{ending}");
    let terms = [
        Term::micros(name("floor"), 10.0),
        Term::micros(name("per_head"), 0.01),
        Term::rate(name("rate"), fitter.chip.memory_rate),
    ];
    fitter.fit((ATTENTION, title), &terms, &samples, |values, call| {
        let (floor, per_head, rate) = (values[0], values[1], values[2]);
        let heads = call.batch * call.kv_heads;
        let keys = call.window.map_or(call.length, |window| window.min(call.length));
        let bytes = heads * keys * 2.0 * call.head_width * value_bytes;
        let law = DecodeLaw { floor, per_head, rate, flop_rate: f64::INFINITY };
        floor + law.work(DecodeCall { heads, bytes, flops: 0.0 }).total()
    });
}

/// The 16-bit cache fixes the one floor, and each format has its own work.
fn prefill(fitter: &mut Fitter, cache: &str, mut samples: Samples) {
    let title = format!("prefill attention, {cache} cache");
    let Some((value_bytes, _)) = cache_format(cache) else {
        return fitter.skip(&title, "the cache's format is not known");
    };
    let suffix = if value_bytes == 2.0 { "bf16" } else { cache };
    let name = |stem| format!("attention_prefill_{stem}_{suffix}");
    let mut terms = vec![
        Term::share(name("efficiency"), 0.6),
        Term::count(name("extra_keys"), "tokens", 300.0),
        Term::count(name("extra_width"), "dimensionless", 30.0),
    ];
    let floor = fitter.value("attention_prefill_floor").filter(|_| value_bytes < 2.0);
    terms.extend(floor.is_none().then(|| Term::micros("attention_prefill_floor".to_owned(), 10.0)));
    samples.retain(|(call, _)| call.batch * call.length <= USUAL_TOKENS);
    let peak = fitter.chip.bf16_rate;
    fitter.fit((ATTENTION, title), &terms, &samples, |values, call| {
        let (rate, extra_keys, extra_width) = (peak * values[0], values[1], values[2]);
        let pairs = causal_pairs(call.length, 0.0, call.window.unwrap_or(call.length));
        let chunk =
            PrefillCall { queries: call.length, pairs, heads: call.heads, width: call.head_width };
        let law = TiledPrefillLaw { rate, extra_keys, extra_width };
        floor.unwrap_or_else(|| values[3]) + call.batch * law.time(chunk)
    });
}
