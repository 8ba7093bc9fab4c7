//! Gives a replay the router and the offload tiers that its trace was recorded with.
//!
//! As in BLIS, a scenario may only repeat them. What is typed replaces them, with a warning,
//! and that goes for a scenario key that `--set` gives too.

use std::path::PathBuf;

use serde_yaml::Value;

use super::{RouterOptions, RunOptions, offload};
use crate::base::{InputError, yaml};
use crate::formats::router::{ConfigFlag, EppFlags};
use crate::formats::{Pool, Scenario, Source};
use crate::workload::trace::v2::{RecordedFleet, RecordedRouter};

pub(super) fn adopt(
    RecordedFleet { origin, router, offload, mut warnings }: RecordedFleet,
    options: &mut RunOptions,
    scenario: &mut Scenario,
) -> Result<(), InputError> {
    let mut replaced = |key| warnings.push(format!("{origin}: {key}: is replaced by the flags"));
    if let Some(router) = router {
        adopt_delays(&router, &mut options.router);
        let typed = EppFlags::typed("--epp-flag", "", &options.router.epp_flags)?;
        let stated = &scenario.router.inputs;
        let has_config = stated.flags.config.is_some() || !stated.configs.is_empty();
        let is_config_set = is_set(scenario, "router.endpoint_picker_config")
            || is_set(scenario, "router.epp_flags") && has_config;
        match options.router.configs.is_empty() && typed.config.is_none() && !is_config_set {
            true => adopt_router(router, &origin, options, scenario)?,
            false => replaced("router"),
        }
    }
    if let Some(tiers) = offload {
        let engines = &options.engines;
        let is_typed = engines.offload_config.is_some()
            || engines.cpu_blocks.is_some()
            || is_set(scenario, "offload");
        let is_own = |pool: &Pool| is_typed || is_set(scenario, &format!("{}.offload", pool.place));
        let own = Vec::from_iter(scenario.pools.iter().map(is_own));
        for (is_own, pool) in own.into_iter().zip(&mut scenario.pools) {
            match is_own {
                true => replaced("kv_offload"),
                false => pool.offload = offload::of_pool(pool, Some(&tiers))?,
            }
        }
    }
    warnings.dedup();
    scenario.warnings.append(&mut warnings);
    Ok(())
}

/// Whether `--set` gave `key` a value: by itself, in a block around it, or in a part of it. `null`
/// only takes the scenario's away.
fn is_set(scenario: &Scenario, key: &str) -> bool {
    scenario.changes().any(|(place, _, value)| match key.strip_prefix(place) {
        Some(rest) => {
            let mut inner = rest.split(['.', '[', ']']).filter(|key| !key.is_empty());
            let found = inner.try_fold(value, |value, key| match key.parse::<usize>() {
                Ok(index) => value.get(index),
                Err(_) => value.get(key),
            });
            found.is_some_and(|value| !value.is_null())
        }
        None => place.starts_with(key) && !value.is_null(),
    })
}

fn adopt_delays(recorded: &RecordedRouter, options: &mut RouterOptions) {
    options.scrape_jitter = options.scrape_jitter.or(recorded.scrape_jitter);
    options.gateway_latency = options.gateway_latency.or(recorded.gateway_latency);
    options.kv_event_delay = options.kv_event_delay.or(recorded.kv_event_delay);
}

fn adopt_router(
    RecordedRouter { flags, manifests, .. }: RecordedRouter,
    origin: &str,
    options: &RunOptions,
    scenario: &mut Scenario,
) -> Result<(), InputError> {
    let are_flags_set = is_set(scenario, "router.epp_flags");
    let are_manifests_set = is_set(scenario, "router.manifests");
    let inputs = &mut scenario.router.inputs;
    if let Some(recorded) = inline_config(&flags) {
        let documents = |file: &Source| yaml::documents(&file.origin, &file.text);
        for stated in inputs.configs.iter().chain(inline_config(&inputs.flags)) {
            if documents(stated)? != documents(recorded)? {
                let problem = format!("differs from the scenario's, {}", stated.origin);
                let remedy = "remove one of the two, or choose with --router-config";
                return Err(InputError::new(origin, "router", problem, remedy));
            }
        }
        inputs.configs.clear();
    }
    let stated = std::mem::take(&mut inputs.flags);
    inputs.flags = if are_flags_set { flags.then(stated) } else { stated.then(flags) };
    if !manifests.is_empty() && !are_manifests_set {
        inputs.manifests = without_restated(manifests, &options.router.manifests)?;
    }
    Ok(())
}

/// The `recorded` manifests, less the objects that the `typed` files have too.
fn without_restated(recorded: Vec<Source>, typed: &[PathBuf]) -> Result<Vec<Source>, InputError> {
    let name = |object: &Value| (object["kind"].clone(), object["metadata"]["name"].clone());
    let mut names = Vec::new();
    // A pipe can be read only once, which is left to the router.
    for path in typed.iter().filter(|path| path.is_file()) {
        names.extend(
            yaml::documents(&path.display(), &crate::formats::read_text(path)?)?.iter().map(name),
        );
    }
    let kept = |Source { origin, text }| {
        let objects = yaml::documents(&origin, &text)?.into_iter();
        let objects = objects.filter(|object| !names.contains(&name(object)));
        let texts = objects.map(|it| serde_yaml::to_string(&it).expect("it was read as YAML"));
        Ok(Source { text: Vec::from_iter(texts).join("---\n"), origin })
    };
    if names.is_empty() { Ok(recorded) } else { recorded.into_iter().map(kept).collect() }
}

