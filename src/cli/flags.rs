//! The flags that `run`, `replay` and `verify` share.

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{ValueEnum, value_parser};

use crate::report::{Detail, Layout};
use crate::run::{Execution, ExecutorChoice, LengthFlags, RunOptions, SyntheticFlags};
use crate::spec::RouterLayout;
use crate::spec::workload::Users;
use crate::warp::{SimDuration, SimTime};

pub const MAX_THREADS: u64 = 1 << 10;
/// An hour, in microseconds.
const MAX_DELAY: u64 = 3_600_000_000;

#[derive(clap::Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    /// A scenario file, or the name of a built-in scenario
    #[arg(long, value_name = "FILE|NAME")]
    scenario: String,
    /// The folder in which to look for the scenario
    #[arg(long, value_name = "DIR")]
    scenarios: Option<PathBuf>,
    /// Override a scenario key, such as pools.0.engine.max_num_seqs=128; may be repeated
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    library: LibraryFlags,
    /// Engine instances [default: the pool's `replicas`, or 1]
    #[arg(long, value_name = "N")]
    num_instances: Option<u32>,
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
    /// Seed of every random choice [default: the workload spec's, or 42]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = seed)]
    seed: Option<u64>,
    /// End the run at this simulated time: microseconds, or a duration such as 10m
    #[arg(long, value_name = "US", value_parser = horizon)]
    horizon: Option<SimTime>,
}

