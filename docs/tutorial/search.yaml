# Two chips and two layouts, each with the fewest instances that meet the target.
kind: Search
format_version: 1
slo: [ttft_p95<1s]
size: true
run:
  scenario: fleet.yaml
  trace: trace.csv
  trace-copies: 2
space:
  chip:
    h100: {cluster.hardware: h100, cluster.gpu_hour_usd: 2.5}
    h200: {cluster.hardware: h200, cluster.gpu_hour_usd: 3.2}
  pools.0.parallel.tp: [2, 4]
