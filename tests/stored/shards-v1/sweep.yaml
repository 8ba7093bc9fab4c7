kind: Sweep
format_version: 1
run: {scenario: llama-8b-single-h100, num-requests: 2, output-tokens: 2}
grid:
  fleet:
    plain: {rate: 2}
    older: {engine_version: 0.19.1, pools.0.engine.quantization: fp8}
    disaggregated: {scenario: llama-70b-pd-h100, pools.1.engine.all2all_backend: deepep_low_latency}
