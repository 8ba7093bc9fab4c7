//! Deployments that vLLM has no kernel for, each beside its nearest that starts.

use fleetwarp_base::testing::assert_refused;

use super::{FLEET, load};

/// Each case is further settings, and a part of the refusal or nothing.
#[track_caller]
fn check(settings: &str, cases: &[(&str, &str)]) {
    for (more, refusal) in cases {
        let all = format!("pools.0.replicas=1 ^tp=8 @block_size=null {settings} {more}");
        let all = all.replace('^', "pools.0.parallel.").replace("v=", "engine_version=");
        let scenario = load(FLEET, &Vec::from_iter(all.split_whitespace())).unwrap();
        match scenario.pools[0].deployment.check_support() {
            result if refusal.is_empty() => assert!(result.is_ok(), "{more}: {result:?}"),
            result => assert_refused(result, &[refusal]),
        }
    }
}

#[test]
fn a_slice_of_an_expert_holds_whole_fp8_blocks() {
    check(
        "model=minimax-m2.5 v=0.19.0",
        &[
            ("", "is 192 wide, and this release of vLLM needs a multiple of 128"),
            ("v=0.28.0 ^tp=4 ^dp=2", "is 192 wide"),
            ("v=0.29.0", ""),
            ("v=0.30.0 ^dp=4", "is 48 wide"),
            ("v=0.31.0 ^dp=4", ""),
            ("^tp=4", ""),
            ("^enable_expert_parallel=true", ""),
            ("model=minimax-m2.5-nvfp4", ""),
            ("model=qwen3-235b-a22b", ""),
        ],
    );
}

#[test]
fn sparse_attention_needs_hopper_or_later() {
    check(
        "model=deepseek-v3.2",
        &[
            ("cluster.hardware=a100-80", "no sparse attention for a100-80"),
            ("cluster.hardware=l40s", "no sparse attention for l40s"),
            ("cluster.hardware=rtx-pro-6000 v=0.23.0", "from 0.24"),
            ("cluster.hardware=rtx-pro-6000 v=0.24.0", ""),
            ("cluster.hardware=h100", ""),
        ],
    );
}

#[test]
fn a_cache_format_needs_its_release_and_its_chip() {
    check(
        "model=deepseek-v3 @cache_dtype=fp8",
        &[
            ("cluster.hardware=a100-80", "latent cache in FP8 on a100-80; choose `bfloat16`"),
            ("cluster.hardware=a100-80 @cache_dtype=bfloat16", ""),
            ("cluster.hardware=a100-80 model=qwen3-32b", ""),
            ("cluster.hardware=l40s v=0.17.0", "latent cache in FP8"),
            ("cluster.hardware=l40s v=0.18.0", ""),
            ("cluster.hardware=h100 v=0.17.0", ""),
            ("@cache_dtype=nvfp4", "is not for latent attention"),
        ],
    );
    check(
        "cluster.hardware=b200 @cache_dtype=nvfp4",
        &[("v=0.19.0", "only from 0.21"), ("v=0.20.0", "only from 0.21"), ("v=0.21.0", "")],
    );
}

#[test]
fn a_block_size_needs_a_backend() {
    check(
        "@block_size=8 @cache_dtype=auto",
        &[
            ("", "takes blocks of 8 tokens; choose a multiple of 16"),
            ("@block_size=7", "takes blocks of 7 tokens"),
            ("@block_size=48", ""),
            ("@block_size=48 v=0.17.0", "has no blocks of 48 tokens"),
            ("v=0.11.0", "takes blocks of 8"),
            ("v=0.20.0", ""),
            ("v=0.20.0 @cache_dtype=fp8", "takes blocks of 8"),
            ("v=0.20.0 model=deepseek-v3", "takes blocks of 8"),
            ("v=0.21.0", "takes blocks of 8"),
        ],
    );
}
