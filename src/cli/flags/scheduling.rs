//! The order in which instances take their requests.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use crate::engine::{Preemption, Scheduler};
use crate::fleet::processes::FrontEnd;
use crate::formats::scenario::Sources;

#[derive(clap::Args)]
#[command(next_help_heading = "Scheduling")]
pub struct SchedulingFlags {
    /// The order of each engine's queue [default: the scenario's scheduling_policy]
    #[arg(long, value_parser = one_of::<Scheduler>(&["fcfs", "priority-fcfs", "sjf", "reverse-priority"]))]
    scheduler: Option<Scheduler>,
    /// Preempt the request admitted last, or the least urgent [default: the scenario's]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<Preemption>(&["fcfs", "priority"]))]
    preemption_policy: Option<Preemption>,
    /// BLIS's policy file: scheduling, node pools and autoscaling [default: the scenario's]
    #[arg(long, value_name = "FILE")]
    policy_config: Option<PathBuf>,
    /// Threads of each API server that tokenise prompts; 0 is no limit [default: the scenario's, or vLLM's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=256))]
    renderer_num_workers: Option<u32>,
    /// API servers of each instance; 0 is one for each data-parallel rank [default: the scenario's, or vLLM's]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(..=256))]
    api_server_count: Option<u32>,
}

impl SchedulingFlags {
    pub fn apply(self, Sources { changes, engines, .. }: &mut Sources) {
        changes.policy_config = self.policy_config;
        changes.scheduler = self.scheduler;
        changes.preemption = self.preemption_policy;
        engines.front_end =
            FrontEnd { api_servers: self.api_server_count, workers: self.renderer_num_workers };
    }
}

/// Reads a flag as the policy file's key of the same meaning is read.
fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    let read =
        |name: String| T::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name));
    PossibleValuesParser::new(names).try_map(read)
}
