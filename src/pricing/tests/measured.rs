//! The built-in registry against real H100s. The figures are the BLIS authors' measurements of
//! vLLM. Run with `--nocapture` to print the comparison.

use super::*;
use crate::spec::testing::{FLEET, SINGLE};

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
    for uncached in [256, 512] {
        let tpot = steady_tpot_ms(&pool, 12.0, uncached, 640, 256.0);
        println!("benchmark, {uncached} tokens uncached: {tpot:.1} ms");
        assert!((20.0..30.0).contains(&tpot), "{tpot}");
    }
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
    for (budget, reported) in [(2048, 486_800.0), (8192, 484_016.0)] {
        let tokens =
            kv_tokens(&build(FLEET, &[&format!("@max_num_batched_tokens={budget}")]).unwrap());
        println!("budget {budget}: {tokens} tokens, reported {reported}");
        assert!((tokens / reported - 1.0).abs() < 0.01, "{tokens} against {reported}");
    }
}
