kind: Sweep
format_version: 1
run: {scenario: ../fleet.yaml}
grid: {ratee: [1, 2]}
