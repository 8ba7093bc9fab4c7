# Llama 3.1 70B with prefill and decode apart. Each pool has room for eight instances, so
# --prefill-instances and --decode-instances can try other splits. Only the GPUs in use are costed.
kind: Scenario
name: llama-70b-pd-h100
model: llama-3.1-70b-instruct
cluster:
  hardware: h100
  fabric: ib-400g
  nodes: 8
  gpus_per_node: 8
  gpus_per_rack: 16
  gpu_hour_usd: 2.5 # An example, not a quote: put your own price here.
---
kind: Deployment
name: llama-70b-pd-h100
pools:
  - role: prefill
    nodes: 4
    replicas: 3
    parallel: {tp: 4}
    engine: {max_model_len: 16384}
  - role: decode
    nodes: 4
    replicas: 3
    parallel: {tp: 4}
    engine: {max_model_len: 16384, max_num_seqs: 256}
pd_transfer:
  connector: NixlConnector
