kind: Sweep
format_version: 1
run: {scenario: ../fleet.yaml, trace: ../log.csv}
grid:
  fleet:
    queued: {router-config: ../flow-control.yaml}
    faulty: {faults: ../faults.yaml, cluster.hardware: h200}
    too-many: {num-instances: 99}
  seed: [1, 2]
