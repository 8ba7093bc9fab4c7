//! A service's routers: what they run, how many there are, and how long their messages take.

use std::str::FromStr;

use fleetwarp_router::spec::RouterSpec;
use fleetwarp_warp::SimDuration;
use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct Routing {
    /// Each shard's.
    pub spec: RouterSpec,
    pub hub: Option<RouterSpec>,
    /// `None` is left to the spec, as is the layout.
    pub shards: Option<u32>,
    pub layout: Option<RouterLayout>,
    /// From a router to an instance, and again back.
    pub network_latency: SimDuration,
    /// From a client to the routers.
    pub gateway_latency: SimDuration,
    /// What KV events take to reach a router's index, beyond the network's latency.
    pub kv_event_delay: SimDuration,
    /// The bound on each scrape timer's offset.
    pub scrape_jitter: SimDuration,
    pub max_open_requests: Option<u64>,
}

/// How router shards divide the fleet and the traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RouterLayout {
    /// A shard owns a slice of the fleet, and traffic is split evenly.
    Cells,
    /// Every shard sees every instance.
    Replicas,
    /// Cells, chosen by load.
    Hub,
}

impl FromStr for RouterLayout {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<RouterLayout, Self::Err> {
        RouterLayout::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}
