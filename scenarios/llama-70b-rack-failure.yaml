# 512 H100s in eight racks, busy with conversations. One rack is out for a minute.
kind: Scenario
name: llama-70b-rack-failure
model: llama-3.1-70b-instruct
cluster:
  hardware: h100
  fabric: ib-400g
  nodes: 64
  gpus_per_node: 8
  gpus_per_rack: 64
  gpu_hour_usd: 2.5 # An example, not a quote: put your own price here.
workload:
  spec: workloads/peak-conversations.yaml
faults: faults/rack-at-peak.yaml
---
kind: Deployment
name: llama-70b-rack-failure
pools:
  - role: colocated
    nodes: 64
    replicas: 128
    parallel: {tp: 4}
    engine: {max_num_batched_tokens: 2048, max_num_seqs: 256, max_model_len: 16384}
router:
  endpoint_picker_config: routers/prefix-first.yaml
