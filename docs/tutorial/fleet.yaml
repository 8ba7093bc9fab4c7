# Llama 3.1 70B on H100s, four to an instance. The price is an example, not a quote.
kind: Scenario
name: assistant
model: llama-3.1-70b-instruct
cluster:
  hardware: h100
  fabric: ib-400g
  nodes: 1
  gpus_per_node: 8
  gpus_per_rack: 16
  gpu_hour_usd: 2.5
---
kind: Deployment
name: assistant
pools:
  - role: colocated
    nodes: 1
    parallel: {tp: 4}
    engine: {max_model_len: 16384}
