kind: Scenario
format_version: 1
name: sample
model: qwen3-30b-a3b
engine_version: 0.32.0
cluster: {hardware: h100, fabric: ib-400g, nodes: 2, gpus_per_node: 8, gpus_per_rack: 16, gpu_hour_usd: 2.5}
acceptance: {value: {per_position_rates: [0.8, 0.5]}}
routing: {value: {token_imbalance: 1.2, expert_imbalance: 1.1}}
workload: {shape: chatbot}
---
kind: Deployment
name: sample
pools:
  - role: prefill
    nodes: 1
    replicas: 2
    labels: {tier: a}
    parallel: {tp: 2, pp: 2, pcp: 1, dcp: 1}
    engine: &engine
      max_model_len: 2K
      max_num_batched_tokens: 512
      max_num_seqs: 8
      block_size: 16
      gpu_memory_utilization: 0.9
      long_prefill_token_threshold: 256
      watermark: 0.01
      cache_dtype: fp8
      cudagraph_capture_sizes: [1, 2, 8]
      speculative_config: {method: ngram, num_speculative_tokens: 2}
  - role: decode
    nodes: 1
    replicas: 2
    parallel: {tp: 1, dp: 2, dp_local: 2, enable_expert_parallel: true}
    engine:
      <<: *engine
      eplb_config: {num_redundant_experts: 2}
      enable_eplb: true
offload: {tiers: [{tier: cpu_dram, bytes: 1e9}]}
pd_transfer: {connector: NixlConnector}
router: {shards: 2, layout: hub}
