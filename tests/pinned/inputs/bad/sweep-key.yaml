kind: Sweep
format_version: 1
run: {scenario: ../fleet.yaml}
grid: {pools.0.engine.max_seqs: [1, 2]}
