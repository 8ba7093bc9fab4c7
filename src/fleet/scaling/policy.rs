//! What is stated of a fleet's nodes, of the life of an instance, and of BLIS's two autoscalers.

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::Amount;
use fleetwarp_warp::SimDuration;
use serde::Deserialize;

/// Shorter ticks would be most of a run's events, and no controller has them.
pub const SHORTEST_TICK: SimDuration = SimDuration::from_micros(10_000);

#[derive(Clone, Debug, Default)]
pub struct ScalingPolicy {
    pub node_pools: Vec<NodePool>,
    pub lifecycle: Lifecycle,
    pub autoscaler: Option<Autoscaler>,
    pub cluster_autoscaler: Option<ClusterAutoscaler>,
}

/// Drawn from a normal distribution, and floored at zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "DelayKeys")]
pub struct Delay {
    pub mean: SimDuration,
    pub deviation: SimDuration,
}

/// Identical nodes that are paid for whole.
#[derive(Clone, Debug)]
pub struct NodePool {
    pub name: String,
    pub chip: String,
    pub gpus_per_node: u32,
    pub gpu_memory_gib: f64,
    pub initial_nodes: u32,
    pub min_nodes: u32,
    pub max_nodes: u32,
    pub provisioning: Delay,
    pub node_hour_usd: Option<f64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Lifecycle {
    pub loading_delay: Option<Delay>,
    pub warm_start_initial_instances: bool,
    /// A storage device in the catalog.
    pub weight_source: Option<String>,
    pub drain_policy: DrainPolicy,
}

/// What becomes of the requests of a replica that is scaled away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum DrainPolicy {
    /// They all finish.
    #[default]
    Wait,
    /// They are lost.
    Immediate,
    /// Those that wait are routed again, and the others finish.
    Redirect,
}

#[derive(Clone, Debug)]
pub struct Autoscaler {
    /// Zero turns it off.
    pub interval: SimDuration,
    /// How long a signal must last.
    pub up_window: SimDuration,
    pub down_window: SimDuration,
    /// From a decision to its effect.
    pub delay: Delay,
    pub analyzer: Analyzer,
    pub min_replicas: u32,
    /// Every replica goes after this long without a request.
    pub idle: Option<SimDuration>,
    /// How long a request waits for a replica to start.
    pub hold: SimDuration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Analyzer {
    Tokens(TokenAnalyzer),
    /// One replica for each `target` requests in flight.
    InFlight {
        target: f64,
    },
}

/// Weighs the demand for KV tokens against their supply.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TokenAnalyzer {
    pub usable_share: f64,
    pub grow_above: f64,
    pub shrink_below: f64,
    pub prompt_tokens: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct ClusterAutoscaler {
    /// How long a replica waits for room before its node is ordered.
    pub patience: SimDuration,
    pub max_nodes: Option<u32>,
    pub min_nodes: u32,
    /// Empty nodes go while less than this share of a pool's GPUs is in use.
    pub low_water_mark: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a delay in seconds, such as {mean: 60, stddev: 10}")]
struct DelayKeys {
    mean: Option<Amount>,
    stddev: Option<Amount>,
}

impl Delay {
    pub fn exactly(mean: SimDuration) -> Delay {
        Delay { mean, deviation: SimDuration::ZERO }
    }
}

impl From<DelayKeys> for Delay {
    fn from(keys: DelayKeys) -> Delay {
        let seconds =
            |key: Option<Amount>| SimDuration::from_micros_f64(key.map_or(0.0, |it| it.0) * 1e6);
        Delay { mean: seconds(keys.mean), deviation: seconds(keys.stddev) }
    }
}

impl TokenAnalyzer {
    pub const DEFAULT: TokenAnalyzer = TokenAnalyzer {
        usable_share: 0.8,
        grow_above: 0.8,
        shrink_below: 0.4,
        prompt_tokens: 512.0,
    };
}

impl Default for Autoscaler {
    fn default() -> Autoscaler {
        Autoscaler {
            interval: SimDuration::ZERO,
            up_window: SimDuration::ZERO,
            down_window: SimDuration::ZERO,
            delay: Delay::default(),
            analyzer: Analyzer::Tokens(TokenAnalyzer::DEFAULT),
            min_replicas: 1,
            idle: None,
            hold: SimDuration::ZERO,
        }
    }
}

/// Refuses a period between ticks that is too short. Zero is no ticks.
pub fn check_tick(origin: &str, place: &str, period: SimDuration) -> Result<(), InputError> {
    if period == SimDuration::ZERO || period >= SHORTEST_TICK {
        return Ok(());
    }
    let problem = format!("a tick every {} microseconds is too often", period.micros());
    let remedy = format!("give at least {}; 30 s is 30000000", SHORTEST_TICK.micros());
    Err(InputError::new(origin, place, problem, remedy))
}
