# Llama 3.1 70B on two kinds of chip, each with its own layout and price, behind one router.
# The prices are examples, not quotes. Each pool has room for twice its instances.
kind: Scenario
name: llama-70b-mixed
model: llama-3.1-70b-instruct
cluster:
  hardware: h100
  fabric: ib-400g
  nodes: 6
  gpus_per_node: 8
  gpus_per_rack: 16
  gpu_hour_usd: 2.5
workload:
  spec: workloads/chatbot-20-a-second.yaml
---
kind: Deployment
name: llama-70b-mixed
pools:
  - name: h100
    role: colocated
    nodes: 4
    replicas: 4
    parallel: {tp: 4}
    engine: {max_model_len: 16384, max_num_seqs: 256}
  - name: h200
    role: colocated
    hardware: h200
    gpu_hour_usd: 3.5
    nodes: 2
    replicas: 4
    parallel: {tp: 2}
    engine: {max_model_len: 16384, max_num_seqs: 256}
