version: 2
faults:
  - {at: 200ms, instance: 0, duration: 1s}
  - {at: 100ms, instance: 1, duration: 300ms, slowdown: 2}
detection_delay: 100ms
loading_delay: 1s
retries: {limit: 2, backoff: 50ms, max_backoff: 1s}
