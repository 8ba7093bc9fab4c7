//! Keeps a run's outputs from replacing its inputs, or each other.

use std::path::{Path, PathBuf};

use super::{ExecutionFlags, FleetFlags, ResultFlags};
use crate::cli::output::replaceable;
use crate::cli::trace_pair::TracePair;
use crate::run::Traffic;
use crate::spec::InputError;

/// A flag, and the file that it names if it was typed.
type Named = (&'static str, Option<PathBuf>);

pub fn keep_files_apart(
    fleet: &FleetFlags,
    traffic: &Traffic,
    results: &ResultFlags,
    execution: &ExecutionFlags,
) -> Result<(), InputError> {
    let inputs = fleet_files(fleet).into_iter().chain(traffic_files(traffic));
    let mut taken: Vec<_> =
        inputs.filter_map(|(flag, path)| Some((flag, identity(&path?)?))).collect();
    for (flag, path) in outputs(results, execution) {
        let Some((file, path)) = path.as_deref().and_then(identity).zip(path) else { continue };
        if let Some((other, _)) = taken.iter().find(|(_, earlier)| *earlier == file) {
            let problem = format!("would replace the file of {other}");
            return Err(InputError::new(flag, path.display(), problem, "choose another name"));
        }
        taken.push((flag, file));
    }
    Ok(())
}

fn fleet_files(fleet: &FleetFlags) -> Vec<Named> {
    let scenario = fleet.scenarios.clone().unwrap_or_default().join(&fleet.scenario);
    let router = &fleet.router;
    let mut files = vec![
        ("--scenario", Some(scenario).filter(|path| path.is_file())),
        ("--hub-config", router.hub_config.clone()),
    ];
    for (flag, paths) in
        [("--router-config", &router.router_config), ("--router-manifest", &router.router_manifest)]
    {
        files.extend(paths.iter().map(|path| (flag, Some(path.clone()))));
    }
    files
}

fn traffic_files(traffic: &Traffic) -> Vec<Named> {
    match traffic {
        Traffic::Synthetic(flags) => vec![("--workload-spec", flags.spec.clone())],
        Traffic::Trace(trace) => {
            vec![("--trace", Some(trace.path.clone())), ("--trace-header", trace.header.clone())]
        }
        Traffic::Agentic(flags) => {
            vec![("--workload-spec", flags.descriptor.clone()), ("--corpus", flags.corpus.clone())]
        }
    }
}

fn outputs(results: &ResultFlags, execution: &ExecutionFlags) -> Vec<Named> {
    let requests = &results.requests;
    let mut files = vec![
        ("--metrics-path", results.metrics_path.clone()),
        ("--report", results.report.clone()),
        ("--requests-csv", requests.requests_csv.clone()),
        ("--results-path", requests.results_path.clone()),
        ("--saturation-report", requests.saturation_report.clone()),
        ("--decisions-path", results.decisions.decisions_path.clone()),
        ("--run-stats", execution.run_stats.clone()),
    ];
    let pair = requests.trace_output.as_deref().into_iter().flat_map(TracePair::paths);
    files.extend(pair.map(|path| ("--trace-output", Some(path))));
    files
}

/// The same for every spelling of a path. A pipe or a device has none, since nothing replaces it.
fn identity(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(replaceable(path)?).ok()?;
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
