//! Writes a row's deployment as a scenario, so that it meets the checks and defaults of any other.

use serde_json::json;

use super::checkpoint::Checkpoints;
use super::{engine, router};
use crate::spec::serving_table::{Serving, chip_name};
use crate::spec::{InputError, Source};

pub const ORIGIN: &str = "the row's scenario";
/// The table does not name the network, which matters only to an instance that spans nodes.
const FABRIC: &str = "ib-400g";

/// The scenario, and notes on what it leaves out or assumes.
pub fn write(
    serving: &Serving,
    checkpoints: &mut Checkpoints,
) -> Result<(Source, Vec<String>), InputError> {
    let (checkpoint, chip) = (checkpoints.get(&serving.model)?, chip_name(&serving.gpu));
    let mut notes = Vec::new();
    if let Some(other) = &checkpoint.borrowed_from {
        notes.push(format!("{} has no config, so it has the shape of {other}", serving.model));
    }
    if serving.cpu_offload {
        notes.push("cpu_offload is not modelled".to_owned());
    }
    let (nodes, gpus_per_node) = machines(serving, &chip);
    let scenario = json!({
        "kind": "Scenario",
        "name": "row",
        "model": checkpoint.config.to_string_lossy(),
        "engine_version": Some(&serving.vllm_version).filter(|version| !version.is_empty()),
        "cluster": {
            "hardware": chip,
            "fabric": (nodes > 1).then_some(FABRIC),
            "nodes": nodes,
            "gpus_per_node": gpus_per_node,
        },
    });
    let Serving { tp, pp, dp, expert_parallel, instances, .. } = serving;
    let deployment = json!({
        "kind": "Deployment",
        "name": "row",
        "pools": [{
            "role": "colocated",
            "nodes": nodes,
            "replicas": instances,
            "parallel": {"tp": tp, "pp": pp, "dp": dp, "enable_expert_parallel": expert_parallel},
            "engine": engine::keys(serving, &checkpoint, &chip, &mut notes)?,
        }],
        "router": router::keys(serving, &mut notes)?,
    });
    let text = format!("{scenario}\n---\n{deployment}\n");
    Ok((Source { origin: ORIGIN.to_owned(), text }, notes))
}

/// The number of nodes, and the GPUs of each: four in a Grace Blackwell tray, and otherwise eight.
fn machines(serving: &Serving, chip: &str) -> (u32, u32) {
    let per_node = if chip.starts_with("gb") { 4 } else { 8 };
    let gpus = serving.tp * serving.pp * serving.dp;
    let nodes = match per_node / gpus {
        0 => serving.instances.saturating_mul(gpus.div_ceil(per_node)),
        instances_per_node => serving.instances.div_ceil(instances_per_node),
    };
    (nodes, per_node)
}
