# Written by scripts/fit_coefficients.py; rerun it instead of editing this file.
# Fitted to operator timings from NVIDIA AIConfigurator (ai-dynamo/aiconfigurator at 095f58a51c),
# copyright NVIDIA Corporation and affiliates, Apache-2.0: vLLM 0.24.0 kernels and NCCL 2.29.2.
kind: CoefficientSet
name: cost-model-attention
coefficients:
  - attention_decode_floor: {value: 12, units: us_per_transfer, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - attention_prefill_floor: {value: 15, units: us_per_transfer, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - attention_prefill_efficiency_bf16: {value: 0.6, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - attention_prefill_extra_keys_bf16: {value: 600, units: tokens, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - attention_prefill_efficiency_mla: {value: 0.6, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - attention_prefill_extra_keys_mla: {value: 600, units: tokens, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - attention_decode_efficiency_mla: {value: 0.6, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - attention_decode_floor: {value: 12.3, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_decode_rate: {value: 2930000, units: bytes_per_us, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_decode_rate_fp8_cache: {value: 2320000, units: bytes_per_us, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_prefill_floor: {value: 14.9, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_prefill_efficiency_bf16: {value: 0.655, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_prefill_extra_keys_bf16: {value: 643, units: tokens, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_prefill_efficiency_fp8: {value: 0.621, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_prefill_extra_keys_fp8: {value: 1000, units: tokens, method: measured, fitted: true, scope: {hardware: [h100]}}
  - attention_decode_floor: {value: 13, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h200]}}
  - attention_decode_rate: {value: 4010000, units: bytes_per_us, method: measured, fitted: true, scope: {hardware: [h200]}}
  - attention_decode_rate_fp8_cache: {value: 2580000, units: bytes_per_us, method: measured, fitted: true, scope: {hardware: [h200]}}
  - attention_prefill_floor: {value: 14.8, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h200]}}
  - attention_prefill_efficiency_bf16: {value: 0.647, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h200]}}
  - attention_prefill_extra_keys_bf16: {value: 594, units: tokens, method: measured, fitted: true, scope: {hardware: [h200]}}
  - attention_prefill_efficiency_fp8: {value: 0.612, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h200]}}
  - attention_prefill_extra_keys_fp8: {value: 942, units: tokens, method: measured, fitted: true, scope: {hardware: [h200]}}
