kind: Sweep
format_version: 1
run: {scenario: ../fleet.yaml, workload-spec: absent.yaml}
grid: {seed: [1]}
