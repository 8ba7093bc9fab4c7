//! A row's deployment as a scenario's documents, so that it meets the checks and defaults of any other.

use serde_json::json;
use serde_yaml::Value;

use super::checkpoint::Checkpoints;
use super::{engine, router};
use crate::base::InputError;
use crate::formats::serving_table::{Serving, chip_name};

pub const ORIGIN: &str = "the row's scenario";
/// The table does not name the network, which matters only to what crosses between nodes.
const FABRIC: &str = "ib-400g";
/// Nor does it say how large a CPU tier was.
const CPU_TIER_GIB: u64 = 64;

/// The documents, and notes on what it leaves out or assumes.
pub fn documents(
    serving: &Serving,
    checkpoints: &mut Checkpoints,
) -> Result<([Value; 2], Vec<String>), InputError> {
    let (checkpoint, chip) = (checkpoints.get(&serving.model)?, chip_name(&serving.gpu));
    let mut notes = Vec::new();
    if let Some(other) = &checkpoint.borrowed_from {
        notes.push(format!("{} has no config, so it has the shape of {other}", serving.model));
    }
    let (mut nodes, mut pools, gpus_per_node) = (0u32, Vec::new(), gpus_per_node(&chip));
    for (role, pool) in serving.pools() {
        let (Serving { tp, pp, dp, expert_parallel, instances, .. }, own_nodes) =
            (&pool, nodes_of(&pool, gpus_per_node));
        nodes = nodes.saturating_add(own_nodes);
        pools.push(json!({
            "role": role,
            "nodes": own_nodes,
            "replicas": instances,
            "parallel": {"tp": tp, "pp": pp, "dp": dp, "enable_expert_parallel": expert_parallel},
            "engine": engine::keys(&pool, &checkpoint, &mut notes)?,
        }));
    }
    let offload = serving.cpu_offload.then(|| {
        notes.push(format!("cpu_offload has no stated size, and is taken as {CPU_TIER_GIB} GiB"));
        json!({"tiers": [{"tier": "cpu_dram", "bytes": CPU_TIER_GIB << 30}]})
    });
    let scenario = json!({
        "name": "row",
        "model": checkpoint.config.to_string_lossy(),
        "engine_version": Some(&serving.vllm_version).filter(|version| !version.is_empty()),
        "cluster": {
            "hardware": chip,
            "fabric": (nodes > 1).then_some(FABRIC),
            "nodes": nodes,
            "gpus_per_node": gpus_per_node,
            "gpus_per_rack": if chip.starts_with("gb") { 72 } else { 0 },
        },
    });
    let deployment = json!({
        "name": "row",
        "pools": pools,
        "offload": offload,
        "router": router::keys(serving, &mut notes)?,
    });
    let keyed = |document| serde_yaml::to_value(document).expect("YAML holds any JSON");
    Ok(([scenario, deployment].map(keyed), notes))
}

/// Four in a Grace Blackwell tray, and otherwise eight.
fn gpus_per_node(chip: &str) -> u32 {
    if chip.starts_with("gb") { 4 } else { 8 }
}

fn nodes_of(pool: &Serving, gpus_per_node: u32) -> u32 {
    let gpus = pool.tp * pool.pp * pool.dp;
    match gpus_per_node / gpus {
        0 => pool.instances.saturating_mul(gpus.div_ceil(gpus_per_node)),
        instances_per_node => pool.instances.div_ceil(instances_per_node),
    }
}
