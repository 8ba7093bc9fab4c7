instance_lifecycle:
  warm_start_initial_instances: true
  loading_delay: {mean: 5, stddev: 1}
