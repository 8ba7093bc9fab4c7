//! The time to move KV cache: from a prefill engine to a decode engine, or to and from storage.
//!
//! Each time is that of a transfer that has its links to itself.

use fleetwarp_base::InputError;
use fleetwarp_warp::SimDuration;

use super::catalog::StorageDevice;
use super::links::Link;
use super::rank::Rank;
use super::{KvCache, PricedPool, Quantity};

/// The ways out of one of a pool's GPUs.
#[derive(Clone, Copy, Debug)]
pub struct Links {
    pub within_node: Link,
    /// To a GPU on any other node of the deployment.
    pub across_nodes: Link,
    /// Bytes a microsecond to or from the host's memory: infinite unless the registry says.
    pub host_rate: f64,
}

impl Links {
    pub(super) fn new(rank: &Rank) -> Result<Links, InputError> {
        let deployment = rank.deployment;
        let within_node = Link::within_node(rank);
        let across_nodes = match deployment.cluster_nodes {
            1 => within_node,
            nodes => Link::across_nodes(rank, nodes * deployment.gpus_per_node)?,
        };
        let host_rate = rank.coefficients.optional("host_link_bandwidth", Quantity::Divisor)?;
        Ok(Links {
            within_node: within_node.point_to_point(rank)?,
            across_nodes: across_nodes.point_to_point(rank)?,
            host_rate: host_rate.unwrap_or(f64::INFINITY),
        })
    }
}

/// The move of a request's cache between two pools. Each receiving GPU fetches its own share,
/// all at once, and the sending GPUs divide that work.
#[derive(Clone, Debug)]
pub struct Handoff {
    link: Link,
    received: KvCache,
    receivers: f64,
    senders: f64,
}

impl Handoff {
    pub fn between(prefill: &PricedPool, decode: &PricedPool, same_node: bool) -> Handoff {
        let [from, to] = [prefill, decode]
            .map(|pool| if same_node { pool.links.within_node } else { pool.links.across_nodes });
        Handoff {
            link: if from.rate < to.rate { from } else { to },
            received: decode.kv.clone(),
            receivers: decode.parallel.gpus_per_rank().into(),
            senders: prefill.parallel.gpus_per_rank().into(),
        }
    }

    /// The bytes that all GPUs move for a request of `tokens` tokens.
    pub fn bytes(&self, tokens: u32) -> u64 {
        (self.received.request_bytes(tokens) * self.receivers).round() as u64
    }

    pub fn time(&self, tokens: u32) -> SimDuration {
        let busiest = self.bytes(tokens) as f64 / self.receivers.min(self.senders);
        transfer_time(busiest, self.link.rate, self.link.latency_us)
    }
}

/// The way between a pool's GPUs and one tier of storage. The device's rates are each GPU's.
#[derive(Clone, Copy, Debug)]
pub struct TierLink {
    gpu_block_bytes: f64,
    gpus: f64,
    read_rate: f64,
    write_rate: f64,
    latency_us: f64,
}

impl TierLink {
    pub fn new(pool: &PricedPool, device: &StorageDevice) -> TierLink {
        TierLink {
            gpu_block_bytes: pool.kv.block_bytes,
            gpus: pool.parallel.gpus_per_rank().into(),
            read_rate: device.read_rate.min(pool.links.host_rate),
            write_rate: device.write_rate.min(pool.links.host_rate),
            latency_us: device.latency_us,
        }
    }

    /// The room that one block takes in the tier.
    pub fn block_bytes(&self) -> u64 {
        (self.gpu_block_bytes * self.gpus).ceil() as u64
    }

    pub fn read(&self, blocks: u32) -> SimDuration {
        transfer_time(f64::from(blocks) * self.gpu_block_bytes, self.read_rate, self.latency_us)
    }

    pub fn write(&self, blocks: u32) -> SimDuration {
        transfer_time(f64::from(blocks) * self.gpu_block_bytes, self.write_rate, self.latency_us)
    }
}

fn transfer_time(bytes: f64, rate: f64, latency_us: f64) -> SimDuration {
    SimDuration::from_micros_f64(if bytes > 0.0 { latency_us.max(bytes / rate) } else { 0.0 })
}
