# 52 million long prompts in a day, five times as many a second at noon as at midnight.
version: "2"
seed: 42
aggregate_rate: 600
horizon: 86400000000
rate_curve:
  daily: {peak_hour: 12, peak_to_trough_ratio: 5}
goodput_slo_targets:
  default: {ttft_ms: 3000, itl_ms: 100}
clients:
  - id: retrieval
    rate_fraction: 1
    prefix_group: instructions
    prefix_length: 1024
    arrival: {process: poisson}
    input_distribution: {type: gaussian, params: {mean: 7000, std_dev: 1500, min: 1000, max: 16000}}
    output_distribution: {type: gaussian, params: {mean: 400, std_dev: 100, min: 50, max: 1000}}
