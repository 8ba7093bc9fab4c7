//! The weights and kernels of LoRA adapters.

use super::*;

fn pricer(settings: &str, rank: u32) -> AdapterPricer {
    let settings: Vec<_> = settings.split_whitespace().chain(["cluster.gpus_per_node=8"]).collect();
    AdapterPricer::build(&load(SINGLE, &settings).unwrap().pools[0].deployment, rank).unwrap()
}

#[test]
fn an_adapter_has_two_matrices_for_every_projection() {
    // The inputs and outputs of Llama 3.1 8B's q, k, v, gate and up, and then of its o and down.
    let (column_inputs, column_outputs) = (5.0 * 4096.0, 4096.0 + 2.0 * (1024.0 + 14336.0));
    let (row_inputs, row_outputs) = (4096.0 + 14336.0, 2.0 * 4096.0);
    let (whole, split) = (column_inputs + row_outputs, column_outputs + row_inputs);
    let bytes = |settings| pricer(settings, 16).bytes(16) / (32.0 * 16.0 * 2.0);
    assert_eq!(bytes(""), whole + split);
    assert_eq!(bytes("@quantization=fp8"), whole + split);
    assert_eq!(bytes("pools.0.parallel.tp=4"), whole + split / 4.0);
    assert_eq!(bytes("pools.0.parallel.pp=2"), (whole + split) / 2.0);

    let (attention, router) = (6.0 * 4096.0 + 2.0 * 1024.0, 4096.0 + 8.0);
    assert_eq!(bytes("model=mixtral-8x7b-v0.1"), attention + router + 8.0 * 3.0 * row_inputs);
}

#[test]
fn a_slot_has_the_next_rank_that_vllm_allows() {
    assert_eq!([8, 20, 300, 600].map(|rank| pricer("", rank).slot_rank), [8, 32, 320, 600]);
}

#[test]
fn kernels_take_longer_with_more_adapters_tokens_or_rank() {
    for model in ["", "model=qwen3-30b-a3b"] {
        let [low, high] = [16, 64].map(|rank| pricer(model, rank));
        let price = low.price(2, 32.0);
        let larger = [low.price(3, 32.0), low.price(2, 64.0), high.price(2, 32.0)];
        assert!(larger.iter().all(|more| *more > price), "{price:?} {larger:?}");
        assert_eq!(low.price(0, 0.0).micros(), 0);
    }
    // An H100 reads at most 3.35 TB a second.
    let dense = pricer("", 16);
    let seven_more = (dense.price(8, 32.0).micros() - dense.price(1, 32.0).micros()) as f64;
    let least = 7.0 * dense.bytes(16) / 3.35e6;
    assert!((least..1.5 * least).contains(&seven_more), "{seven_more} against {least}");
}
