kind: Sweep
format_version: 1
run: {scenario: ../fleet.yaml, report: page.html}
grid: {seed: [1]}