#[derive(clap::Args)]
pub struct LibraryFlags {
    /// A catalog of models and chips, in place of the built-in one
    #[arg(long, value_name = "DIR", env = "BLIS_CATALOG")]
    catalog: Option<std::ffi::OsString>,
    /// A registry of coefficients, in place of the built-in one
    #[arg(long, value_name = "DIR")]
    pub registry: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Traffic")]
#[group(id = "synthetic")]
pub struct TrafficFlags {
    /// A workload spec, in place of the scenario's
    #[arg(long, value_name = "FILE")]
    workload_spec: Option<PathBuf>,
    /// A preset of token lengths, such as chatbot
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    /// Requests a second, evenly spaced [default: 1]
    #[arg(long, value_name = "PER_S", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// Users who each send again when their reply ends, in place of a rate
    #[arg(long, value_name = "N", conflicts_with_all = ["rate", "workload_spec"])]
    concurrency: Option<u32>,
    /// A user's pause between a reply and the next request [default: 0]
    #[arg(long, value_name = "MS", requires = "concurrency")]
    think_time_ms: Option<u32>,
    /// Requests to send [default: the workload spec's, or 100]
    #[arg(long, value_name = "N")]
    num_requests: Option<u64>,
    /// Seconds until a client gives up; negative for never [default: the workload spec's, or 300]
    #[arg(long, value_name = "S", allow_negative_numbers = true, value_parser = timeout)]
    timeout: Option<Timeout>,
    /// Tokens that all prompts start with, on top of their own [default: 0]
    #[arg(long, value_name = "N")]
    prefix_tokens: Option<u32>,
    /// Mean prompt length [default: 512]
    #[arg(long, value_name = "N")]
    prompt_tokens: Option<u32>,
    /// [default: 256]
    #[arg(long, value_name = "N")]
    prompt_tokens_stdev: Option<u32>,
    /// [default: 2]
    #[arg(long, value_name = "N")]
    prompt_tokens_min: Option<u32>,
    /// [default: 7000]
    #[arg(long, value_name = "N")]
    prompt_tokens_max: Option<u32>,
    /// Mean output length [default: 512]
    #[arg(long, value_name = "N")]
    output_tokens: Option<u32>,
    /// [default: 256]
    #[arg(long, value_name = "N")]
    output_tokens_stdev: Option<u32>,
    /// [default: 2]
    #[arg(long, value_name = "N")]
    output_tokens_min: Option<u32>,
    /// [default: 7000]
    #[arg(long, value_name = "N")]
    output_tokens_max: Option<u32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Execution (never changes a result)")]
pub struct ExecutionFlags {
    /// `auto` picks the executor expected to be faster
    #[arg(long, value_enum, default_value_t = ExecutorFlag::Auto)]
    executor: ExecutorFlag,
    /// Worker threads for Time Warp [default: the cores available]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_THREADS))]
    threads: Option<u64>,
    /// Pin how far Time Warp runs ahead, such as 5ms [default: it adapts]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    optimism: Option<SimDuration>,
    /// Write JSON about the execution itself: events, rollbacks, wall time
    #[arg(long, value_name = "FILE")]
    pub run_stats: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ResultFlags {
    /// `auto` is a table on a terminal, and otherwise BLIS's layout
    #[arg(long, value_enum, default_value_t = Format::Auto)]
    format: Format,
    /// Add each instance's figures to the table or the JSON
    #[arg(long)]
    per_instance: bool,
    /// Write the cluster's figures and a row for each request, as JSON
    #[arg(long, value_name = "FILE")]
    pub metrics_path: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ExecutorFlag {
    Auto,
    Sequential,
    TimeWarp,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Auto,
    Table,
    Blis,
    Json,
}

#[derive(Clone, Copy)]
struct Timeout(Option<SimDuration>);

impl From<FleetFlags> for RunOptions {
    fn from(flags: FleetFlags) -> RunOptions {
        RunOptions {
            scenario: flags.scenario,
            scenario_folder: flags.scenarios,
            overrides: flags.set,
            catalog: flags.library.catalog(),
            registry: flags.library.registry,
            instances: flags.num_instances,
            router_config: flags.router_config,
            router_shards: flags.router_shards,
            router_layout: flags.router_layout,
            network_latency: SimDuration::from_micros(flags.network_latency),
            scrape_jitter: flags.epp_scrape_jitter.map(SimDuration::from_micros),
            seed: flags.seed,
            horizon: flags.horizon,
            timed_in_engine: false,
        }
    }
}

impl From<TrafficFlags> for SyntheticFlags {
    fn from(flags: TrafficFlags) -> SyntheticFlags {
        SyntheticFlags {
            spec: flags.workload_spec,
            preset: flags.workload,
            rate: flags.rate,
            users: flags.concurrency.map(|count| {
                let micros = 1_000 * u64::from(flags.think_time_ms.unwrap_or(0));
                Users { count, think_time: SimDuration::from_micros(micros) }
            }),
            requests: flags.num_requests,
            timeout: flags.timeout.map(|timeout| timeout.0),
            prefix_tokens: flags.prefix_tokens,
            prompt: LengthFlags {
                mean: flags.prompt_tokens,
                stdev: flags.prompt_tokens_stdev,
                min: flags.prompt_tokens_min,
                max: flags.prompt_tokens_max,
            },
            output: LengthFlags {
                mean: flags.output_tokens,
                stdev: flags.output_tokens_stdev,
                min: flags.output_tokens_min,
                max: flags.output_tokens_max,
            },
        }
    }
}

impl LibraryFlags {
    /// An empty `BLIS_CATALOG` counts as unset.
    pub fn catalog(&self) -> Option<PathBuf> {
        self.catalog.as_ref().filter(|path| !path.is_empty()).map(PathBuf::from)
    }
}

impl ExecutionFlags {
    pub fn execution(&self) -> Execution {
        let cores = || std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Execution {
            choice: match self.executor {
                ExecutorFlag::Auto => ExecutorChoice::Auto,
                ExecutorFlag::Sequential => ExecutorChoice::Sequential,
                ExecutorFlag::TimeWarp => ExecutorChoice::TimeWarp,
            },
            threads: self.threads.map_or_else(cores, |threads| threads as usize),
            optimism: self.optimism,
        }
    }
}

impl ResultFlags {
    pub fn layout(&self) -> Layout {
        let per_instance = self.per_instance;
        match self.format {
            Format::Auto if std::io::stdout().is_terminal() => Layout::Table { per_instance },
            Format::Table => Layout::Table { per_instance },
            Format::Auto | Format::Blis => Layout::Blis,
            Format::Json => Layout::Json { per_instance },
        }
    }

    pub fn detail(&self) -> Detail {
        let instance_latencies = self.layout().shows_instances();
        Detail { instance_latencies, rows: self.metrics_path.is_some() }
    }
}

fn duration(text: &str) -> Result<SimDuration, String> {
    let parsed = humantime::parse_duration(text)
        .map_err(|error| format!("{error}; write a duration such as 200ms or 1m30s"))?;
    Ok(SimDuration::from_micros(parsed.as_micros().try_into().unwrap_or(u64::MAX)))
}

fn horizon(text: &str) -> Result<SimTime, String> {
    match text.parse().or_else(|_| duration(text).map(SimDuration::micros))? {
        0 => Err("nothing would run; give a time after 0".to_owned()),
        micros => Ok(SimTime::from_micros(micros)),
    }
}

/// BLIS's seeds are signed.
fn seed(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.parse().or_else(|_| text.parse().map(i64::cast_unsigned))
}

fn timeout(text: &str) -> Result<Timeout, String> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds < 0.0 => Ok(Timeout(None)),
        Ok(seconds) if seconds >= 1e-6 => {
            Ok(Timeout(Some(SimDuration::from_micros_f64(seconds * 1e6))))
        }
        _ => Err("give a number of seconds above 0, or a negative one for no timeout".to_owned()),
    }
}
