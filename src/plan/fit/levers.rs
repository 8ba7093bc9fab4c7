//! The terms that serving runs may adjust. Each is physical, and none belongs to a model.

/// Coefficients that one factor moves together. A factor above 1 makes steps slower.
pub struct Lever {
    /// The starts of the coefficients' names. What follows is a number format, if anything.
    names: &'static [&'static str],
    kind: Kind,
    pub spreads: Spreads,
}

/// How far, in logarithms, each part of a factor is expected to lie from 1. 0 leaves it out.
#[derive(Clone, Copy)]
pub struct Spreads {
    pub common: f64,
    /// For one number format on one family of chips, which is to say for one kernel.
    pub kernel: f64,
    pub era: f64,
}

#[derive(Clone, Copy)]
enum Kind {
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

/// Operator timings fix these well. Wider spreads fit the models measured, and others worse.
const TIMED: Spreads = Spreads { common: 0.07, kernel: 0.0, era: 0.07 };
/// vLLM has many kernels for experts, and a deployment may not run the one that was timed.
const EXPERTS: Spreads = Spreads { kernel: 0.3, ..TIMED };
/// No operator timing shows these.
const UNTIMED: Spreads = Spreads { common: 0.3, ..TIMED };

const fn lever(names: &'static [&'static str], kind: Kind, spreads: Spreads) -> Lever {
    Lever { names, kind, spreads }
}

/// A coefficient belongs to the first that names it.
pub const LEVERS: &[Lever] = &[
    lever(&["hbm_derate"], Kind::Efficiency, TIMED),
    lever(&["gemm_eps_max_"], Kind::Efficiency, Spreads { kernel: 0.1, ..TIMED }),
    lever(&["gemm_fixed_", "gemm_per_depth_"], Kind::Cost, Spreads { kernel: 0.1, ..TIMED }),
    lever(&["moe_fixed_"], Kind::Cost, EXPERTS),
    lever(&["moe_eps_max_"], Kind::Efficiency, EXPERTS),
    lever(&["moe_hbm_derate_"], Kind::Efficiency, EXPERTS),
    lever(&["moe_routed_bytes_", "moe_gathered_bytes_"], Kind::Cost, EXPERTS),
    lever(&["moe_routing_skew"], Kind::Cost, UNTIMED),
    // These were timed with the rest of the module, whose small kernels a graph prices again.
    lever(
        &["attention_decode_floor_mla", "attention_prefill_floor_mla"],
        Kind::Cost,
        Spreads { common: 1.0, ..TIMED },
    ),
    lever(&["attention_decode_floor", "attention_prefill_floor"], Kind::Cost, TIMED),
    lever(&["attention_decode_rate"], Kind::MemoryRate, TIMED),
    lever(&["attention_prefill_efficiency_"], Kind::Efficiency, TIMED),
    lever(&["collective_floor_"], Kind::Cost, TIMED),
    lever(&["collective_bulk_floor_"], Kind::Cost, Spreads { common: 0.2, ..TIMED }),
    lever(&["collective_peak_rate_"], Kind::Rate, Spreads { common: 0.1, ..TIMED }),
    lever(&["sampling_fixed"], Kind::Cost, UNTIMED),
    lever(&["sampling_logit_bytes"], Kind::Cost, UNTIMED),
    lever(&["host_launch_per_kernel"], Kind::Cost, Spreads { common: 0.15, ..TIMED }),
    lever(
        &["host_launch_eager_per_kernel"],
        Kind::Cost,
        Spreads { common: 0.5, kernel: 0.4, era: 0.2 },
    ),
    lever(&["host_admission_per_request"], Kind::Cost, UNTIMED),
    lever(&["host_admission_per_token"], Kind::Cost, UNTIMED),
];

/// The lever that moves a coefficient, and the rest of its name.
pub fn of(name: &str) -> Option<(usize, &str)> {
    let rest = |lever: &Lever| lever.names.iter().find_map(|start| name.strip_prefix(start));
    LEVERS.iter().enumerate().find_map(|(index, lever)| Some((index, rest(lever)?)))
}

impl Lever {
    pub fn apply(&self, value: f64, factor: f64, bandwidth: f64) -> f64 {
        match self.kind {
            Kind::Cost => value * factor,
            Kind::Efficiency => (value / factor).min(value.max(1.0)),
            Kind::MemoryRate => (value / factor).min(value.max(bandwidth)),
            Kind::Rate => value / factor,
        }
    }
}
