kind: Sweep
format_version: 99
run: {scenario: ../fleet.yaml}
grid: {seed: [1]}
