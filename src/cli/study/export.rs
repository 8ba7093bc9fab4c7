//! Planned fleets as flags of `run`, and as scenario files that are ready to run.

use std::path::{Path, absolute};

use fleetwarp_base::InputError;
use fleetwarp_fleet::scenario::{Pool, Traffic};
use fleetwarp_formats::Source;
use fleetwarp_formats::page::printable;
use fleetwarp_formats::scenario::PortableScenario;
use fleetwarp_plan::search::{Candidate, Exported, Search};
use fleetwarp_plan::study::Study;
use fleetwarp_plan::trial::{FleetSize, Growth};
use fleetwarp_pricing::Role;

use super::file::{FLAGS_WITH_KEYS, Setting, StudyFile};
use crate::cli::flags::edit;

/// The flags that the file itself stands for.
const REPLACED: [&str; 3] = ["scenario", "scenarios", "num-instances"];
const FOLDER_FLAGS: [&str; 6] =
    ["catalog", "registry", "trace", "trace-data", "corpus", "corpus-cache"];
/// The starts of the flags that change a spec beside them, but replace a scenario's own.
const CLIENT_FLAGS: [&str; 6] =
    ["rate", "arrival", "concurrency", "prefix-tokens", "prompt-tokens", "output-tokens"];

/// What to add to the traffic's flags to `run` a fleet, under `traffic` if its load was changed.
pub fn run_flags(fleet: &FleetSize, traffic: Option<&Traffic>) -> Vec<String> {
    let count = |(index, pool): (usize, &Pool)| match pool.deployment.role {
        Role::Colocated if fleet.pools.len() > 1 => format!("--set={}", replicas((index, pool))),
        Role::Colocated => format!("--num-instances={}", pool.replicas),
        role => format!("--{}-instances={}", role.name(), pool.replicas),
    };
    let load = |traffic: &Traffic| match (traffic, traffic.concurrency()) {
        (Traffic::Trace(_), Some(count)) => format!("--concurrent-sessions={count}"),
        (_, Some(count)) => format!("--concurrency={count}"),
        (Traffic::Synthetic(it), None) => format!("--rate-scale={}", it.rate_scale.unwrap_or(1.0)),
        (_, None) => format!("--trace-copies={}", traffic.copies().unwrap_or(1.0)),
    };
    let growth = growth(fleet).into_iter().map(|setting| format!("--set={setting}"));
    fleet.pools.iter().enumerate().map(count).chain(growth).chain(traffic.map(load)).collect()
}

fn replicas((index, pool): (usize, &Pool)) -> String {
    format!("pools.{index}.replicas={}", pool.replicas)
}

/// The values of `--set` that make the cluster hold the fleet.
fn growth(fleet: &FleetSize) -> Vec<String> {
    let Some(Growth { pool_nodes, nodes, fabric }) = fleet.growth() else { return Vec::new() };
    let pools =
        pool_nodes.iter().enumerate().map(|(index, it)| format!("pools.{index}.nodes={it}"));
    let fabric = fabric.map(|name| format!("cluster.fabric={name}"));
    pools.chain([format!("cluster.nodes={nodes}")]).chain(fabric).collect()
}

/// That of the scenario at `rank` in the front, from 1.
pub fn file_name(rank: usize) -> String {
    if rank == 1 { "cheapest.yaml".to_owned() } else { format!("front-{rank}.yaml") }
}

/// Whether some front has a scenario of this name, or a built-in file beside one.
pub fn may_be_named(name: &str) -> bool {
    let rank = name.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(1);
    name == file_name(rank) || name.starts_with("built-in-")
}

/// One for each configuration of the front, to be saved in `folder`.
pub fn export(
    study: &StudyFile,
    search: &Search,
    folder: &Path,
) -> Result<Vec<Exported>, InputError> {
    let export = |(rank, candidate)| export_one(study, candidate, file_name(rank), folder);
    (1..).zip(search.front()).map(export).collect()
}

fn export_one(
    study: &StudyFile,
    Candidate { point, fleet, judgement }: &Candidate,
    name: String,
    folder: &Path,
) -> Result<Exported, InputError> {
    let error = |problem: String| study.error("", problem, "remove it");
    let verb = if judgement.traffic().synthetic().is_some() { "run" } else { "replay" };
    let path = folder.join(&name).display().to_string();
    let mut words = Vec::from(["fleetwarp", verb, "--scenario", &path].map(str::to_owned));
    let has_flag = |is_it: &dyn Fn(&str) -> bool| {
        study.in_force(*point).iter().any(|it| it.flag.as_deref().is_some_and(is_it))
    };
    let is_of_client =
        |flag: &str| flag != "rate-scale" && CLIENT_FLAGS.iter().any(|it| flag.starts_with(it));
    let holds_spec = verb == "run" && !has_flag(&is_of_client);
    let mut sources = study.sources(*point).map_err(error)?;
    if let Some(folder) = sources.catalog.as_ref().filter(|_| !has_flag(&|flag| flag == "catalog"))
    {
        words.extend(["--catalog".to_owned(), folder.display().to_string()]);
    }
    let mut edits = growth(fleet);
    edits.extend(fleet.pools.iter().enumerate().map(replicas));
    for setting in study.in_force(*point) {
        let Some(flag) = setting.flag.as_deref().filter(|it| !REPLACED.contains(it)) else {
            continue;
        };
        let key = FLAGS_WITH_KEYS.iter().find(|(known, _)| *known == flag).map(|(_, key)| *key);
        match (key.filter(|key| *key != "workload.spec" || holds_spec), setting.values.as_slice()) {
            (Some(key), [Some(value)]) => edits.push(format!("{key}={}", quoted(value))),
            _ => words.extend(portable(&study.folder, flag, setting)),
        }
    }
    let command = shlex::try_join(words.iter().map(String::as_str));
    let command = command.map_err(|problem| error(problem.to_string()))?;
    sources.edits.extend(edits.iter().map(|it| edit(it)).collect::<Result<Vec<_>, _>>()?);
    let scenario = PortableScenario::of(&sources)?;
    let comment = printable(&command).replace(['\u{2028}', '\u{2029}'], " ");
    let file = Source { origin: name, text: format!("# {comment}\n{}", scenario.text) };
    Ok(Exported { command, files: [file].into_iter().chain(scenario.companions).collect() })
}

/// A flag's value as YAML: a number as it is, and text in quotes.
fn quoted(value: &str) -> String {
    value
        .parse::<u32>()
        .map_or_else(|_| serde_json::Value::from(value).to_string(), |it| it.to_string())
}

/// The setting's arguments, with paths that hold from any folder.
fn portable(base: &Path, flag: &str, setting: &Setting) -> Vec<String> {
    let names_folder = FOLDER_FLAGS.contains(&flag);
    let anchored = |value: &String| {
        let path = absolute(base.join(value)).ok().filter(|path| names_folder || path.is_file());
        path.map_or_else(|| value.clone(), |path| path.display().to_string())
    };
    let words = |value: &Option<String>| match value.as_ref().map(anchored) {
        None => vec![format!("--{flag}")],
        // Some flags would read such a value as the next argument.
        Some(value) if value.starts_with('-') || value.parse::<bool>().is_ok() => {
            vec![format!("--{flag}={value}")]
        }
        Some(value) => vec![format!("--{flag}"), value],
    };
    setting.values.iter().flat_map(words).collect()
}
