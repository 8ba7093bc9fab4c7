//! What the commands that make many runs have in common.

mod export;
mod file;
pub mod version_1;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf, absolute};
use std::sync::LazyLock;

use clap::{CommandFactory, Parser, ValueEnum, value_parser};

pub use export::{export, file_name, may_be_named, run_flags};
pub use file::{SearchFile, StudyFile, read_sweep};

use fleetwarp_base::InputError;
use fleetwarp_formats::Reservation;
use fleetwarp_formats::scenario::Sources;
use fleetwarp_plan::study::{Grid, Study};
use fleetwarp_plan::trial::{MOST_SEEDS, SEEDS, SLO_WINDOW};
use fleetwarp_warp::SimDuration;

use super::Failure;
use super::flags::{AnyTrafficFlags, FleetFlags, MAX_THREADS, duration};
use super::spelling::as_flags;

/// The flags of `run` and `replay` that decide a result.
#[derive(clap::Args)]
pub struct SetupFlags {
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    traffic: AnyTrafficFlags,
}

/// A run's flags, as a study file gives them.
#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct Arguments {
    #[command(flatten)]
    setup: SetupFlags,
}

#[derive(clap::Args, Clone, Copy)]
#[command(next_help_heading = "Results")]
pub struct AnswerFlags {
    /// How to print the answer
    #[arg(long, value_enum, default_value = "table")]
    pub format: Format,
    /// Threads to use; never changes a result [default: the cores available]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_THREADS))]
    pub threads: Option<u64>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct StudyFlags {
    #[command(flatten)]
    pub answer: AnswerFlags,
    /// Write the answer, its charts and its assumptions as one HTML file
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SeedFlags {
    /// How many seeds to repeat a run on, counting up from --seed
    #[arg(long, value_name = "N", default_value_t = SEEDS, value_parser = value_parser!(u64).range(1..=MOST_SEEDS))]
    pub seeds: u64,
}

#[derive(clap::Args)]
pub struct WindowFlags {
    /// Traffic that varies must meet the targets in every window of this length, or with `all` over the whole run [default: 5m]
    #[arg(long, value_name = "DURATION|all", value_parser = slo_window)]
    slo_window: Option<SloWindow>,
}

#[derive(Clone, Copy)]
struct SloWindow(Option<SimDuration>);

impl WindowFlags {
    pub fn length(&self) -> Option<SimDuration> {
        self.slo_window.map_or(Some(SLO_WINDOW), |window| window.0)
    }
}

fn slo_window(text: &str) -> Result<SloWindow, String> {
    match (text != "all").then(|| duration(text)).transpose()? {
        Some(length) if length.micros() < 1_000_000 => Err("give at least 1s, or `all`".to_owned()),
        length => Ok(SloWindow(length)),
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

impl SetupFlags {
    pub fn sources(self) -> Result<Sources, InputError> {
        self.fleet.sources(self.traffic.traffic()?)
    }
}

impl AnswerFlags {
    /// Does `work` on a pool of the threads that were asked for.
    pub fn on_threads(
        self,
        work: impl FnOnce() -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0) as usize);
        pool.build().map_err(|error| format!("{error}; ask for fewer --threads"))?.install(work)
    }
}

impl Study for StudyFile {
    fn grid(&self) -> &Grid {
        &self.grid
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn sources(&self, point: usize) -> Result<Sources, String> {
        let arguments = self.arguments(point);
        let mut sources = Sources { folder: self.folder.clone(), ..parse_setup(&arguments)? };
        // The environment's catalog starts from the working directory, and not from the study.
        if !arguments.iter().any(|it| it.starts_with("--catalog=")) {
            sources.catalog = sources.catalog.map(|folder| absolute(&folder).unwrap_or(folder));
        }
        Ok(sources)
    }

    fn respell(&self, message: &str) -> String {
        // Rows name files as the study does, wherever it lies.
        match self.folder.parent().filter(|_| self.folder.is_absolute()) {
            Some(_) => as_flags(&message.replace(&*self.folder.join("").to_string_lossy(), "")),
            None => as_flags(message),
        }
    }

    fn settings(&self, point: usize) -> Vec<String> {
        // The environment may name a catalog where no argument does.
        let catalog = self.sources(point).ok().and_then(|sources| sources.catalog);
        let catalog = catalog.map(|folder| folder.display().to_string());
        self.arguments(point).into_iter().chain(catalog).collect()
    }
}

/// Reads the arguments of one run of a study.
pub fn parse_setup(arguments: &[String]) -> Result<Sources, String> {
    let parsed = Arguments::try_parse_from(arguments).map_err(|error| complaint(&error))?;
    parsed.setup.sources().map_err(|error| error.to_string())
}

/// What is wrong, on one line and without the advice that fits a command line alone.
pub fn complaint(error: &clap::Error) -> String {
    let text = error.to_string();
    let complaint = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    complaint.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether `name` is that of one of the [`SetupFlags`].
pub fn is_setup_flag(name: &str) -> bool {
    static COMMAND: LazyLock<clap::Command> = LazyLock::new(Arguments::command);
    let mut flags = COMMAND.get_arguments();
    flags.any(|flag| {
        flag.get_long()
            .into_iter()
            .chain(flag.get_all_aliases().unwrap_or_default())
            .any(|it| it == name)
    })
}

impl StudyFile {
    /// Refuses a bad flag before anything is run.
    pub fn check_flags(&self) -> Result<(), InputError> {
        if let Some(bad) =
            self.all_settings().find(|it| !it.flag.as_deref().is_none_or(is_setup_flag))
        {
            let problem = "is not a flag of `run` or `replay` that decides a result";
            let remedy = "correct its spelling, or give a scenario key's whole path";
            return Err(self.error(&bad.place, problem, remedy));
        }
        let bad = |problem| self.error("", problem, "correct that setting");
        self.grid.covering_points().try_for_each(|point| self.sources(point).map(drop).map_err(bad))
    }

    /// Refuses an output that is an input of one of `points`, before any of them is run.
    pub fn keep_inputs(&self, points: impl IntoIterator<Item = usize>) -> Result<(), InputError> {
        // A run that fails may not get as far as its trace, and still has a row that is written.
        for setting in self.all_settings() {
            for value in setting.values.iter().flatten() {
                let of_key = value.split_once('=').filter(|_| setting.flag.is_none());
                let path = self.folder.join(of_key.map_or(value.as_str(), |(_, value)| value));
                if let Some(flag) = Reservation::flag_of(&path) {
                    let problem = format!("is the file that {flag} would replace");
                    let remedy = format!("choose another {flag}");
                    return Err(self.error(&setting.place, problem, remedy));
                }
            }
        }
        if !Reservation::any_replaces_a_file() {
            return Ok(());
        }
        // A number names no file, so one point for each of the other choices reads them all.
        let mut seen = BTreeSet::new();
        let mut is_new = |(axis, choice): (usize, usize)| {
            seen.insert((
                axis,
                Some(choice).filter(|_| !self.grid.axes[axis].labels[choice].is_number()),
            ))
        };
        let mut points = points.into_iter().filter(|&point| {
            self.grid.choices(point).enumerate().map(&mut is_new).filter(|new| *new).count() > 0
                || point == 0
        });
        // Only reading a run's files finds those that they name. Other errors are the run's own.
        points.try_for_each(|point| {
            drop(self.sources(point).map(|sources| Sources { may_grow: true, ..sources }.load()));
            Reservation::check_all()
        })
    }
}
