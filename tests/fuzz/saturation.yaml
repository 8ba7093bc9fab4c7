composite: {sensitivity: 1}
threshold: {threshold_ms: 5000}
backlog_drift: {window_size_sec: 60, slope_k: 3}
peak_rate: {threshold: 0.5, min_observations: 20, warmup_us: 0, consecutive_k: 3, overload_multiple: 3}
