//! What the commands that make many runs have in common.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{CommandFactory, Parser, ValueEnum, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::flags::{AnyTrafficFlags, FleetFlags, MAX_THREADS};
use super::{Failure, tell};
use crate::plan::trial::{Listener, Setup};
use crate::report::printable;
use crate::spec::InputError;
use crate::spec::study::Grid;

/// A study can have a warning of its own for each of many runs.
const MAX_WARNINGS: usize = 20;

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

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct StudyFlags {
    /// How to print the answer
    #[arg(long, value_enum, default_value = "table")]
    pub format: Format,
    /// Threads to use; never changes a result [default: the cores available]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=MAX_THREADS))]
    pub threads: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

impl TryFrom<SetupFlags> for Setup {
    type Error = InputError;

    fn try_from(flags: SetupFlags) -> Result<Setup, InputError> {
        Ok(Setup { options: flags.fleet.into(), traffic: flags.traffic.traffic()? })
    }
}

impl StudyFlags {
    pub fn start_threads(&self) -> Result<(), Failure> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0) as usize);
        Ok(pool.build_global().map_err(|error| format!("{error}; ask for fewer --threads"))?)
    }
}

/// Reads the arguments of one run of a study.
pub fn parse_setup(arguments: &[String]) -> Result<Setup, String> {
    let parsed = Arguments::try_parse_from(arguments).map_err(|error| {
        let text = error.to_string();
        let complaint = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        complaint.split_whitespace().collect::<Vec<_>>().join(" ")
    })?;
    Setup::try_from(parsed.setup).map_err(|error| error.to_string())
}

/// Refuses a grid with a bad flag before any of it is run.
pub fn check_flags(grid: &Grid) -> Result<(), InputError> {
    let command = Arguments::command();
    let is_known = |flag: &str| command.get_arguments().any(|it| it.get_long() == Some(flag));
    if let Some(bad) = grid.all_settings().find(|it| !it.flag.as_deref().is_none_or(is_known)) {
        let problem = "is not a flag of `run` or `replay` that decides a result";
        let remedy = "correct its spelling, or give a scenario key's whole path";
        return Err(InputError::new(&grid.origin, &bad.place, problem, remedy));
    }
    grid.covering_points().try_for_each(|point| {
        let bad = |problem| InputError::new(&grid.origin, "", problem, "correct that setting");
        parse_setup(&grid.arguments(point)).map(drop).map_err(bad)
    })
}

/// Makes the paths in a study file start from its folder. Other paths must be absolute by now.
pub fn enter_folder_of(study: &Path) -> Result<(), Failure> {
    let folder = study.parent().filter(|folder| !folder.as_os_str().is_empty());
    folder.map_or(Ok(()), |folder| {
        let failure = |error| format!("{}: cannot be entered: {error}", folder.display());
        Ok(std::env::set_current_dir(folder).map_err(failure)?)
    })
}

/// Shows progress if stderr is a terminal, and each warning once.
pub struct Console {
    bar: ProgressBar,
    warned: Mutex<BTreeSet<String>>,
}

impl Console {
    /// Counts `units` of work, out of `total` if that is known.
    pub fn new(units: &str, total: Option<usize>) -> Console {
        let template = match total {
            Some(_) => format!("{{wide_bar}} {{human_pos}} of {{human_len}} {units}, {{eta}} left"),
            None => format!("{{spinner}} {{human_pos}} {units} in {{elapsed}}"),
        };
        let bar = ProgressBar::new(total.unwrap_or(0) as u64);
        bar.set_style(ProgressStyle::with_template(&template).expect("the template is valid"));
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
        Console { bar, warned: Mutex::default() }
    }
}

impl Listener for Console {
    fn warn(&self, warning: &str) {
        let mut warned = self.warned.lock();
        if warned.len() <= MAX_WARNINGS && warned.insert(warning.to_owned()) {
            let text =
                if warned.len() > MAX_WARNINGS { "further ones are left out" } else { warning };
            self.bar.suspend(|| tell(format_args!("warning: {}", printable(text))));
        }
    }

    fn advance(&self) {
        self.bar.inc(1);
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
