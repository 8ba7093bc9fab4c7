kind: Sweep
format_version: 1
run: {scenario: ../fleet.yaml, workload-spec: ../classes.yaml, num-requests: 12}
grid:
  pools.0.engine.max_num_seqs: [2, 8]
  rate-scale: [1, 3]
