//! Gives a replay the router and the offload tiers that its trace was recorded with.
//!
//! As in BLIS, a scenario may only repeat them. A typed flag replaces them, with a warning.

use super::{RouterOptions, RunOptions, offload};
use crate::spec::offload::OffloadSpec;
use crate::spec::router::{ConfigFlag, EppFlags};
use crate::spec::{InputError, Scenario, Source, yaml};
use crate::warp::SimDuration;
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
        match options.router.configs.is_empty() && typed.config.is_none() {
            true => adopt_router(router, &origin, scenario)?,
            false => replaced("router"),
        }
    }
    if let Some(tiers) = offload {
        match options.engines.offload_config.is_none() && options.engines.cpu_blocks.is_none() {
            true => adopt_tiers(&tiers, scenario)?,
            false => replaced("kv_offload"),
        }
    }
    scenario.warnings.append(&mut warnings);
    Ok(())
}

fn adopt_delays(recorded: &RecordedRouter, options: &mut RouterOptions) {
    options.scrape_jitter = options.scrape_jitter.or(recorded.scrape_jitter);
    for (typed, recorded) in [
        (&mut options.gateway_latency, recorded.gateway_latency),
        (&mut options.kv_event_delay, recorded.kv_event_delay),
    ] {
        if *typed == SimDuration::ZERO {
            *typed = recorded.unwrap_or_default();
        }
    }
}

fn adopt_router(
    RecordedRouter { flags, manifests, .. }: RecordedRouter,
    origin: &str,
    scenario: &mut Scenario,
) -> Result<(), InputError> {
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
    inputs.flags = std::mem::take(&mut inputs.flags).then(flags);
    if !manifests.is_empty() {
        inputs.manifests = manifests;
    }
    Ok(())
}

fn inline_config(flags: &EppFlags) -> Option<&Source> {
    if let Some(ConfigFlag::Text(source)) = &flags.config { Some(source) } else { None }
}

fn adopt_tiers(recorded: &OffloadSpec, scenario: &mut Scenario) -> Result<(), InputError> {
    for pool in &mut scenario.pools {
        pool.offload = offload::of_pool(pool, Some(recorded))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tempfile::TempDir;

    use crate::cli::parse_run;
    use crate::run::Run;
    use crate::run::tests::{assemble, results};
    use crate::spec::testing::{assert_refused, built_in, folder_with};

    const FLEET: &str = "--scenario llama-70b-4096-h100 --num-instances 3 --set router=null";
    const ROUTER: &str = "--router-config scenarios/routers/load-and-prefix.yaml";

    /// The flags that replay a trace with and without its fleet in its header.
    fn replays() -> (TempDir, [String; 2]) {
        let config = built_in("routers/load-and-prefix.yaml");
        let header = json!({
            "trace_version": 3,
            "router": {"epp_flags": ["--config-text", config], "gateway_latency_us": 700, "seed": 5},
            "kv_offload": {"cpu_bytes_to_use": 1e9, "per_block_bytes": 9, "block_size": 32, "blocks_per_chunk": 2},
        });
        let rows = (0..20).map(|id| format!("{id},{},g{},200,50,4\n", id * 9_000, id % 3));
        let columns =
            "request_id,arrival_time_us,prefix_group,prefix_length,input_tokens,output_tokens";
        let folder = folder_with(&[
            ("trace.csv", &format!("{columns}\n{}", String::from_iter(rows))),
            ("trace.yaml", &header.to_string()),
            ("bare.yaml", "trace_version: 3"),
            ("tiers.yaml", "kv_offload: {cpu_bytes_to_use: 1e9, blocks_per_chunk: 2}"),
        ]);
        let path = folder.path().display();
        let recorded = format!("{FLEET} --trace {path}/trace.csv");
        let typed = format!(
            "{recorded} --trace-header {path}/bare.yaml --kv-offload-config {path}/tiers.yaml \
             {ROUTER} --gateway-latency 700 --seed 5"
        );
        (folder, [recorded, typed])
    }

    #[test]
    fn a_header_stands_for_the_flags_of_its_run() {
        let (_folder, [recorded, typed]) = replays();
        assert_eq!(results(&recorded).0, results(&typed).0);
    }

    #[test]
    fn a_scenario_may_only_repeat_the_header_and_a_flag_replaces_it() {
        let (_folder, [recorded, _]) = replays();
        let stating =
            |name| format!("--set router.endpoint_picker_config=scenarios/routers/{name}.yaml");
        assemble(&format!("{recorded} {}", stating("load-and-prefix")));
        let other_tiers = "--set offload.tiers=[{\"tier\":\"cpu_dram\",\"bytes\":8e9}]".to_owned();
        for other in [stating("llm-d-default"), other_tiers] {
            let (options, traffic) = parse_run(&format!("{recorded} {other}"));
            assert_refused(Run::assemble(&options, &traffic).map(drop), &["trace.yaml", "differs"]);
        }
        let warnings = assemble(&format!("{recorded} {ROUTER} --kv-cpu-blocks 99")).warnings;
        assert_eq!(warnings.iter().filter(|it| it.ends_with("replaced by the flags")).count(), 2);
    }
}
