//! The fleet that a run simulates.

use std::path::PathBuf;

use fleetwarp_base::InputError;
use fleetwarp_formats::scenario::{Edit, Library, Sources, TrafficSources};
use fleetwarp_warp::{SimDuration, SimTime};

use super::changes::ChangeFlags;
use super::duration;
use super::engine::EngineFlags;
use super::measure::MeasureFlags;
use super::router::RouterFlags;
use super::scheduling::SchedulingFlags;
use super::speculation::SpeculationFlags;

#[derive(clap::Args)]
#[command(next_help_heading = "Fleet")]
pub struct FleetFlags {
    #[command(flatten)]
    scenario: ScenarioFlags,
    /// Engine instances [default: the pool's `replicas`, or 1]
    #[arg(long, value_name = "N")]
    num_instances: Option<u32>,
    /// Serve the requests with this `model` label, whichever model it names; may be repeated
    #[arg(long, value_name = "LABEL")]
    served_model_name: Vec<String>,
    #[command(flatten)]
    speculation: SpeculationFlags,
    /// Seed of every random choice [default: the workload spec's, or 42]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = seed)]
    seed: Option<u64>,
    /// End the run at this simulated time: microseconds, or a duration such as 10m
    #[arg(long, value_name = "US", value_parser = horizon)]
    horizon: Option<Horizon>,
    #[command(flatten)]
    router: RouterFlags,
    #[command(flatten)]
    engines: EngineFlags,
    #[command(flatten)]
    scheduling: SchedulingFlags,
    #[command(flatten)]
    changes: ChangeFlags,
    #[command(flatten)]
    measure: MeasureFlags,
}

#[derive(clap::Args)]
pub struct ScenarioFlags {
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

impl FleetFlags {
    pub fn sources(mut self, traffic: TrafficSources) -> Result<Sources, InputError> {
        self.scenario.set.extend(self.speculation.overrides());
        let mut sources = Sources {
            served_model_names: self.served_model_name,
            router: self.router.into(),
            traffic,
            seed: self.seed,
            horizon: self.horizon.map(|it| it.time),
            horizon_lacks_unit: self.horizon.is_some_and(|it| it.lacks_unit),
            measure: self.measure.into(),
            ..self.scenario.sources()?
        };
        sources.instances.total = self.num_instances;
        self.engines.apply(&mut sources);
        self.scheduling.apply(&mut sources);
        self.changes.apply(&mut sources);
        Ok(sources)
    }
}

impl ScenarioFlags {
    pub fn sources(self) -> Result<Sources, InputError> {
        Ok(Sources {
            scenario: self.scenario,
            scenario_folder: self.scenarios,
            edits: self.set.iter().map(|text| edit(text)).collect::<Result<_, _>>()?,
            catalog: self.library.catalog(),
            registry: self.library.registry,
            ..Sources::default()
        })
    }
}

/// Reads a value of `--set`.
pub fn edit(text: &str) -> Result<Edit, InputError> {
    Edit::parse(format!("--set {text}"), text)
}

impl LibraryFlags {
    pub fn open(&self) -> Result<Library, InputError> {
        Library::open(self.catalog().as_deref(), self.registry.as_deref())
    }

    /// An empty `BLIS_CATALOG` counts as unset.
    pub fn catalog(&self) -> Option<PathBuf> {
        self.catalog.as_ref().filter(|path| !path.is_empty()).map(PathBuf::from)
    }
}

#[derive(Clone, Copy)]
struct Horizon {
    time: SimTime,
    lacks_unit: bool,
}

fn horizon(text: &str) -> Result<Horizon, String> {
    let lacks_unit = text.parse::<u64>().is_ok();
    match text.parse().or_else(|_| duration(text).map(SimDuration::micros))? {
        0 => Err("nothing would run; give a time after 0".to_owned()),
        micros => Ok(Horizon { time: SimTime::from_micros(micros), lacks_unit }),
    }
}

/// BLIS's seeds are signed.
fn seed(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.parse().or_else(|_| text.parse().map(i64::cast_unsigned))
}
