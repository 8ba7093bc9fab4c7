//! `fleetwarp compare`.

use std::ffi::OsString;

use clap::Parser;
use fleetwarp_base::InputError;
use fleetwarp_formats::Reservation;
use fleetwarp_formats::scenario::{ScenarioFile, Sources};
use fleetwarp_plan::compare::{Comparison, Variant};

use super::answer::{self, ReportFile};
use super::console::Console;
use super::study::{self, SeedFlags, SetupFlags, StudyFlags};
use super::{Cli, Command, Failure};

/// Flags that add up when repeated, but that a variant means in place of the baseline's.
const REPLACED_WHOLE: [&str; 3] = ["--router-config", "--router-manifest", "--scaled-object"];

#[derive(clap::Args)]
pub struct Args {
    /// The flags in which a variant differs, such as '--router-config b.yaml'; may be repeated
    #[arg(long, value_name = "FLAGS", required = true, allow_hyphen_values = true)]
    against: Vec<String>,
    #[command(flatten)]
    seeds: SeedFlags,
    #[command(flatten)]
    pub(super) flags: StudyFlags,
    #[command(flatten)]
    setup: SetupFlags,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let report = ReportFile::check(args.flags.report.as_deref())?;
    let baseline = args.setup.sources()?;
    let others = args.against.iter().map(|flags| Ok((flags.as_str(), variant(flags, &baseline)?)));
    let others = others.collect::<Result<Vec<_>, InputError>>()?;
    let library = baseline.library()?;
    let file = ScenarioFile::load(&baseline, &library)?;
    let scenario = baseline.merge(file.clone(), &library)?;
    let mut variants = vec![Variant { name: "baseline".to_owned(), scenario }];
    for (name, sources) in others {
        let scenario = sources.load_beside(&variants[0].scenario, &file)?;
        variants.push(Variant { name: name.to_owned(), scenario });
    }
    Reservation::check_all()?;

    let console = Console::new("runs", variants.len() * args.seeds.seeds as usize);
    let comparison = Comparison::run(&variants, args.seeds.seeds, &console)?;
    console.finish();

    let page = comparison.page();
    answer::print(args.flags.answer.format, &page, &comparison.to_json())?;
    report.map_or(Ok(()), |report| report.write(page, &comparison.chart(&console)?))
}

/// Reads this process's arguments again, with `flags` after them.
fn variant(flags: &str, baseline: &Sources) -> Result<Sources, InputError> {
    let error = |problem: &str, remedy: &str| InputError::new("--against", flags, problem, remedy);
    let example = "write flags of `run` in one pair of quotes, such as '--scenario b.yaml'";
    let words = shlex::split(flags).ok_or_else(|| error("has an open quote", example))?;
    if let Some(flag) =
        words.iter().filter_map(|word| flag_name(word)).find(|it| !study::is_setup_flag(&it[2..]))
    {
        return Err(error(&format!("{flag} does not describe a fleet"), example));
    }
    let arguments = without_restated(std::env::args_os(), &words);
    let parsed = Cli::try_parse_from(arguments.into_iter().chain(words.iter().map(OsString::from)));
    let Command::Compare(args) =
        parsed.map_err(|it| error(&study::complaint(&it), example))?.command
    else {
        unreachable!("the command is this one");
    };
    let sources = args.setup.sources()?;
    let requests = |it: &Sources| (it.traffic.clone(), it.seed, it.horizon, it.measure.warmup);
    if requests(&sources) != requests(baseline) {
        return Err(error("changes the traffic", "vary the fleet alone, or use `sweep`"));
    }
    Ok(sources)
}

fn without_restated(
    mut arguments: impl Iterator<Item = OsString>,
    words: &[String],
) -> Vec<OsString> {
    let is_restated = |flag: &str| {
        REPLACED_WHOLE.contains(&flag) && words.iter().any(|word| flag_name(word) == Some(flag))
    };
    let mut kept = Vec::new();
    while let Some(argument) = arguments.next() {
        let text = argument.to_string_lossy();
        if text == "--against" || is_restated(&text) {
            arguments.next();
        } else if !flag_name(&text).is_some_and(is_restated) {
            kept.push(argument);
        }
    }
    kept.push("--against=".into());
    kept
}

fn flag_name(word: &str) -> Option<&str> {
    word.split('=').next().filter(|name| name.starts_with("--"))
}
