# A day of retrieval traffic on Llama 3.1 70B. KEDA scales it between a tenth of its 4,096 H100s and all of them.
kind: Scenario
name: llama-70b-diurnal-day
model: llama-3.1-70b-instruct
cluster:
  hardware: h100
  fabric: ib-400g
  nodes: 512
  gpus_per_node: 8
  gpus_per_rack: 64
  gpu_hour_usd: 2.5 # An example, not a quote: put your own price here.
workload:
  spec: workloads/diurnal-day.yaml
autoscaling:
  policy_config: autoscaling/h100-nodes.yaml
  scaled_objects: [autoscaling/running-requests.yaml]
---
kind: Deployment
name: llama-70b-diurnal-day
pools:
  - role: colocated
    nodes: 512
    replicas: 144
    parallel: {tp: 4}
    engine: {max_num_batched_tokens: 2048, max_num_seqs: 256, max_model_len: 32768}
router:
  endpoint_picker_config: routers/load-and-prefix.yaml
