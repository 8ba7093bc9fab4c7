trace_version: 3
time_unit: microseconds
mode: generated
warm_up_requests: 0
workload_seed: 42
goodput_slo_targets:
  critical:
    ttft_ms: 100.0
    itl_ms: 20.0
    e2e_ms: 900.0
# fleetwarp: {"version":1,"horizon_us":3000000,"clients":[[["chat","","critical","","","system",""],100000,false],[["bursts","","batch","","","",""],null,false],[["crowd-0","","standard","","","",""],null,false],[["crowd-1","","standard","","","",""],null,false],[["crowd-2","","standard","","","",""],null,false]]}