fn inline_config(flags: &EppFlags) -> Option<&Source> {
    if let Some(ConfigFlag::Text(source)) = &flags.config { Some(source) } else { None }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tempfile::TempDir;

    use super::{Source, without_restated};
    use crate::base::testing::{assert_refused, folder_with};
    use crate::cli::parse_run;
    use crate::fleet::run::Run;
    use crate::fleet::run::tests::{assemble, results};
    use crate::formats::testing::built_in;

    const FLEET: &str = "--scenario llama-70b-4096-h100 --num-instances 3 --set router=null";
    const ROUTER: &str = "--router-config scenarios/routers/load-and-prefix.yaml";

    /// The flags that replay a trace with and without its fleet in its header.
    fn replays() -> (TempDir, [String; 2]) {
        let config = built_in("routers/load-and-prefix.yaml");
        let header = json!({
            "trace_version": 3,
            "router": {"epp_flags": ["--config-text", config], "gateway_latency_us": 700, "kv_event_delay_us": 9, "scrape_jitter_us": 40, "seed": 5},
            "kv_offload": {"cpu_bytes_to_use": 1e9, "per_block_bytes": 9, "block_size": 32, "blocks_per_chunk": 2},
        });
        let rows = (0..20).map(|id| format!("{id},{},g{},200,50,4\n", id * 9_000, id % 3));
        let columns =
            "request_id,arrival_time_us,prefix_group,prefix_length,input_tokens,output_tokens";
        let folder = folder_with(&[
            ("trace.csv", &format!("{columns}\n{}", String::from_iter(rows))),
            ("trace.yaml", &header.to_string()),
            ("router.yaml", &config),
            ("other.yaml", &built_in("routers/llm-d-default.yaml")),
            ("bare.yaml", "trace_version: 3"),
            ("tiers.yaml", "kv_offload: {cpu_bytes_to_use: 1e9, blocks_per_chunk: 2}"),
        ]);
        let path = folder.path().display();
        let recorded = format!("{FLEET} --trace {path}/trace.csv");
        let typed = format!(
            "{recorded} --trace-header {path}/bare.yaml --kv-offload-config {path}/tiers.yaml \
             {ROUTER} --gateway-latency 700 --kv-event-delay 9 --epp-scrape-jitter 40 --seed 5"
        );
        (folder, [recorded, typed])
    }

    #[test]
    fn a_header_stands_for_the_flags_of_its_run() {
        let (_folder, [recorded, typed]) = replays();
        assert_eq!(results(&recorded).0, results(&typed).0);
    }

    #[test]
    fn whatever_is_typed_wins_over_the_header() {
        let (folder, [recorded, typed]) = replays();
        let path = folder.path().display();
        let without_tiers = typed.replace(&format!("--kv-offload-config {path}/tiers.yaml"), "");
        let without_router = typed.replace(ROUTER, "");
        for (bare, more) in [
            (&typed, "--gateway-latency 0 --kv-event-delay 0 --epp-scrape-jitter 0 --seed 0"),
            (&typed, "--seed 42"),
            (&without_tiers, "--kv-cpu-blocks 0"),
            (&without_tiers, "--kv-cpu-blocks 99"),
            (&without_tiers, "--set offload.tiers=[]"),
            (&without_tiers, "--set pools.0.offload.tiers=[{\"tier\":\"cpu_dram\",\"bytes\":8e9}]"),
            (&without_router, &format!("--router-config {path}/other.yaml")),
            (&without_router, &format!("--set router.endpoint_picker_config={path}/other.yaml")),
        ] {
            let [over_header, alone] =
                [&recorded, bare].map(|it| results(&format!("{it} {more}")).0);
            assert_eq!(over_header, alone, "{more}");
            assert_ne!(over_header, results(&recorded).0, "{more}");
        }
        let fleet = assemble(&format!("{recorded} --kv-event-delay 0")).fleet;
        assert_eq!(fleet.reports.kv_event_delay.micros(), 0);
        let warnings = assemble(&format!("{recorded} {ROUTER} --kv-cpu-blocks 99")).warnings;
        assert_eq!(warnings.iter().filter(|it| it.ends_with("replaced by the flags")).count(), 2);
    }

    #[test]
    fn a_typed_manifest_replaces_the_headers_of_its_name_alone() {
        let objective = |name: &str, priority: u32| {
            format!(
                "kind: InferenceObjective\nmetadata:\n  name: {name}\nspec:\n  priority: {priority}\n"
            )
        };
        let folder = folder_with(&[("typed.yaml", &objective("chat", 9))]);
        let text = objective("chat", 1) + "---\n" + &objective("batch", 2);
        let recorded = vec![Source { origin: "header".to_owned(), text }];
        let kept = without_restated(recorded, &[folder.path().join("typed.yaml")]).unwrap();
        assert_eq!(kept[0].text, objective("batch", 2));
    }

    #[test]
    fn a_scenario_file_may_only_repeat_the_header() {
        let (folder, _) = replays();
        let path = folder.path().display();
        let with = |keys: &str| {
            let scenario = built_in("llama-8b-single-h100.yaml") + keys;
            std::fs::write(folder.path().join("fleet.yaml"), scenario).unwrap();
            let (options, traffic) =
                parse_run(&format!("--scenario {path}/fleet.yaml --trace {path}/trace.csv"));
            Run::assemble(&options, &traffic).map(drop)
        };
        with("router: {endpoint_picker_config: router.yaml}").unwrap();
        for other in [
            "router: {endpoint_picker_config: other.yaml}",
            "offload: {tiers: [{tier: cpu_dram, bytes: 8e9}]}",
        ] {
            assert_refused(with(other), &["trace.yaml", "differs"]);
        }
    }
}
