//! The blocks of BLIS's `--policy-config` that change a fleet: its nodes, the life of an instance,
//! and the two autoscalers.

use serde::Deserialize;

use super::workload::scalar::Whole;
use crate::base::InputError;
use crate::base::bounded::{Amount, Fraction, Int, Positive};
use crate::warp::SimDuration;

/// Shorter ticks would be most of a run's events, and no controller has them.
const SHORTEST_TICK: SimDuration = SimDuration::from_micros(10_000);
/// A longer delay was likely written in microseconds, as the keys beside it are.
const LONGEST_LIKELY_DELAY: SimDuration = SimDuration::from_micros(86_400_000_000);
const MAX_NODES: u32 = 1 << 20;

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
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "NodePoolKeys")]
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
    /// Weighs the demand for KV tokens against their supply.
    Tokens { usable_share: f64, grow_above: f64, shrink_below: f64, prompt_tokens: f64 },
    /// One replica for each `target` requests in flight.
    InFlight { target: f64 },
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NodePoolKeys {
    name: String,
    gpu_type: String,
    gpus_per_node: Int<1, 1024>,
    gpu_memory_gib: Positive,
    #[serde(default)]
    initial_nodes: Int<0, MAX_NODES>,
    #[serde(default)]
    min_nodes: Int<0, MAX_NODES>,
    max_nodes: Int<1, MAX_NODES>,
    provisioning_delay: Option<Delay>,
    cost_per_hour: Option<Amount>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AutoscalerKeys {
    interval_us: Whole,
    scale_up_stabilization_window_us: Whole,
    scale_down_stabilization_window_us: Whole,
    hpa_scrape_delay: Option<Delay>,
    analyzer: Option<AnalyzerKeys>,
    scale_to_zero_idle_us: Whole,
    scale_from_zero_hold_us: Whole,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct AnalyzerKeys {
    kind: Option<AnalyzerKind>,
    kv_cache_threshold: Option<Fraction>,
    scale_up_threshold: Option<Fraction>,
    scale_down_boundary: Option<Fraction>,
    avg_input_tokens: Option<Amount>,
    signal: Option<Signal>,
    target: Option<Positive>,
    min_replicas: Option<Int<0, MAX_NODES>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum AnalyzerKind {
    Default,
    Threshold,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Signal {
    InFlight,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ClusterAutoscalerKeys {
    #[serde(rename = "policy")]
    _policy: Option<NodeGrowth>,
    pending_threshold_us: Whole,
    max_nodes_per_pool: Int<0, MAX_NODES>,
    scale_down: Option<NodeRemoval>,
    low_water_mark: Option<Fraction>,
    min_nodes_per_pool: Int<0, MAX_NODES>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum NodeGrowth {
    PendingDriven,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum NodeRemoval {
    BinPack,
    None,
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

impl From<NodePoolKeys> for NodePool {
    fn from(keys: NodePoolKeys) -> NodePool {
        NodePool {
            name: keys.name,
            chip: keys.gpu_type,
            gpus_per_node: keys.gpus_per_node.0,
            gpu_memory_gib: keys.gpu_memory_gib.0,
            initial_nodes: keys.initial_nodes.0,
            min_nodes: keys.min_nodes.0,
            max_nodes: keys.max_nodes.0,
            provisioning: keys.provisioning_delay.unwrap_or_default(),
            // BLIS cannot tell a price of 0 from none.
            node_hour_usd: keys.cost_per_hour.map(|it| it.0).filter(|price| *price > 0.0),
        }
    }
}

impl ScalingPolicy {
    /// Warns of times that look as if they were written in the file's other unit.
    pub fn doubtful_units(&self, origin: &str) -> Vec<String> {
        let autoscaler = self.autoscaler.clone().unwrap_or_default();
        let patience = self.cluster_autoscaler.map(|it| it.patience);
        let in_micros = [
            ("autoscaler.scale_up_stabilization_window_us", autoscaler.up_window),
            ("autoscaler.scale_down_stabilization_window_us", autoscaler.down_window),
            ("autoscaler.scale_to_zero_idle_us", autoscaler.idle.unwrap_or_default()),
            ("autoscaler.scale_from_zero_hold_us", autoscaler.hold),
            ("cluster_autoscaler.pending_threshold_us", patience.unwrap_or_default()),
        ];
        let loading = self.lifecycle.loading_delay.unwrap_or_default();
        let mut in_seconds = vec![
            ("instance_lifecycle.loading_delay".to_owned(), loading),
            ("autoscaler.hpa_scrape_delay".to_owned(), autoscaler.delay),
        ];
        for (index, pool) in self.node_pools.iter().enumerate() {
            in_seconds.push((format!("node_pools[{index}].provisioning_delay"), pool.provisioning));
        }
        let short = in_micros.iter().filter(|it| it.1 > SimDuration::ZERO && it.1 < SHORTEST_TICK);
        let short = short.map(|(key, time)| {
            let count = time.micros();
            format!("{origin}: {key}: is in microseconds; for {count} s, write {count}000000")
        });
        let long =
            in_seconds.iter().filter(|it| it.1.mean.max(it.1.deviation) > LONGEST_LIKELY_DELAY);
        let long =
            long.map(|(key, _)| format!("{origin}: {key}: is in seconds, so this is over a day"));
        short.chain(long).collect()
    }

    pub(super) fn check(&self, origin: &str) -> Result<(), InputError> {
        if self.cluster_autoscaler.is_some() && self.node_pools.is_empty() {
            let remedy = "add `node_pools`, or remove it";
            return Err(InputError::new(origin, "cluster_autoscaler", "has no nodes", remedy));
        }
        check_node_pools(origin, &self.node_pools)
    }
}

fn check_node_pools(origin: &str, pools: &[NodePool]) -> Result<(), InputError> {
    for (index, pool) in pools.iter().enumerate() {
        let error = |key: &str, problem: String, remedy: &str| {
            Err(InputError::new(origin, format!("node_pools[{index}].{key}"), problem, remedy))
        };
        if pool.max_nodes < pool.initial_nodes.max(pool.min_nodes) {
            let problem = "is below `initial_nodes` or `min_nodes`".to_owned();
            return error("max_nodes", problem, "raise it");
        }
        if let Some(twin) =
            pools[..index].iter().find(|it| it.chip.eq_ignore_ascii_case(&pool.chip))
        {
            let problem = format!("is also that of `{}`", twin.name);
            return error("gpu_type", problem, "give each chip one node pool");
        }
    }
    Ok(())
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

fn micros(key: Whole) -> SimDuration {
    SimDuration::from_micros(key.0)
}

impl Default for Autoscaler {
    fn default() -> Autoscaler {
        AutoscalerKeys::default().read("").expect("the defaults are valid")
    }
}

impl AutoscalerKeys {
    pub fn read(self, origin: &str) -> Result<Autoscaler, InputError> {
        let interval = micros(self.interval_us);
        check_tick(origin, "autoscaler.interval_us", interval)?;
        let analyzer = self.analyzer.unwrap_or_default();
        Ok(Autoscaler {
            interval,
            up_window: micros(self.scale_up_stabilization_window_us),
            down_window: micros(self.scale_down_stabilization_window_us),
            delay: self.hpa_scrape_delay.unwrap_or_default(),
            min_replicas: analyzer.min_replicas.map_or(1, |it| it.0),
            analyzer: analyzer.read(origin)?,
            idle: Some(micros(self.scale_to_zero_idle_us)).filter(|it| *it > SimDuration::ZERO),
            hold: micros(self.scale_from_zero_hold_us),
        })
    }
}

impl AnalyzerKeys {
    fn read(self, origin: &str) -> Result<Analyzer, InputError> {
        let error = |key: &str, problem: &str, remedy: &str| {
            InputError::new(origin, format!("autoscaler.analyzer.{key}"), problem, remedy)
        };
        // In BLIS, 0 asks for the default.
        let of_tokens = [
            ("kv_cache_threshold", self.kv_cache_threshold.map(|it| it.0), 0.8),
            ("scale_up_threshold", self.scale_up_threshold.map(|it| it.0), 0.8),
            ("scale_down_boundary", self.scale_down_boundary.map(|it| it.0), 0.4),
            ("avg_input_tokens", self.avg_input_tokens.map(|it| it.0), 512.0),
        ]
        .map(|(key, stated, default)| (key, stated.filter(|it| *it > 0.0), default));
        if self.kind == Some(AnalyzerKind::Threshold) {
            if let Some((key, ..)) = of_tokens.iter().find(|it| it.1.is_some()) {
                return Err(error(key, "is not read by `kind: threshold`", "remove it"));
            }
            let remedy = "give the requests in flight that one replica should hold";
            let target = self.target.ok_or_else(|| error("target", "is missing", remedy))?;
            return Ok(Analyzer::InFlight { target: target.0 });
        }
        if self.target.is_some() || self.signal.is_some() {
            let problem = "`signal` and `target` belong to another analyzer";
            return Err(error("kind", problem, "write `kind: threshold`, or remove them"));
        }
        let [usable_share, grow_above, shrink_below, prompt_tokens] =
            of_tokens.map(|(_, stated, default)| stated.unwrap_or(default));
        if shrink_below >= grow_above {
            let problem = format!("{shrink_below} is not below `scale_up_threshold`");
            return Err(error("scale_down_boundary", &problem, "lower it"));
        }
        Ok(Analyzer::Tokens { usable_share, grow_above, shrink_below, prompt_tokens })
    }
}

impl ClusterAutoscalerKeys {
    pub fn read(self, origin: &str) -> Result<ClusterAutoscaler, InputError> {
        let (min_nodes, max_nodes) = (self.min_nodes_per_pool.0, self.max_nodes_per_pool.stated());
        let error = |key: &str, problem: &str, remedy: &str| {
            Err(InputError::new(origin, format!("cluster_autoscaler.{key}"), problem, remedy))
        };
        if max_nodes.is_some_and(|most| most < min_nodes) {
            return error("max_nodes_per_pool", "is below `min_nodes_per_pool`", "raise it");
        }
        let low_water_mark = match (self.scale_down, self.low_water_mark) {
            (Some(NodeRemoval::None), Some(_)) => {
                return error("low_water_mark", "no node is removed", "use `scale_down: bin-pack`");
            }
            (Some(NodeRemoval::None), None) => 0.0,
            (_, mark) => mark.map_or(1.0, |it| it.0),
        };
        let patience = micros(self.pending_threshold_us);
        Ok(ClusterAutoscaler { patience, max_nodes, min_nodes, low_water_mark })
    }
}
