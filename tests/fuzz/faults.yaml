version: 1
detection_delay: 20ms
loading_delay: 50ms
retries: {limit: 3, backoff: 10ms, max_backoff: 1s}
faults:
  - {at: 30ms, duration: 100ms, instance: [0, 1]}
  - {at: 10ms, duration: 1s, node: any, slowdown: 2.5}
  - {mtbf: 1s, duration: 10ms, router_shard: all}
