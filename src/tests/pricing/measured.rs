//! The built-in registry against real H100s. The figures are the BLIS authors' measurements of
//! vLLM. Run with `--nocapture` to print the comparison.

use super::*;

/// The mean time per token of an instance that takes `rate` requests a second. Each computes
/// `uncached` prompt tokens in one step, then decodes `output` tokens at a mean `context`.
fn steady_tpot_ms(pool: &PricedPool, rate: f64, uncached: u32, context: u32, output: f64) -> f64 {
    let mut seconds = 0.01;
    for _ in 0..100 {
        // Little's law gives the batch, and a step holds a prefill as often as one arrives.
        let running = (rate * output * seconds).round() as u32;
        let plain = step(pool, running, context, &[]);
        let mixed = step(pool, running, context, &[(uncached, 256)]);
        seconds = (plain + rate * seconds * (mixed - plain)) / 1e6;
    }
    seconds * 1e3
}

#[test]
fn the_benchmark_load_takes_20_to_30_ms_a_token() {
    let pool = build(FLEET, &[]).unwrap();
    // Half of each of the benchmark's prompts is cached.
    let [benchmark, uncached] = [256, 512].map(|it| steady_tpot_ms(&pool, 12.0, it, 640, 256.0));
    assert!((20.0..30.0).contains(&benchmark), "{benchmark}");
    assert!(benchmark < uncached, "{uncached}");
}

#[test]
fn time_per_token_is_near_the_measured_one() {
    let runs =
        [(FLEET, 2.5, 16.826), (FLEET, 10.0, 20.138), (SINGLE, 5.0, 7.272), (SINGLE, 20.0, 8.909)];
    for (scenario, rate, measured) in runs {
        // The prompts, of about 560 tokens, were cached but for their last block.
        let tpot = steady_tpot_ms(&build(scenario, &[]).unwrap(), rate, 16, 680, 247.0);
        println!("{scenario} at {rate} a second: {tpot:.2} ms, measured {measured}");
        assert!((tpot / measured - 1.0).abs() < 0.15, "{tpot} against {measured}");
    }
}

#[test]
fn kv_capacity_is_near_the_one_that_vllm_reported() {
    // The BLIS authors' runs are taken to be of the release that their others state. The last two
    // were reported by the authors of LLMServingSim, and of llm-d, who state no settings.
    let blis = "engine_version=0.15.1 @max_num_seqs=128 @max_num_batched_tokens=2048";
    let larger_budget = blis.replace("2048", "8192");
    let runs = [
        ("llama-2-7b-hf", "h100", 1, blis, 119_408.0),
        ("qwen2.5-7b-instruct", "h100", 1, blis, 1_045_632.0),
        ("yi-34b", "h100", 2, blis, 332_688.0),
        ("llama-3.1-70b-instruct", "h100", 4, blis, 486_800.0),
        ("llama-3.1-70b-instruct", "h100", 4, &larger_budget, 484_016.0),
        ("llama-4-scout-17b-16e-instruct-fp8-dynamic", "h100", 2, blis, 132_048.0),
        ("llama-3.1-8b-instruct", "rtx-4090", 1, "engine_version=0.19.0", 41_408.0),
        ("qwen3-32b", "h100", 2, "@gpu_memory_utilization=0.92", 307_328.0),
    ];
    for (model, chip, tp, settings, reported) in runs {
        let settings = format!(
            "model={model} cluster.hardware={chip} pools.0.parallel.tp={tp} @max_model_len=4096 \
             cluster.gpus_per_node=8 @gpu_memory_utilization=0.9 {settings}"
        );
        let tokens = kv_tokens(&build(SINGLE, &settings.split(' ').collect::<Vec<_>>()).unwrap());
        let error = 100.0 * (tokens / reported - 1.0);
        println!("| {model} | {tp} x {chip} | {tokens} | {reported} | {error:+.1}% |");
        let tolerance = if model.contains("70b") { 1.0 } else { 3.0 };
        assert!(error.abs() < tolerance, "{model}: {tokens} against {reported}");
    }
}
