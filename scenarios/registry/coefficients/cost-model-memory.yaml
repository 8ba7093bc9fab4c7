# Memory that is neither weights nor KV cache. Operator sweeps cannot give these, so each is assumed.
# The KV capacities behind the sizes are those that vLLM reported in the BLIS authors' H100 runs.
kind: CoefficientSet
name: cost-model-memory
coefficients:
  - activation_buffer_count_dense_1rank:
      value: 13.5
      units: dimensionless
      method: assumed
      fitted: false
      scope: &hopper {hardware: [h100, h200]}
      rationale: &buffers >-
        3 + 10.5 / tp: three hidden-width tensors, and a gated MLP 3.5 times as wide with its gate,
        up and product live at once.
  - activation_buffer_count_dense_2rank:
      value: 8.25
      units: dimensionless
      method: assumed
      fitted: false
      scope: *hopper
      rationale: *buffers
  - activation_buffer_count_dense_4rank:
      value: 5.625
      units: dimensionless
      method: assumed
      fitted: false
      scope: *hopper
      rationale: *buffers
  - activation_buffer_count_dense_8rank:
      value: 4.3125
      units: dimensionless
      method: assumed
      fitted: false
      scope: *hopper
      rationale: *buffers
  - activation_scratch_floor_bytes:
      value: 536870912
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *hopper
      rationale: >-
        At 2,048 batched tokens, three of four dense models left 1.17 to 1.28 GiB a GPU outside
        weights and cache. Of that, 0.5 GiB is booked here and 0.75 GiB to the graphs.
  - cudagraph_capture_bytes_full_and_piecewise:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *hopper
      rationale: The rest of the memory described under activation_scratch_floor_bytes.
  - cudagraph_capture_bytes_full:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *hopper
      rationale: &pool Graphs share one memory pool, so every mode is given the size of the default.
  - cudagraph_capture_bytes_full_decode_only:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *hopper
      rationale: *pool
  - cudagraph_capture_bytes_piecewise:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *hopper
      rationale: *pool
  - cudagraph_capture_bytes_none:
      value: 0
      units: bytes_per_rank
      method: not_charged
      fitted: false
      scope: *hopper
      rationale: No graph is captured.
  - engine_workspace_bytes:
      value: 536870912
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *hopper
      rationale: An estimate of the CUDA context, which lies outside the share that vLLM claims.
