version: "2"
seed: 42
aggregate_rate: 50
num_requests: 12
horizon: 3000000
rate_curve: {points: [{at: 0s, factor: 0.5}, {at: 1s 500ms, factor: 2}], repeat: true}
goodput_slo_targets: {critical: {ttft_ms: 100, itl_ms: 20, e2e_ms: 900}}
clients:
  - id: chat
    slo_class: critical
    slo_target_us: 100000
    rate_fraction: 3
    prefix_group: system
    prefix_length: 64
    timeout: 2000000
    arrival: {process: gamma, cv: 3}
    input_distribution: &short {type: gaussian, params: {mean: 60, std_dev: 10, min: 4, max: 99}}
    output_distribution: {type: exponential, params: {mean: 5, max: 20}}
    reasoning: {multi_turn: {max_rounds: 2, think_time_us: 1000, context_growth: accumulate}}
  - id: bursts
    slo_class: batch
    rate: 20
    rate_curve: {daily: {peak_hour: 14.5, peak_to_trough_ratio: 4, day: 24m}}
    arrival: {process: weibull, shape: 0.8, scale: 20000}
    lifecycle: {windows: [{start_us: 0, end_us: 500000}]}
    input_distribution: {type: pareto_lognormal, params: {alpha: 2, xm: 30, mu: 4, sigma: 0.5, mix_weight: 0.3}}
    output_distribution: {type: empirical, params: {2: 0.5, 9: 0.5}}
cohorts:
  - id: crowd
    population: 3
    slo_class: standard
    rate_fraction: 1
    arrival: {process: poisson}
    spike: {start_time_us: 1000, duration_us: 900000}
    drain: {start_time_us: 500000, ramp_duration_us: 100000}
    input_distribution: *short
    output_distribution: {type: lognormal, params: {mu: 1, sigma: 0.5}}
