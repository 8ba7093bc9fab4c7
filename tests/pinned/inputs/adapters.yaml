version: "2"
aggregate_rate: 40
num_requests: 30
clients:
  - id: law
    adapter: law
    rate_fraction: 1
    arrival: &poisson {process: poisson}
    input_distribution: &in {type: constant, params: {value: 200}}
    output_distribution: &out {type: constant, params: {value: 10}}
  - {id: code, adapter: code, rate_fraction: 1, arrival: *poisson, input_distribution: *in, output_distribution: *out}
