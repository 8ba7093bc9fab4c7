version: 1
faults:
  - {at: 120s, rack: 0, duration: 60s}
loading_delay: 30s
