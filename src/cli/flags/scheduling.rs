//! The order in which instances take their requests.

use super::one_of;
use std::path::PathBuf;

use clap::value_parser;
use fleetwarp_engine::{Preemption, Scheduler};
use fleetwarp_fleet::processes::FrontEnd;
use fleetwarp_formats::scenario::Sources;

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
