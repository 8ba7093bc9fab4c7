# BLIS scenarios list this set. Nothing that fleetwarp prices reads from it.
kind: CoefficientSet
name: cost-model-recurrent
coefficients: []
