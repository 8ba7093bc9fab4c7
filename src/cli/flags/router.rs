//! The routers in front of the fleet.

use std::path::PathBuf;

use clap::value_parser;

use crate::run::RouterOptions;
use crate::spec::RouterLayout;
use crate::warp::SimDuration;

/// An hour, in microseconds.
const MAX_DELAY: u64 = 3_600_000_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Routers")]
pub struct RouterFlags {
    /// An EndpointPickerConfig, in place of the scenario's
    #[arg(long, value_name = "FILE")]
    router_config: Option<PathBuf>,
    /// Routers [default: the scenario's, or 1]
    #[arg(long, value_name = "N")]
    router_shards: Option<u32>,
    /// `cells`: each router owns a slice of the fleet; `replicas`: each sees all of it [default: cells]
    #[arg(long, value_name = "LAYOUT")]
    router_layout: Option<RouterLayout>,
    /// Microseconds from a router to an instance, and again back
    #[arg(long, value_name = "US", default_value_t = 200, value_parser = value_parser!(u64).range(..=MAX_DELAY))]
    network_latency: u64,
    /// Bound on each scrape timer's offset, in microseconds [default: one scrape period]
    #[arg(long, value_name = "US", value_parser = value_parser!(u64).range(..=MAX_DELAY))]
    epp_scrape_jitter: Option<u64>,
}

impl From<RouterFlags> for RouterOptions {
    fn from(flags: RouterFlags) -> RouterOptions {
        RouterOptions {
            config: flags.router_config,
            shards: flags.router_shards,
            layout: flags.router_layout,
            network_latency: SimDuration::from_micros(flags.network_latency),
            scrape_jitter: flags.epp_scrape_jitter.map(SimDuration::from_micros),
        }
    }
}
