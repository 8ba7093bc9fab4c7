kind: Search
format_version: 1
slo: [ttft_p90 80]
run: {scenario: ../fleet.yaml, workload-spec: ../classes.yaml, router-config: ../flow-control.yaml, rate-scale: 0.2, num-requests: 20}
space:
  chip:
    h100: {cluster.hardware: h100}
    h200: {cluster.hardware: h200, cluster.gpu_hour_usd: 3}
  num-instances: [1, 2]
