# How latency grows with load on eight instances of Llama 3.1 70B, under two batch limits.
kind: Sweep
format_version: 1
run:
  scenario: llama-70b-4096-h100
  num-instances: 8
  workload: chatbot
  horizon: 2m
grid:
  pools.0.engine.max_num_seqs: [64, 256]
  rate: [20, 40, 60, 80, 100, 120]
  seed: [1, 2, 3]
