kind: Scenario
name: small
model: llama-3.1-8b-instruct
cluster: {hardware: h100, fabric: ib-400g, nodes: 4, gpus: 2, gpus_per_rack: 4, gpu_hour_usd: 2}
workload: {spec: ../classes.yaml}
---
kind: Deployment
name: small
pools:
  - role: colocated
    nodes: 4
    replicas: 2
    parallel: {tp: 1}
    engine: {max_num_seqs: 8, max_model_len: 8192}
