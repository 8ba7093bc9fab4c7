# The disaggregated benchmark fleet: 4,096 H200s serving DeepSeek-V3 with wide expert parallelism.
# Routers see each data-parallel rank as an instance, and each of them has a cell of 256 GPUs.
kind: Scenario
name: deepseek-v3-4096-h200-pd
model: deepseek-v3
cluster:
  hardware: h200
  fabric: ib-400g
  nodes: 512
  gpus_per_node: 8
  gpus_per_rack: 64
  gpu_hour_usd: 3.5 # An example, not a quote: put your own price here.
workload:
  spec: workloads/long-chat.yaml
---
kind: Deployment
name: deepseek-v3-4096-h200-pd
pools:
  - role: prefill
    nodes: 320
    replicas: 320
    parallel: {tp: 1, dp: 8, enable_expert_parallel: true, data_parallel_load_balancing: external}
    engine:
      block_size: 64
      max_model_len: 16384
      max_num_batched_tokens: 4096
      all2all_backend: deepep_high_throughput
      cudagraph_mode: NONE
  - role: decode
    nodes: 192
    replicas: 96
    parallel: {tp: 1, dp: 16, enable_expert_parallel: true, data_parallel_load_balancing: external}
    engine:
      block_size: 64
      max_model_len: 16384
      max_num_batched_tokens: 256
      max_num_seqs: 128
      all2all_backend: deepep_low_latency
pd_transfer:
  connector: NixlConnector
router:
  shards: 16
