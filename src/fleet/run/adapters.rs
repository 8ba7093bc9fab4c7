//! A run's LoRA adapters: what they cost each engine, and which client uses which.

use std::collections::HashMap;
use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_engine::{Adapter, EngineConfig, Lora};
use fleetwarp_pricing::{AdapterPricer, Deployment, PricedPool};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::Client;

use crate::lora::{AdapterSpec, LoraSpec};

/// An hour to load, or steps a thousand times as long. Only a mistaken unit gives either.
const ABSURD_LOAD_US: f64 = 3.6e9;
const ABSURD_OVERHEAD: f64 = 1e3;

/// Gives an engine the adapters. As in vLLM, each slot is sized for the highest rank, and the slots
/// come out of the KV cache's memory. A cost that `spec` does not state comes from `pricer`.
pub(super) fn install(
    spec: &LoraSpec,
    deployment: &Deployment,
    priced: &PricedPool,
    pricer: AdapterPricer,
    engine: &mut EngineConfig,
    warnings: &mut Vec<String>,
) -> Result<(), InputError> {
    let (settings, gpus) =
        (spec.settings, f64::from(deployment.parallel.tp * deployment.parallel.pp));
    let stated_bytes = |rank: u32| Some(f64::from(rank) * settings.bytes_per_rank?);
    let bytes = |rank| stated_bytes(rank).unwrap_or_else(|| gpus * pricer.bytes(rank));
    // Each GPU copies its share over a link of its own.
    let rate = settings.load_bytes_per_us.unwrap_or(gpus * priced.links.host_rate);
    if rate.is_infinite() {
        let cause = "and the registry has no `host_link_bandwidth`, so copying takes no time";
        let place = format!("{}: lora.load_bandwidth_bytes_us", spec.origin);
        warnings.push(format!("{place}: is not stated, {cause}"));
    }
    let adapter = |&AdapterSpec { ref id, rank }: &AdapterSpec| {
        let copying_us = (bytes(rank) / rate).ceil();
        let (load_us, step_overhead) =
            (settings.load_latency_us.unwrap_or(0.0) + copying_us, spec.step_overhead(rank));
        if load_us > ABSURD_LOAD_US || step_overhead > ABSURD_OVERHEAD {
            let problem =
                format!("`{id}` would take over an hour to load, or slow a step a thousandfold");
            return Err(InputError::new(
                &spec.origin,
                "lora",
                problem,
                "check the units of the costs",
            ));
        }
        Ok(Adapter { rank, load_time: SimDuration::from_micros_f64(load_us), step_overhead })
    };
    let adapters = spec.adapters.iter().map(adapter).collect::<Result<Vec<_>, _>>()?;
    let capacity = settings.capacity.or(deployment.max_loras()).unwrap_or(1);

    let slot_bytes = stated_bytes(spec.highest_rank()).unwrap_or_else(|| bytes(pricer.slot_rank));
    let gpu_bytes = f64::from(capacity) * slot_bytes / gpus;
    if priced.engine.kv_cache_memory_bytes.is_none() {
        let blocks = (gpu_bytes / priced.kv.block_bytes).ceil() as u32;
        engine.num_gpu_blocks = engine.num_gpu_blocks.saturating_sub(blocks);
    }
    let kernels = (!spec.states_step_overheads()).then_some(pricer);
    engine.lora = Some(Arc::new(Lora { capacity, adapters, kernels }));
    engine.validate().map_err(|error| {
        let problem = format!("{capacity} slots leave `{}` too little memory", deployment.place);
        InputError::new(&spec.origin, "lora.adapter_capacity", problem, error)
    })
}

/// Each client's adapter, counted from 1, or 0 for the base model.
pub(super) fn of_clients(
    spec: Option<&LoraSpec>,
    clients: &[Client],
    warnings: &mut Vec<String>,
) -> Result<Vec<u32>, InputError> {
    let Some(spec) = spec else {
        if let Some(client) = clients.iter().find(|client| !client.adapter.is_empty()) {
            warnings
                .push(format!("adapter `{}` costs nothing without ‹lora_config›", client.adapter));
        }
        return Ok(Vec::new());
    };
    let ids = std::iter::once("").chain(spec.adapters.iter().map(|adapter| adapter.id.as_str()));
    let numbers: HashMap<&str, u32> = ids.zip(0..).collect();
    let number = |client: &Client| {
        numbers.get(client.adapter.as_str()).copied().ok_or_else(|| {
            let problem = format!("lacks `{}`, which the traffic uses", client.adapter);
            InputError::new(&spec.origin, "lora.adapters", problem, "add it, or correct its name")
        })
    };
    clients.iter().map(number).collect()
}
