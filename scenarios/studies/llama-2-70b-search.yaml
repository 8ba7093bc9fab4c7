# The cheapest way to serve Llama 2 70B at 20 requests a second, among 480 configurations.
# The prices are examples, not quotes: put your own here.
kind: Search
format_version: 1
slo: [ttft_mean<300ms]
run:
  scenario: llama-70b-4096-h100
  name: llama-2-70b
  model: llama-2-70b-hf
  pools.0.engine.max_model_len: 4096
  workload-spec: ../workloads/chatbot-20-a-second.yaml
  horizon: 120s
space:
  chip:
    a100: {cluster.hardware: a100-sxm, cluster.gpu_hour_usd: 1.5}
    h100: {cluster.hardware: h100, cluster.gpu_hour_usd: 2.5}
    h200: {cluster.hardware: h200, cluster.gpu_hour_usd: 3.2}
    b200: {cluster.hardware: b200, cluster.gpu_hour_usd: 5.5}
  pools.0.parallel.tp: [2, 4, 8]
  num-instances: [1, 2, 3, 4]
  pools.0.engine.max_num_seqs: [32, 64, 128, 256, 512]
  pools.0.engine.max_num_batched_tokens: [2048, 8192]
