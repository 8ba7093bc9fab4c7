# Written by scripts/fit_coefficients.py; rerun it instead of editing this file.
# Fitted to operator timings from NVIDIA AIConfigurator (ai-dynamo/aiconfigurator at 095f58a51c),
# copyright NVIDIA Corporation and affiliates, Apache-2.0: vLLM 0.24.0 kernels and NCCL 2.29.2.
kind: CoefficientSet
name: cost-model-primitives
coefficients:
  - gemm_eps_max_bf16: {value: 0.8, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_m_half_bf16: {value: 8, units: tokens, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_overlap_bf16: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_fixed_bf16: {value: 6, units: us_per_transfer, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_eps_max_fp8: {value: 0.6, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_m_half_fp8: {value: 8, units: tokens, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_overlap_fp8: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_fixed_fp8: {value: 6, units: us_per_transfer, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_eps_max_nvfp4: {value: 0.55, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_m_half_nvfp4: {value: 8, units: tokens, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_overlap_nvfp4: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_fixed_nvfp4: {value: 6, units: us_per_transfer, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - hbm_derate: {value: 0.8, units: dimensionless, method: assumed, fitted: false, rationale: A round starting value near the fits for Hopper, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_eps_max_bf16: {value: 0.5, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_tile_rows_bf16: {value: 32, units: tokens, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_overlap_bf16: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_fixed_bf16: {value: 20, units: us_per_transfer, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_eps_max_fp8: {value: 0.5, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_tile_rows_fp8: {value: 32, units: tokens, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_overlap_fp8: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_fixed_fp8: {value: 20, units: us_per_transfer, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_eps_max_nvfp4: {value: 0.5, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_tile_rows_nvfp4: {value: 32, units: tokens, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_overlap_nvfp4: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_fixed_nvfp4: {value: 20, units: us_per_transfer, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_eps_max_int4: {value: 0.5, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_tile_rows_int4: {value: 32, units: tokens, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_overlap_int4: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_fixed_int4: {value: 20, units: us_per_transfer, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_eps_max_mxfp4: {value: 0.5, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_tile_rows_mxfp4: {value: 32, units: tokens, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_overlap_mxfp4: {value: 0.7, units: dimensionless, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - moe_fixed_mxfp4: {value: 20, units: us_per_transfer, method: assumed, fitted: false, rationale: A starting value for a grouped GEMM with its routing kernels, scope: {hardware: [a100-80, a100-sxm, b200, b300, gb200-nvl72, gb300, h100, h200, l40s, rtx-4090, rtx-pro-6000]}}
  - gemm_eps_max_bf16: {value: 0.825, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_m_half_bf16: {value: 1, units: tokens, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_overlap_bf16: {value: 0.799, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_fixed_bf16: {value: 3.98, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h100]}}
  - hbm_derate: {value: 0.878, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_eps_max_fp8: {value: 0.532, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_m_half_fp8: {value: 7.61, units: tokens, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_overlap_fp8: {value: 0.517, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_fixed_fp8: {value: 8.26, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h100]}}
  - gemm_eps_max_bf16: {value: 0.815, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h200]}}
  - gemm_m_half_bf16: {value: 1, units: tokens, method: measured, fitted: true, scope: {hardware: [h200]}}
  - gemm_overlap_bf16: {value: 0.821, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h200]}}
  - gemm_fixed_bf16: {value: 4.1, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h200]}}
  - hbm_derate: {value: 0.843, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h200]}}
  - gemm_eps_max_fp8: {value: 0.577, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h200]}}
  - gemm_m_half_fp8: {value: 13.1, units: tokens, method: measured, fitted: true, scope: {hardware: [h200]}}
  - gemm_overlap_fp8: {value: 0.468, units: dimensionless, method: measured, fitted: true, scope: {hardware: [h200]}}
  - gemm_fixed_fp8: {value: 8.74, units: us_per_transfer, method: measured, fitted: true, scope: {hardware: [h200]}}
