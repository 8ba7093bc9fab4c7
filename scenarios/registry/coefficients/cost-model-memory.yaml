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
      scope: &all
        hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]
      rationale: &buffers >-
        3 + 10.5 / tp: three hidden-width tensors, and a gated MLP 3.5 times as wide with its gate,
        up and product live at once.
  - activation_buffer_count_dense_2rank:
      value: 8.25
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: *buffers
  - activation_buffer_count_dense_4rank:
      value: 5.625
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: *buffers
  - activation_buffer_count_dense_8rank:
      value: 4.3125
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: *buffers
  - activation_buffer_count_moe_1rank:
      value: 19.0
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: &experts >-
        11 + 8 / tp: three hidden-width tensors, the outputs of eight picks, and their inner
        activations, which the ranks divide.
  - activation_buffer_count_moe_2rank:
      value: 15.0
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: *experts
  - activation_buffer_count_moe_4rank:
      value: 13.0
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: *experts
  - activation_buffer_count_moe_8rank:
      value: 12
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: *experts
  - activation_scratch_floor_bytes:
      value: 536870912
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *all
      rationale: >-
        At 2,048 batched tokens, three of four dense models left 1.17 to 1.28 GiB a GPU outside
        weights and cache. Of that, 0.5 GiB is booked here and 0.75 GiB to the graphs.
  - cudagraph_capture_bytes_full_and_piecewise:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *all
      rationale: The rest of the memory described under activation_scratch_floor_bytes.
  - cudagraph_capture_bytes_full:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *all
      rationale: &pool Graphs share one memory pool, so every mode is given the size of the default.
  - cudagraph_capture_bytes_full_decode_only:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *all
      rationale: *pool
  - cudagraph_capture_bytes_piecewise:
      value: 805306368
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *all
      rationale: *pool
  - cudagraph_capture_bytes_none:
      value: 0
      units: bytes_per_rank
      method: not_charged
      fitted: false
      scope: *all
      rationale: No graph is captured.
  - engine_workspace_bytes:
      value: 536870912
      units: bytes_per_rank
      method: assumed
      fitted: false
      scope: *all
      rationale: An estimate of the CUDA context, which lies outside the share that vLLM claims.
  - index_cache_bytes_per_value:
      value: 1.03125
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: vLLM keeps an indexer's keys in FP8, with a 32-bit scale for each 128 values.
  - encoder_bytes_per_weight:
      value: 7.8
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: >-
        An encoder's weights, and its activations on the largest input that vLLM profiles. The one
        multimodal model whose capacity is known, with 0.8 billion encoder weights, had 5 to 7 GiB
        less cache than its decoder leaves.
