//! The LoRA adapters on offer, and what they cost.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct LoraSpec {
    /// The file's name, for messages.
    pub origin: String,
    pub adapters: Vec<AdapterSpec>,
    pub settings: LoraSettings,
    /// For some ranks, the share by which each adapter in a batch lengthens a step.
    pub step_overheads: BTreeMap<u32, f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AdapterSpec {
    pub id: String,
    pub rank: u32,
}

/// What the file may leave out, and flags may override.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoraSettings {
    pub capacity: Option<u32>,
    pub load_latency_us: Option<f64>,
    pub load_bytes_per_us: Option<f64>,
    pub bytes_per_rank: Option<f64>,
}

impl LoraSpec {
    /// The overhead of the tier nearest to `rank`, or of the lower of two, as in BLIS's
    /// `sim/lora/cost_model.go`.
    pub fn step_overhead(&self, rank: u32) -> f64 {
        let tiers = &self.step_overheads;
        let around = tiers.range(..rank).next_back().into_iter().chain(tiers.range(rank..).next());
        around.min_by_key(|(tier, _)| tier.abs_diff(rank)).map_or(0.0, |(_, overhead)| *overhead)
    }

    pub fn states_step_overheads(&self) -> bool {
        !self.step_overheads.is_empty()
    }

    pub fn highest_rank(&self) -> u32 {
        self.adapters.iter().map(|adapter| adapter.rank).max().unwrap_or(0)
    }
}

impl LoraSettings {
    pub fn or(self, other: LoraSettings) -> LoraSettings {
        LoraSettings {
            capacity: self.capacity.or(other.capacity),
            load_latency_us: self.load_latency_us.or(other.load_latency_us),
            load_bytes_per_us: self.load_bytes_per_us.or(other.load_bytes_per_us),
            bytes_per_rank: self.bytes_per_rank.or(other.bytes_per_rank),
        }
    }
}
