//! A grouped GEMM: the routed experts of one layer, each a gated MLP.

use fleetwarp_base::InputError;

use super::gemm::{Arithmetic, Ramp};
use super::memory_rate;
use super::routing::ExpertLoad;
use crate::catalog::{Chip, Dtype, WeightFormat};
use crate::{Coefficients, Cost, Quantity};

/// Four-bit kernels round an expert's inner width up to a multiple of this.
const TILE: f64 = 128.0;

/// One GPU's part of one expert.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExpertShape {
    pub hidden: f64,
    pub inner: f64,
    pub weight_bytes: f64,
}

impl ExpertShape {
    /// One of `slices` equal parts of an expert. `padded` rounds it up to whole tiles.
    pub fn slice(self, slices: f64, padded: bool) -> ExpertShape {
        let inner = self.inner / slices;
        ExpertShape { inner: if padded { (inner / TILE).ceil() * TILE } else { inner }, ..self }
    }

    /// Those of the gate, up and down projections.
    pub fn weights(&self) -> f64 {
        3.0 * self.hidden * self.inner
    }
}

/// A law fitted to grouped GEMMs themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TiledExpertLaw {
    /// FLOPs a microsecond.
    pub peak: f64,
    pub eps_max: f64,
    /// The empty rows that fill up an expert's last tile.
    pub tile_rows: f64,
    /// The chip's peak bandwidth, and the share of it at which experts' weights are read.
    pub peak_memory_rate: f64,
    pub hbm_derate: f64,
    pub overlap: f64,
    pub fixed: f64,
    /// Traffic for each value of a row on this GPU, and of a pick on any, at `memory_rate`.
    pub routed_bytes: f64,
    pub gathered_bytes: f64,
    pub memory_rate: f64,
}

impl TiledExpertLaw {
    pub fn arithmetic(chip: &Chip, format: WeightFormat) -> Arithmetic {
        let wide = chip.bf16_rate;
        let (suffixes, peak): (&[&str], _) = match (format.dtype, chip.fp4_rate) {
            (Dtype::Int4, _) | (Dtype::Nvfp4, None) => (&["int4"], wide),
            (Dtype::Mxfp4, None) => (&["mxfp4"], wide),
            // Its activations have eight bits.
            (Dtype::Mxfp4, Some(_)) => (&["mxfp4"], chip.fp8_rate.unwrap_or(wide)),
            _ => return Arithmetic::dense(chip, format),
        };
        Arithmetic { suffixes, peak }
    }

    /// The law, if the registry has it for `format`.
    pub fn read(
        coefficients: &Coefficients,
        chip: &Chip,
        format: WeightFormat,
    ) -> Result<Option<TiledExpertLaw>, InputError> {
        let arithmetic = TiledExpertLaw::arithmetic(chip, format);
        let Some(suffix) = arithmetic.suffix(coefficients, "moe_eps_max") else { return Ok(None) };
        let get = |stem, quantity| coefficients.or_zero(&format!("{stem}_{suffix}"), quantity);
        let derates = [format!("moe_hbm_derate_{suffix}"), "hbm_derate".to_owned()];
        Ok(Some(TiledExpertLaw {
            peak: arithmetic.peak,
            eps_max: get("moe_eps_max", Quantity::Efficiency)?,
            tile_rows: get("moe_tile_rows", Quantity::Count)?,
            peak_memory_rate: chip.memory_rate,
            hbm_derate: coefficients.first(derates, Quantity::Efficiency)?.unwrap_or(1.0),
            overlap: get("moe_overlap", Quantity::Share)?,
            fixed: get("moe_fixed", Quantity::Micros)?,
            routed_bytes: get("moe_routed_bytes", Quantity::Count)?,
            gathered_bytes: get("moe_gathered_bytes", Quantity::Count)?,
            memory_rate: memory_rate(coefficients, chip)?,
        }))
    }

    pub fn cost(
        &self,
        shape: ExpertShape,
        ExpertLoad { picks, rows, touched }: ExpertLoad,
    ) -> Cost {
        let flops = 2.0 * shape.weights() * (rows + touched * self.tile_rows);
        let bytes = touched * shape.weights() * shape.weight_bytes;
        let traffic = shape.hidden * (rows * self.routed_bytes + picks * self.gathered_bytes);
        let weight_rate = self.peak_memory_rate * self.hbm_derate;
        Cost::sm(self.fixed)
            + Cost::joined(flops / (self.peak * self.eps_max), bytes / weight_rate, self.overlap)
            + Cost::hbm(traffic / self.memory_rate)
    }
}

/// BLIS's law, which borrows a GEMM's ramp.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RampedExpertLaw {
    pub ramp: Ramp,
    pub memory_rate: f64,
    /// A factor on the arithmetic.
    pub imbalance: f64,
}

impl RampedExpertLaw {
    /// `tp_slices` is the number of tensor-parallel ranks that slice each expert. On a ramp of the
    /// weights' own format, BLIS charges each of them the arithmetic of all.
    pub fn read(
        coefficients: &Coefficients,
        chip: &Chip,
        format: WeightFormat,
        tp_slices: f64,
    ) -> Result<RampedExpertLaw, InputError> {
        let (dense, wide) = (Arithmetic::dense(chip, format), chip.bf16_rate);
        let (suffixes, peak): (&[&str], _) = match (format.dtype, chip.fp4_rate) {
            (Dtype::Nvfp4, Some(peak)) => (&["nvfp4_grouped", "nvfp4"], peak),
            (Dtype::Nvfp4, None) => (&["w4a16_nvfp4_grouped", "w4a16_mxfp4_grouped", "bf16"], wide),
            (Dtype::Mxfp4, None) | (Dtype::Int4, _) => (&["w4a16_mxfp4_grouped", "bf16"], wide),
            _ if dense.suffixes[0] == "fp8_block" => (&["fp8"], dense.peak),
            _ => (dense.suffixes, dense.peak),
        };
        let ramp = Ramp::read(coefficients, Arithmetic { suffixes, peak })?;
        let median = coefficients.optional("moe_routing_imbalance_median", Quantity::Divisor)?;
        let undivided = if ramp.suffix.contains("a16_") { 1.0 } else { tp_slices };
        Ok(RampedExpertLaw {
            ramp,
            memory_rate: memory_rate(coefficients, chip)?,
            imbalance: median.unwrap_or(1.0) * undivided,
        })
    }

    /// `tokens` are those of one data-parallel rank, and `share` is the part of the picks that the
    /// GPU gets in the long run.
    pub fn cost(&self, shape: ExpertShape, load: ExpertLoad, share: f64, tokens: f64) -> Cost {
        // Rows that fall on the GPU by chance run at the top of the ramp. They grow more slowly than
        // the tokens, so on its slope they would take less time with each token.
        let by_chance = (load.rows - load.picks * share).max(0.0);
        let rows = load.rows - by_chance * self.ramp.m_half / (tokens + self.ramp.m_half);
        let flops = 2.0 * shape.weights() * rows * self.imbalance;
        let bytes = load.touched * shape.weights() * shape.weight_bytes;
        let rate = self.ramp.rate_of(tokens, shape.inner, shape.hidden);
        Cost::joined(flops / rate, bytes / self.memory_rate, 0.0)
    }
}
