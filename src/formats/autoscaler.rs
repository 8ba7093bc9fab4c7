//! The blocks of BLIS's `--policy-config` that change a fleet: its nodes, the life of an instance,
//! and the two autoscalers.

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::{Amount, Fraction, Int, Positive};
use fleetwarp_base::scalar::Whole;
use fleetwarp_fleet::scaling::{
    Analyzer, Autoscaler, ClusterAutoscaler, Delay, NodePool, SHORTEST_TICK, ScalingPolicy,
    TokenAnalyzer, check_tick,
};
use fleetwarp_warp::SimDuration;
use serde::Deserialize;

/// A longer delay was likely written in microseconds, as the keys beside it are.
const LONGEST_LIKELY_DELAY: SimDuration = SimDuration::from_micros(86_400_000_000);
const MAX_NODES: u32 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NodePoolKeys {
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

/// Warns of times that look as if they were written in the file's other unit.
pub(super) fn doubtful_units(policy: &ScalingPolicy, origin: &str) -> Vec<String> {
    let autoscaler = policy.autoscaler.clone().unwrap_or_default();
    let patience = policy.cluster_autoscaler.map(|it| it.patience);
    let in_micros = [
        ("autoscaler.scale_up_stabilization_window_us", autoscaler.up_window),
        ("autoscaler.scale_down_stabilization_window_us", autoscaler.down_window),
        ("autoscaler.scale_to_zero_idle_us", autoscaler.idle.unwrap_or_default()),
        ("autoscaler.scale_from_zero_hold_us", autoscaler.hold),
        ("cluster_autoscaler.pending_threshold_us", patience.unwrap_or_default()),
    ];
    let loading = policy.lifecycle.loading_delay.unwrap_or_default();
    let mut in_seconds = vec![
        ("instance_lifecycle.loading_delay".to_owned(), loading),
        ("autoscaler.hpa_scrape_delay".to_owned(), autoscaler.delay),
    ];
    for (index, pool) in policy.node_pools.iter().enumerate() {
        in_seconds.push((format!("node_pools[{index}].provisioning_delay"), pool.provisioning));
    }
    let short = in_micros.iter().filter(|it| it.1 > SimDuration::ZERO && it.1 < SHORTEST_TICK);
    let short = short.map(|(key, time)| {
        let count = time.micros();
        format!("{origin}: {key}: is in microseconds; for {count} s, write {count}000000")
    });
    let long = in_seconds.iter().filter(|it| it.1.mean.max(it.1.deviation) > LONGEST_LIKELY_DELAY);
    let long =
        long.map(|(key, _)| format!("{origin}: {key}: is in seconds, so this is over a day"));
    short.chain(long).collect()
}

pub(super) fn check_nodes(policy: &ScalingPolicy, origin: &str) -> Result<(), InputError> {
    let pools = &policy.node_pools;
    if policy.cluster_autoscaler.is_some() && pools.is_empty() {
        let remedy = "add `node_pools`, or remove it";
        return Err(InputError::new(origin, "cluster_autoscaler", "has no nodes", remedy));
    }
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

fn micros(key: Whole) -> SimDuration {
    SimDuration::from_micros(key.0)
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
        let usual = TokenAnalyzer::DEFAULT;
        let of_tokens = [
            ("kv_cache_threshold", self.kv_cache_threshold.map(|it| it.0), usual.usable_share),
            ("scale_up_threshold", self.scale_up_threshold.map(|it| it.0), usual.grow_above),
            ("scale_down_boundary", self.scale_down_boundary.map(|it| it.0), usual.shrink_below),
            ("avg_input_tokens", self.avg_input_tokens.map(|it| it.0), usual.prompt_tokens),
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
        Ok(Analyzer::Tokens(TokenAnalyzer {
            usable_share,
            grow_above,
            shrink_below,
            prompt_tokens,
        }))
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
