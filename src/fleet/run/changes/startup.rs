//! How long a replica takes from having its nodes to serving.
//!
//! The two constants are fitted to the times from scaling up to a ready pod that llm-d publishes,
//! in `guides/fast-model-actuation` and `guides/modelexpress-p2p`. `docs/reference/autoscaling.md`
//! lists them.

use fleetwarp_warp::SimDuration;

use super::Changes;
use crate::run::pools::Pools;
use crate::scaling::Delay;

/// Starting the pod and vLLM, compiling the model, profiling it and capturing CUDA graphs.
const ENGINE_START: SimDuration = SimDuration::from_micros(130_000_000);
/// vLLM's default loader, over all of a replica's GPUs on one node. It is far slower than a disk.
const LOADER_BYTES_PER_US: f64 = 2_200.0;

impl Changes<'_> {
    /// For a new replica of the pool, and for one that had failed.
    pub(super) fn loading_delays(&self, pool: usize, pools: &Pools) -> (Delay, Delay) {
        let (lifecycle, nodes) = (&self.policy.lifecycle, self.nodes.pools[pool]);
        let gpus_on_node = nodes.parallel.gpus().div_ceil(nodes.per_replica());
        let bytes = pools.memory(pool).weights * f64::from(gpus_on_node);
        let of_policy = match &lifecycle.weight_source {
            None => lifecycle.loading_delay,
            Some(name) => {
                let device = self.scenario.cluster.device(name);
                let reading_us = device.latency_us + bytes / device.read_rate;
                let rest = lifecycle.loading_delay.unwrap_or(Delay::exactly(ENGINE_START));
                Some(Delay { mean: rest.mean + SimDuration::from_micros_f64(reading_us), ..rest })
            }
        };
        let of_faults = self.faults.as_ref().and_then(|it| it.loading_delay).map(Delay::exactly);
        let usual = ENGINE_START + SimDuration::from_micros_f64(bytes / LOADER_BYTES_PER_US);
        let usual = Delay::exactly(usual);
        (of_policy.or(of_faults).unwrap_or(usual), of_faults.or(of_policy).unwrap_or(usual))
    }
}
