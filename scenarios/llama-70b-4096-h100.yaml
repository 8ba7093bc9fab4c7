# The benchmark fleet: 4,096 H100s serving Llama 3.1 70B as 1,024 instances behind one router.
kind: Scenario
name: llama-70b-4096-h100
model: llama-3.1-70b-instruct
cluster:
  hardware: h100
  fabric: ib-400g
  nodes: 512
  gpus_per_node: 8
  gpus_per_rack: 64
  gpu_hour_usd: 2.5 # An example, not a quote: put your own price here.
workload:
  spec: workloads/chat.yaml
---
kind: Deployment
name: llama-70b-4096-h100
pools:
  - role: colocated
    nodes: 512
    replicas: 1024
    parallel: {tp: 4, pp: 1, dp: 1}
    engine:
      block_size: 16
      max_num_batched_tokens: 2048
      max_num_seqs: 256
      max_model_len: 16384
      gpu_memory_utilization: 0.9
router:
  endpoint_picker_config: routers/load-and-prefix.yaml
