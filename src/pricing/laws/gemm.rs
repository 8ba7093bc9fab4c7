//! A linear layer.

use fleetwarp_base::InputError;

use super::memory_rate;
use crate::catalog::{Chip, Dtype, WeightFormat};
use crate::{Coefficients, Cost, Quantity};

/// The kernel that multiplies weights of one format on one chip.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arithmetic {
    /// What may end its coefficients' names. The first that a registry has is used.
    pub suffixes: &'static [&'static str],
    /// FLOPs a microsecond.
    pub peak: f64,
}

impl Arithmetic {
    /// A chip without arithmetic in the weights' format widens them to 16 bits as it reads them.
    pub fn dense(chip: &Chip, format: WeightFormat) -> Arithmetic {
        let wide = chip.bf16_rate;
        let (suffixes, peak): (&[&str], _) = match (format.dtype, chip.fp8_rate, chip.fp4_rate) {
            (Dtype::Fp32, ..) => (&["bf16"], wide / 2.0),
            (Dtype::Fp8, _, None) if format.scale_block == Some(32) => {
                (&["w8a16_mxfp8", "bf16"], wide)
            }
            (Dtype::Fp8, Some(peak), _) if format.scale_block > Some(32) => {
                (&["fp8_block", "fp8"], peak)
            }
            (Dtype::Fp8, Some(peak), _) => (&["fp8"], peak),
            // INT8 kernels have no coefficients of their own, and borrow the nearest kernel's.
            (Dtype::Int8, Some(_), _) => (&["fp8"], chip.int8_rate),
            (Dtype::Int8, None, _) => (&["bf16"], chip.int8_rate),
            (Dtype::Nvfp4 | Dtype::Mxfp4, _, Some(peak)) => (&["nvfp4"], peak),
            _ => (&["bf16"], wide),
        };
        Arithmetic { suffixes, peak }
    }

    /// The first suffix for which the coefficient `stem` is in scope.
    pub(super) fn suffix(&self, coefficients: &Coefficients, stem: &str) -> Option<&'static str> {
        self.suffixes.iter().copied().find(|suffix| coefficients.has(&format!("{stem}_{suffix}")))
    }
}

/// How the efficiency of arithmetic rises with each size `x`, by the factor `x / (x + half)`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ramp {
    pub suffix: &'static str,
    /// FLOPs a microsecond.
    pub peak: f64,
    pub eps_max: f64,
    pub m_half: f64,
    pub n_half: f64,
    pub k_half: f64,
}

impl Ramp {
    pub fn read(coefficients: &Coefficients, arithmetic: Arithmetic) -> Result<Ramp, InputError> {
        let fallback = arithmetic.suffixes[arithmetic.suffixes.len() - 1];
        let suffix = arithmetic.suffix(coefficients, "gemm_eps_max").unwrap_or(fallback);
        let get = |stem, quantity| coefficients.required(&format!("{stem}_{suffix}"), quantity);
        let sides = ["gemm_n_half", "gemm_k_half"];
        let by_side = sides.iter().any(|stem| coefficients.has(&format!("{stem}_{suffix}")));
        let [n_half, k_half] =
            sides.map(|stem| if by_side { get(stem, Quantity::Count) } else { Ok(0.0) });
        Ok(Ramp {
            suffix,
            peak: arithmetic.peak,
            eps_max: get("gemm_eps_max", Quantity::Efficiency)?,
            m_half: get("gemm_m_half", Quantity::Count)?,
            n_half: n_half?,
            k_half: k_half?,
        })
    }

    /// FLOPs a microsecond with `m` rows of a large matrix.
    #[inline]
    pub fn rate(&self, m: f64) -> f64 {
        self.peak * self.eps_max * m / (m + self.m_half)
    }

    /// The same for a matrix of `n` by `k`.
    pub fn rate_of(&self, m: f64, n: f64, k: f64) -> f64 {
        self.rate(m) * n / (n + self.n_half) * k / (k + self.k_half)
    }
}

/// One GPU's part of a weight matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix {
    /// Outputs.
    pub n: f64,
    /// Inputs.
    pub k: f64,
    pub weight_bytes: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GemmLaw {
    pub ramp: Ramp,
    pub memory_rate: f64,
    pub overlap: f64,
    pub fixed: f64,
    /// The time for each input that a kernel takes however few its rows.
    pub per_depth: f64,
    /// Traffic for each value of the input and of the output.
    pub input_bytes: f64,
    pub output_bytes: f64,
}

impl GemmLaw {
    pub fn read(
        coefficients: &Coefficients,
        chip: &Chip,
        format: WeightFormat,
    ) -> Result<GemmLaw, InputError> {
        let ramp = Ramp::read(coefficients, Arithmetic::dense(chip, format))?;
        let get =
            |stem, quantity| coefficients.or_zero(&format!("{stem}_{}", ramp.suffix), quantity);
        Ok(GemmLaw {
            ramp,
            memory_rate: memory_rate(coefficients, chip)?,
            overlap: get("gemm_overlap", Quantity::Share)?,
            fixed: get("gemm_fixed", Quantity::Micros)?,
            per_depth: get("gemm_per_depth", Quantity::Micros)?,
            input_bytes: get("gemm_input_bytes", Quantity::Count)?,
            output_bytes: get("gemm_output_bytes", Quantity::Count)?,
        })
    }

    /// The cost of `m` rows, which is at least one.
    pub fn cost(&self, Matrix { n, k, weight_bytes }: Matrix, m: f64) -> Cost {
        let arithmetic = 2.0 * m * n * k / self.ramp.rate_of(m, n, k);
        let weights = n * k * weight_bytes / self.memory_rate;
        let activations = m * (k * self.input_bytes + n * self.output_bytes) / self.memory_rate;
        Cost::sm(self.fixed + k * self.per_depth)
            + Cost::joined(arithmetic, weights, self.overlap)
            + Cost::hbm(activations)
    }
}
