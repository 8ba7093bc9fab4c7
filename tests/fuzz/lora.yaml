lora:
  adapters: [{id: old, rank: 16}, {id: new, rank: 32}]
  adapter_capacity: 1
  load_base_latency_us: 2000
  load_bandwidth_bytes_us: 20000
  footprint_bytes_per_rank: 5000000
  step_overhead_tiers: {16: {k6: 0.03, k7: 1}, 32: {k6: 0.05, k7: 1}}
