version: "2"
aggregate_rate: 40
phases:
  - {name: warmup, num_requests: 4, concurrency: 2}
  - {name: measured, num_requests: 6}
clients:
  - phase: warmup
    rate_fraction: 1
    arrival: {process: constant}
    input_distribution: &few {type: constant, params: {value: 3}}
    output_distribution: *few
  - phase: measured
    rate_fraction: 1
    arrival: {process: poisson}
    multimodal:
      text_distribution: {type: constant, params: {value: 20}}
      image_distribution: {type: constant, params: {value: 64}}
      image_count_distribution: {type: constant, params: {value: 2}}
    output_distribution: *few
