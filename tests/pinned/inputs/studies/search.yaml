kind: Search
format_version: 1
slo: [ttft_p50<80ms]
run: {scenario: ../fleet.yaml, workload-spec: ../classes.yaml, router-config: llm-d-default, rate-scale: 0.5}
space:
  chip:
    h100: {cluster.hardware: h100}
    h200: {cluster.hardware: h200, cluster.gpu_hour_usd: 3}
  num-instances: [1, 2]
