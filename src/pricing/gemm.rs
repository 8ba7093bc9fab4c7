//! The time of a linear layer.

use super::rank::Rank;
use crate::spec::catalog::{Dtype, WeightFormat};
use crate::spec::{InputError, Quantity};

/// How fast GEMMs in one number format compute: `rate * rows / (rows + half_rows)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ramp {
    /// The name that ends the format's coefficients.
    suffix: &'static str,
    /// FLOPs a microsecond, approached as the rows grow.
    pub rate: f64,
    pub half_rows: f64,
}

impl Ramp {
    /// A chip without arithmetic in the weights' format widens them to 16 bits as it reads them.
    pub fn new(rank: &Rank, dtype: Dtype) -> Result<Ramp, InputError> {
        let chip = &rank.platform.chip;
        let native = match dtype {
            Dtype::Fp32 => Some(("bf16", chip.bf16_rate / 2.0)),
            Dtype::Fp8 | Dtype::Int8 => chip.fp8_rate.map(|peak| ("fp8", peak)),
            Dtype::Nvfp4 | Dtype::Mxfp4 => chip.fp4_rate.map(|peak| ("nvfp4", peak)),
            Dtype::Bf16 | Dtype::Fp16 | Dtype::Int4 => None,
        };
        let (suffix, peak) = native.unwrap_or(("bf16", chip.bf16_rate));
        let get =
            |name, quantity| rank.coefficients.required(&format!("{name}_{suffix}"), quantity);
        for axis in ["n", "k"] {
            let name = format!("gemm_{axis}_half_{suffix}");
            if rank.coefficients.optional(&name, Quantity::Count)?.is_some() {
                let problem = format!("the ramp of `{name}` cannot be priced yet");
                return Err(rank.scenario.error("coefficients", problem, "use a set without it"));
            }
        }
        Ok(Ramp {
            suffix,
            rate: peak * get("gemm_eps_max", Quantity::Efficiency)?,
            half_rows: get("gemm_m_half", Quantity::Count)?,
        })
    }
}

/// One rank's share of one GEMM.
#[derive(Clone, Copy, Debug)]
pub(super) struct GemmLaw {
    per_row: f64,
    half_rows: f64,
    weight_read: f64,
    /// The share of the shorter of arithmetic and weight read that the longer one hides.
    overlap: f64,
    fixed: f64,
}

impl GemmLaw {
    pub fn new(rank: &Rank, weights: f64, format: WeightFormat) -> Result<GemmLaw, InputError> {
        let Ramp { suffix, rate, half_rows } = Ramp::new(rank, format.dtype)?;
        let get = |name, quantity| rank.coefficients.or_zero(&format!("{name}_{suffix}"), quantity);
        Ok(GemmLaw {
            per_row: 2.0 * weights / rate,
            half_rows,
            weight_read: weights * format.bytes / rank.memory_rate()?,
            overlap: get("gemm_overlap", Quantity::Share)?,
            fixed: get("gemm_fixed", Quantity::Micros)?,
        })
    }

    pub fn time(&self, rows: f64) -> f64 {
        let arithmetic = self.per_row * (rows + self.half_rows);
        self.fixed + overlapped(arithmetic, self.weight_read, self.overlap)
    }
}

/// The time of two activities when the longer hides the share `overlap` of the shorter.
#[inline]
pub(super) fn overlapped(first: f64, second: f64, overlap: f64) -> f64 {
    let (shorter, longer) = if first < second { (first, second) } else { (second, first) };
    longer + (1.0 - overlap) * shorter
}
