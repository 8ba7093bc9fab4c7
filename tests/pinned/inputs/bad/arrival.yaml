version: "2"
seed: 3
aggregate_rate: 10
num_requests: 30
clients:
  - id: talk
    rate_fraction: 1
    arrival: {process: poison}
    input_distribution: {type: gaussian, params: {mean: 200, std_dev: 50, min: 16, max: 500}}
    output_distribution: {type: gaussian, params: {mean: 16, std_dev: 4, min: 2, max: 40}}
    reasoning:
      multi_turn: {max_rounds: 3, think_time_us: 200000, context_growth: accumulate}
