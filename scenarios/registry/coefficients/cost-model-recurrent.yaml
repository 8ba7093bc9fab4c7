kind: CoefficientSet
name: cost-model-recurrent
coefficients:
  - recurrent_decode_floor: {value: 5, units: us_per_transfer, method: assumed, fitted: false, rationale: No sweep times recurrent layers. They are taken to move their state as decode attention reads its cache, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - recurrent_decode_efficiency: {value: 0.65, units: dimensionless, method: assumed, fitted: false, rationale: No sweep times recurrent layers. They are taken to move their state as decode attention reads its cache, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - recurrent_prefill_floor: {value: 30, units: us_per_transfer, method: assumed, fitted: false, rationale: No sweep times recurrent layers. They are taken to move their state as decode attention reads its cache, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
