# 51 million long prompts in a working day, twelve times as many a second at noon as before dawn.
version: "2"
seed: 42
aggregate_rate: 1440
horizon: 86400000000
rate_curve:
  points:
    - {at: 0h, factor: 0.12}
    - {at: 5h, factor: 0.08}
    - {at: 7h, factor: 0.2}
    - {at: 9h, factor: 0.6}
    - {at: 11h, factor: 1}
    - {at: 12h, factor: 1}
    - {at: 14h, factor: 0.8}
    - {at: 17h, factor: 0.5}
    - {at: 20h, factor: 0.25}
    - {at: 24h, factor: 0.12}
  repeat: true
goodput_slo_targets:
  default: {ttft_ms: 3000, itl_ms: 100}
clients:
  - id: retrieval
    rate_fraction: 1
    prefix_group: instructions
    prefix_length: 1024
    arrival: {process: poisson}
    input_distribution: {type: gaussian, params: {mean: 5000, std_dev: 1200, min: 1000, max: 16000}}
    output_distribution: {type: gaussian, params: {mean: 300, std_dev: 80, min: 50, max: 1000}}
