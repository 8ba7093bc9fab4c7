kind: Scenario
name: wide-ep
model: deepseek-v3
cluster: {hardware: h200, fabric: ib-400g, nodes: 2, gpus_per_node: 8}
workload: {spec: ../classes.yaml}
---
kind: Deployment
name: wide-ep
pools:
  - role: colocated
    nodes: 2
    parallel: {tp: 1, dp: 16, enable_expert_parallel: true}
    engine: {max_model_len: 8192, max_num_seqs: 64, all2all_backend: deepep_low_latency}
