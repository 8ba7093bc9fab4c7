//! What holds of any step on real hardware, under the built-in registry.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::spec::catalog::{Chip, Op};
use crate::spec::testing::FLEET;

/// A priced deployment, and one GPU's share of it, counted without the pricing code.
#[derive(Debug)]
struct Case {
    pool: PricedPool,
    chip: Chip,
    peak_flops: f64,
    layer_weights: f64,
    layer_bytes: f64,
    kv_bytes_per_token: f64,
}

fn any_case() -> impl Strategy<Value = Case> {
    let models = select(&[("8b", 1), ("8b", 2), ("70b", 4), ("70b", 8), ("70b", 16)]);
    let modes = select(&["NONE", "PIECEWISE", "FULL", "FULL_DECODE_ONLY", "FULL_AND_PIECEWISE"]);
    (models, select(&["h100", "h200"]), modes, any::<[bool; 3]>()).prop_map(
        |((size, tp), chip, mode, [fp8_weights, fp8_cache, async_scheduling])| {
            let settings = [
                format!("model=llama-3.1-{size}-instruct"),
                format!("cluster.hardware={chip}"),
                format!("pools.0.parallel.tp={tp}"),
                format!("@cudagraph_mode={mode}"),
                format!("@async_scheduling={async_scheduling}"),
                format!("@quantization={}", if fp8_weights { "fp8" } else { "null" }),
                format!("@cache_dtype={}", if fp8_cache { "fp8" } else { "auto" }),
                "pools.0.replicas=1".to_owned(),
            ];
            case(&settings.each_ref().map(String::as_str), tp.into(), fp8_weights, fp8_cache)
        },
    )
}

fn case(settings: &[&str], tp: f64, fp8_weights: bool, fp8_cache: bool) -> Case {
    let scenario = load(FLEET, settings).unwrap();
    let platform = Catalog::open(None).unwrap().platform(&scenario, &scenario.pools[0]).unwrap();
    let (mut layer_weights, mut kv_values) = (0.0, 0.0);
    for (count, node) in platform.graph.layer_nodes() {
        match &node.op {
            Op::Gemm(gemm) => layer_weights += count * f64::from(gemm.n * gemm.k) / tp,
            Op::Attention(a) => kv_values += count * f64::from(2 * a.kv_heads * a.head_width) / tp,
            _ => {}
        }
    }
    let bytes = |fp8| if fp8 { 1.0 } else { 2.0 };
    let chip = platform.chip;
    Case {
        pool: build(FLEET, settings).unwrap(),
        peak_flops: if fp8_weights { chip.fp8_rate.unwrap() } else { chip.bf16_rate },
        chip,
        layer_weights,
        layer_bytes: layer_weights * bytes(fp8_weights),
        kv_bytes_per_token: kv_values * bytes(fp8_cache),
    }
}

/// Sizes up to `2^bits`, as often small as large.
fn size(bits: u32) -> impl Strategy<Value = u32> {
    (0..=bits).prop_flat_map(|bits| 0..1u32 << bits)
}

/// The arguments of `step`: decodes, their context, and prefill chunks.
type Batch = (u32, u32, Vec<(u32, u32)>);

fn any_batches() -> impl Strategy<Value = Vec<Batch>> {
    let chunk = (size(13).prop_map(|tokens| tokens + 2), size(17));
    prop::collection::vec((size(10), size(17), prop::collection::vec(chunk, 0..3)), 40)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn no_step_beats_the_peak_rates(case in any_case(), batches in any_batches()) {
        for (decodes, context, chunks) in batches {
            let tokens = f64::from(decodes + chunks.iter().map(|chunk| chunk.0).sum::<u32>());
            let cached = decodes * context + chunks.iter().map(|chunk| chunk.1).sum::<u32>();
            let bytes = case.layer_bytes + case.kv_bytes_per_token * f64::from(cached);
            let micros = step(&case.pool, decodes, context, &chunks);
            prop_assert!(micros >= 2.0 * case.layer_weights * tokens / case.peak_flops);
            prop_assert!(tokens == 0.0 || micros >= bytes / case.chip.memory_rate);
        }
    }

    #[test]
    fn more_work_never_takes_less_time(case in any_case(), batches in any_batches()) {
        for (decodes, context, chunks) in batches {
            let with_chunks = |chunks: Vec<_>| step(&case.pool, decodes, context, &chunks);
            let larger = [
                step(&case.pool, decodes + 1, context, &chunks),
                step(&case.pool, decodes, context + 1, &chunks),
                with_chunks([&chunks[..], &[(2, 0)]].concat()),
                with_chunks(chunks.iter().map(|&(new, old)| (new + 1, old)).collect()),
                with_chunks(chunks.iter().map(|&(new, old)| (new, old + 1)).collect()),
            ];
            let micros = with_chunks(chunks.clone());
            prop_assert!(larger.iter().all(|more| *more >= micros), "{micros} > one of {larger:?}");
        }
    }

    #[test]
    fn weights_and_cache_fit_in_memory(case in any_case()) {
        let used = case.layer_bytes + kv_tokens(&case.pool) * case.kv_bytes_per_token;
        prop_assert!(used < case.chip.memory_bytes * case.pool.engine.gpu_memory_utilization);
    }
}
