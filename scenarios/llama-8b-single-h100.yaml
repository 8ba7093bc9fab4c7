# One H100 serving Llama 3.1 8B with vLLM's defaults. Traffic comes from the command line.
kind: Scenario
name: llama-8b-single-h100
model: llama-3.1-8b-instruct
cluster:
  hardware: h100
  nodes: 1
  gpus_per_node: 1
---
kind: Deployment
name: llama-8b-single-h100
pools:
  - role: colocated
    nodes: 1
    parallel: {tp: 1, pp: 1, dp: 1}
