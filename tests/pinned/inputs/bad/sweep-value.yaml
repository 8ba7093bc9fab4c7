kind: Sweep
format_version: 1
run: {scenario: ../fleet.yaml}
grid: {rate: [1, fast]}
