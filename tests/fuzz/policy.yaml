scheduler: priority-fcfs
preemption: {policy: priority}
priority: {slo_priorities: {critical: 9, batch: -2}}
node_pools:
  - {name: main, gpu_type: h100, gpus_per_node: 8, gpu_memory_gib: 80, initial_nodes: 1, min_nodes: 1, max_nodes: 3,
     provisioning_delay: {mean: 0.2, stddev: 0.1}, cost_per_hour: 20}
instance_lifecycle: {loading_delay: {mean: 0.05, stddev: 0.01}, drain_policy: REDIRECT}
autoscaler:
  interval_us: 50000
  scale_up_stabilization_window_us: 10000
  scale_down_stabilization_window_us: 100000
  hpa_scrape_delay: {mean: 0.01}
  scale_to_zero_idle_us: 500000
  scale_from_zero_hold_us: 900000
  analyzer: {kind: threshold, signal: in_flight, target: 1, min_replicas: 1}
cluster_autoscaler: {pending_threshold_us: 10000, low_water_mark: 0.5, max_nodes_per_pool: 3}
