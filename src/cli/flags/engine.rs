//! What a run adds to its engines: disaggregation, offload tiers and adapters.

use std::path::PathBuf;

use fleetwarp_fleet::lora::LoraSettings;
use fleetwarp_formats::scenario::Sources;
use fleetwarp_pricing::Balancing;
use fleetwarp_pricing::deployment::engine_keys::MAX_ADAPTER_CAPACITY;

#[derive(clap::Args)]
#[command(next_help_heading = "Engines")]
pub struct EngineFlags {
    /// Instances of the prefill pool [default: its `replicas`, or 1]
    #[arg(long, value_name = "N")]
    prefill_instances: Option<u32>,
    /// Instances of the decode pool [default: its `replicas`, or 1]
    #[arg(long, value_name = "N")]
    decode_instances: Option<u32>,
    /// KV transfers that use the same GPUs' links share their bandwidth
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pd_transfer_contention: Option<bool>,
    /// Who spreads requests over data-parallel ranks: internal, hybrid or external
    #[arg(long, value_name = "MODE", value_parser = Balancing::parse)]
    dp_load_balancing: Option<Balancing>,
    /// A file of offload tiers for every engine
    #[arg(long, value_name = "FILE")]
    kv_offload_config: Option<PathBuf>,
    /// Give every engine a CPU tier of this many KV blocks; 0 is none
    #[arg(long, value_name = "N")]
    kv_cpu_blocks: Option<u32>,
    #[arg(long, hide = true)]
    kv_offload_threshold: Option<f64>,
    /// A file of LoRA adapters and their costs
    #[arg(long, value_name = "FILE")]
    lora_config: Option<PathBuf>,
    /// A file whose `lora` block has the costs that --lora-config leaves out
    #[arg(long, value_name = "FILE")]
    defaults_filepath: Option<PathBuf>,
    /// Adapters on one engine's GPUs at a time [default: the file's, or `max_loras`]
    #[arg(long, value_name = "N", requires = "lora_config", value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_ADAPTER_CAPACITY)))]
    lora_adapter_capacity: Option<u32>,
    /// The fixed part of loading an adapter
    #[arg(long, value_name = "US", requires = "lora_config", value_parser = amount)]
    lora_load_base_latency_us: Option<f64>,
    /// How fast an adapter loads, in bytes a microsecond
    #[arg(long, value_name = "RATE", requires = "lora_config", value_parser = rate)]
    lora_load_bandwidth_bytes_us: Option<f64>,
    /// An adapter's size for each unit of its rank
    #[arg(long, value_name = "BYTES", requires = "lora_config", value_parser = amount)]
    lora_footprint_bytes_per_rank: Option<f64>,
}

impl EngineFlags {
    pub fn apply(self, Sources { instances, engines, .. }: &mut Sources) {
        // As in BLIS, 0 leaves a count unstated.
        instances.prefill = self.prefill_instances.filter(|count| *count > 0);
        instances.decode = self.decode_instances.filter(|count| *count > 0);
        engines.transfers_contend = self.pd_transfer_contention == Some(true);
        engines.balancing = self.dp_load_balancing;
        engines.offload_config = self.kv_offload_config;
        engines.cpu_blocks = self.kv_cpu_blocks;
        engines.has_offload_threshold = self.kv_offload_threshold.is_some();
        engines.lora_config = self.lora_config;
        engines.lora_defaults = self.defaults_filepath;
        engines.lora = LoraSettings {
            capacity: self.lora_adapter_capacity,
            load_latency_us: self.lora_load_base_latency_us,
            load_bytes_per_us: self.lora_load_bandwidth_bytes_us,
            bytes_per_rank: self.lora_footprint_bytes_per_rank,
        };
    }
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (0.0..=1e15).contains(it)).ok_or("give a number from 0 to 1e15")
}

fn rate(text: &str) -> Result<f64, &'static str> {
    amount(text).ok().filter(|it| *it >= 1e-6).ok_or("give a number from 0.000001 to 1e15")
}
