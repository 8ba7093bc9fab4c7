# Host time. Operator sweeps cannot give these, so each is assumed. The serving figures in the
# rationales are the BLIS authors' measurements of vLLM on H100s.
kind: CoefficientSet
name: cost-model-host-overheads
coefficients:
  - host_launch_per_kernel:
      value: 1.4
      units: us_per_transfer
      method: assumed
      fitted: false
      scope: &all
        hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]
      rationale: >-
        Operator sweeps miss the gaps between kernels, small kernels' start-up and the sampler. This
        is what a launch must add to match the lightest load measured for Llama 3.1 70B at tp 4:
        16.8 ms a token at 2.5 requests a second.
  - host_replay_graph_per_step:
      value: 80
      units: us_per_step
      method: assumed
      fitted: false
      scope: *all
      rationale: >-
        One graph replay and the eager attention call after it, taken as four eager launches.
  - host_launch_eager_per_kernel:
      value: 21
      units: us_per_transfer
      method: assumed
      fitted: false
      scope: *all
      rationale: >-
        An eager all-reduce of 1,024 elements takes 21 to 24 us in NVIDIA AIConfigurator's sweeps,
        against about 5 us in a graph, so the launch bounds it. Other launches are taken as equal.
  - host_launch_overlap:
      value: 1
      units: dimensionless
      method: assumed
      fitted: false
      scope: *all
      rationale: Launches are asynchronous, so a step lasts as long as the slower of host and GPU.
  - host_step_per_request:
      value: 10
      units: us_per_request
      method: assumed
      fitted: false
      scope: *all
      rationale: An estimate of the Python that schedules a request and books its token.
  - host_admission_per_request:
      value: 8600
      units: us_per_request
      method: assumed
      fitted: false
      scope: *all
      rationale: >-
        Under async scheduling a cached prompt waits about 2.5 steps for its first token. Over 33
        such runs, the median of mean TTFT less 2.5 mean TPOTs is 9.7 ms. This is that figure less
        the tokenising of their median prompt, 547 tokens.
  - host_admission_per_token:
      value: 2
      units: us_per_token
      method: assumed
      fitted: false
      scope: *all
      rationale: An estimate for a Hugging Face fast tokenizer on one core.
  - host_output_token:
      value: 0
      units: us_per_token
      method: not_charged
      fitted: false
      scope: *all
      rationale: The API server detokenises in its own process while the next step runs.
  - host_completion:
      value: 0
      units: us_per_request
      method: not_charged
      fitted: false
      scope: *all
      rationale: The last token closes the stream, and the admission cost was derived at the client.
  - dp_padding_eager:
      value: 0
      units: dimensionless
      method: not_charged
      fitted: false
      scope: *all
      rationale: vLLM pads the batches of data-parallel ranks only to replay a graph.
