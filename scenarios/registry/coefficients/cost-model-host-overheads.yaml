# Written by `fleetwarp fit`: fit again, do not edit. docs/internals/fit.md gives the method, and
# docs/accuracy.md credits the measurements behind the built-in values.
kind: CoefficientSet
name: cost-model-host-overheads
coefficients:
  - dp_padding_eager: {value: 0, units: dimensionless, method: not_charged, fitted: false, rationale: "vLLM pads ranks' batches only to replay a graph", scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - host_admission_per_request: {value: 9920, units: us_per_request, method: assumed, fitted: false, rationale: "HTTP, and the hand-over to the engine", scope: {hardware: [a100-80, gb200-nvl72, gb300]}}
  - host_admission_per_request: {value: 9920, units: us_per_request, method: measured, fitted: true, scope: {hardware: [a100-sxm, b300, l40s, rtx-4090, rtx-pro-6000]}}
  - host_admission_per_request: {value: 9950, units: us_per_request, method: measured, fitted: true, scope: {hardware: [b200]}}
  - host_admission_per_request: {value: 9880, units: us_per_request, method: measured, fitted: true, scope: {hardware: [h100]}}
  - host_admission_per_request: {value: 9960, units: us_per_request, method: measured, fitted: true, scope: {hardware: [h200]}}
  - host_admission_per_token: {value: 2.75, units: us_per_token, method: assumed, fitted: false, rationale: "A fast tokenizer on one core", scope: {hardware: [a100-80, gb200-nvl72, gb300]}}
  - host_admission_per_token: {value: 2.75, units: us_per_token, method: measured, fitted: true, scope: {hardware: [a100-sxm, b200, b300, h100, l40s, rtx-4090, rtx-pro-6000]}}
  - host_admission_per_token: {value: 2.76, units: us_per_token, method: measured, fitted: true, scope: {hardware: [h200]}}
  - host_launch_eager_per_kernel: {value: 59.6, units: us_per_transfer, method: assumed, fitted: false, rationale: "A launch from Python", scope: {hardware: [a100-80]}}
  - host_launch_eager_per_kernel: {value: 59.6, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [a100-sxm, l40s, rtx-4090]}}
  - host_launch_eager_per_kernel: {value: 75.5, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [b200]}}
  - host_launch_eager_per_kernel: {value: 75, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [b300]}}
  - host_launch_eager_per_kernel: {value: 75.2, units: us_per_transfer, method: assumed, fitted: false, rationale: "A launch from Python", scope: {hardware: [gb200-nvl72, gb300]}}
  - host_launch_eager_per_kernel: {value: 52.5, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h100]}}
  - host_launch_eager_per_kernel: {value: 52.6, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h200]}}
  - host_launch_eager_per_kernel: {value: 59.8, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [rtx-pro-6000]}}
  - host_launch_overlap: {value: 1, units: dimensionless, method: assumed, fitted: false, rationale: "Launches are asynchronous", scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - host_launch_per_kernel: {value: 0.871, units: us_per_transfer, method: assumed, fitted: false, rationale: "The gap between two kernels of a graph", scope: {hardware: [a100-80, gb200-nvl72, gb300]}}
  - host_launch_per_kernel: {value: 0.871, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [a100-sxm, b300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - host_launch_per_kernel: {value: 0.87, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [b200]}}
  - host_replay_graph_per_step: {value: 80, units: us_per_step, method: assumed, fitted: false, rationale: "A replay and an eager attention call", scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - host_step_fixed: {value: 1000, units: us_per_step, method: assumed, fitted: false, rationale: "Scheduling a step and preparing its inputs", scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - host_step_per_request: {value: 10, units: us_per_request, method: assumed, fitted: false, rationale: "Booking a request's token", scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - host_launch_eager_per_kernel: {value: 53.7, units: us_per_transfer, method: assumed, fitted: false, rationale: "A launch from Python", scope: {hardware: [a100-80], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 73.7, units: us_per_transfer, method: assumed, fitted: false, rationale: "A launch from Python", scope: {hardware: [a100-80], engine_version: ["0.14..0.18"]}}
  - host_launch_eager_per_kernel: {value: 53.7, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [a100-sxm, l40s, rtx-4090], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 73.7, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [a100-sxm, l40s, rtx-4090], engine_version: ["0.14..0.18"]}}
  - host_launch_eager_per_kernel: {value: 68, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [b200], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 93.4, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [b200], engine_version: ["0.14..0.18"]}}
  - host_launch_eager_per_kernel: {value: 67.6, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [b300], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 92.9, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [b300], engine_version: ["0.14..0.18"]}}
  - host_launch_eager_per_kernel: {value: 67.8, units: us_per_transfer, method: assumed, fitted: false, rationale: "A launch from Python", scope: {hardware: [gb200-nvl72, gb300], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 93.1, units: us_per_transfer, method: assumed, fitted: false, rationale: "A launch from Python", scope: {hardware: [gb200-nvl72, gb300], engine_version: ["0.14..0.18"]}}
  - host_launch_eager_per_kernel: {value: 47.3, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h100], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 64.9, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h100], engine_version: ["0.14..0.18"]}}
  - host_launch_eager_per_kernel: {value: 47.4, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h200], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 65, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h200], engine_version: ["0.14..0.18"]}}
  - host_launch_eager_per_kernel: {value: 53.9, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [rtx-pro-6000], engine_version: ["..0.14"]}}
  - host_launch_eager_per_kernel: {value: 74, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [rtx-pro-6000], engine_version: ["0.14..0.18"]}}
