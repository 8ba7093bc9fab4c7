kind: CoefficientSet
name: cost-model-fabric
coefficients:
  - fabric_bandwidth_efficiency:
      value: 0.75
      units: dimensionless
      method: assumed
      fitted: false
      scope: {fabric: [ethernet-100gbe, ib-200g, ib-400g, ib-800g, roce-200g, roce-400g]}
      rationale: >-
        No sweep crosses nodes. This is the share of NVLink's rate that a two-GPU all-reduce reaches
        in NVIDIA AIConfigurator's sweeps.
