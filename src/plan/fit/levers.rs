//! The terms that serving runs may adjust. Each is physical, and none belongs to a model.

/// Coefficients that one factor moves together. A factor above 1 makes steps slower.
pub struct Lever {
    /// The starts of the coefficients' names.
    pub names: &'static [&'static str],
    pub kind: Kind,
    /// How far, in logarithms, the factor is expected to lie from 1.
    pub spread: f64,
    /// How far one chip's, and one era's, is expected to lie from the others'. 0 is not at all.
    pub chip_spread: f64,
    pub era_spread: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Multiplied by the factor.
    Cost,
    /// Divided by the factor, and at most 1.
    Efficiency,
    /// Divided by the factor, and at most the chip's memory bandwidth.
    MemoryRate,
    /// Divided by the factor.
    Rate,
}

/// Spans of vLLM releases that may differ from the later ones, which need no scope.
pub const ERAS: [&str; 2] = ["..0.14", "0.14..0.18"];

const fn lever(names: &'static [&'static str], kind: Kind, spreads: [f64; 3]) -> Lever {
    Lever { names, kind, spread: spreads[0], chip_spread: spreads[1], era_spread: spreads[2] }
}

/// Operator timings already fix a kernel's terms well. Nothing else fixes the host's.
const KERNEL: [f64; 3] = [0.2, 0.1, 0.1];
const HOST: [f64; 3] = [0.7, 0.2, 0.2];

pub const LEVERS: &[Lever] = &[
    lever(&["hbm_derate"], Kind::Efficiency, KERNEL),
    lever(&["gemm_eps_max_"], Kind::Efficiency, KERNEL),
    lever(&["gemm_fixed_", "gemm_per_depth_"], Kind::Cost, KERNEL),
    lever(&["gemm_input_bytes_", "gemm_output_bytes_"], Kind::Cost, KERNEL),
    lever(&["moe_fixed_"], Kind::Cost, KERNEL),
    lever(&["moe_eps_max_"], Kind::Efficiency, KERNEL),
    lever(&["moe_hbm_derate_"], Kind::Efficiency, KERNEL),
    lever(&["moe_routing_skew"], Kind::Cost, HOST),
    lever(&["attention_decode_floor"], Kind::Cost, KERNEL),
    lever(&["attention_decode_rate"], Kind::MemoryRate, KERNEL),
    lever(&["collective_floor_"], Kind::Cost, KERNEL),
    lever(&["collective_transition_rate_"], Kind::Rate, KERNEL),
    lever(&["collective_peak_rate_"], Kind::Rate, KERNEL),
    lever(&["host_launch_per_kernel"], Kind::Cost, HOST),
    lever(&["host_launch_eager_per_kernel"], Kind::Cost, HOST),
    lever(&["host_replay_graph_per_step"], Kind::Cost, HOST),
    lever(&["host_step_per_request"], Kind::Cost, HOST),
    lever(&["host_admission_per_request"], Kind::Cost, HOST),
    lever(&["host_admission_per_token"], Kind::Cost, HOST),
];

impl Lever {
    pub fn moves(&self, name: &str) -> bool {
        self.names.iter().any(|start| name.starts_with(start))
    }

    pub fn apply(&self, value: f64, factor: f64, bandwidth: f64) -> f64 {
        match self.kind {
            Kind::Cost => value * factor,
            Kind::Efficiency => (value / factor).min(value.max(1.0)),
            Kind::MemoryRate => (value / factor).min(value.max(bandwidth)),
            Kind::Rate => value / factor,
        }
    }
}
