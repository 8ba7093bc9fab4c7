version: "2"
seed: 7
aggregate_rate: 60
num_requests: 40
goodput_slo_targets:
  critical: {ttft_ms: 40}
clients:
  - id: chat
    tenant_id: shop
    slo_class: critical
    rate_fraction: 2
    prefix_group: system
    prefix_length: 128
    arrival: {process: poisson}
    input_distribution: {type: gaussian, params: {mean: 300, std_dev: 100, min: 16, max: 900}}
    output_distribution: {type: gaussian, params: {mean: 20, std_dev: 6, min: 2, max: 60}}
  - id: bulk
    tenant_id: lab
    slo_class: batch
    rate_fraction: 1
    arrival: {process: gamma, cv: 2}
    input_distribution: {type: exponential, params: {mean: 900, max: 4000}}
    output_distribution: {type: constant, params: {value: 30}}
