version: "2"
replay:
  scenario: inferencex-agentx-mvp
  concurrency: 2
  benchmark_duration_s: 2
  grace_period_s: 1
  max_context_length: 4000
  random_seed: 7
  trajectory_start: {min_ratio: 0.1, max_ratio: 0.9}
  system_idle_gap_cap_s: 1
