# The `chatbot` preset's lengths, with Poisson arrivals at 20 a second.
version: "2"
seed: 42
aggregate_rate: 20
num_requests: 2400
clients:
  - id: chat
    rate_fraction: 1
    arrival: {process: poisson}
    input_distribution: {type: gaussian, params: {mean: 256, std_dev: 100, min: 2, max: 800}}
    output_distribution: {type: gaussian, params: {mean: 256, std_dev: 100, min: 1, max: 1024}}
