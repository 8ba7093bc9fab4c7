kv_offload:
  cpu_bytes_to_use: 50000000
  blocks_per_chunk: 2
  offload_prompt_only: false
  secondary_tiers: [{type: fs, root_dir: /kv, direct_io: true, n_read_threads: 4, device_class: s3}]
