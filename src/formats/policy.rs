//! BLIS's `--policy-config` file: how engines order their requests, and how the fleet scales.

use std::collections::BTreeMap;

use fleetwarp_base::{InputError, yaml};
use fleetwarp_engine::{Preemption, Scheduler};
use fleetwarp_fleet::policy::PolicySpec;
use fleetwarp_fleet::scaling::{Lifecycle, ScalingPolicy};
use serde::Deserialize;
use serde_yaml::Value;

use super::autoscaler::{self, AutoscalerKeys, ClusterAutoscalerKeys, NodePoolKeys};
use super::{Source, keda};

const ROUTER: (&str, &str) =
    ("belongs to an older BLIS", "remove it, and describe the router with ‹router_config›");
const ROUTER_KEYS: [&str; 3] = ["admission", "routing", "tenant_budgets"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    scheduler: Option<Scheduler>,
    preemption: Option<PreemptionKeys>,
    priority: Option<PriorityKeys>,
    node_pools: Option<Vec<NodePoolKeys>>,
    instance_lifecycle: Option<Lifecycle>,
    autoscaler: Option<AutoscalerKeys>,
    cluster_autoscaler: Option<ClusterAutoscalerKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PreemptionKeys {
    policy: Option<Preemption>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PriorityKeys {
    slo_priorities: BTreeMap<String, i16>,
    policy: Option<String>,
}

pub fn read(Source { origin, text }: &Source) -> Result<PolicySpec, InputError> {
    let documents = yaml::documents(origin, text)?;
    let is_here = |kind: &&str| documents.iter().any(|document| document["kind"] == *kind);
    if let Some(kind) = keda::KINDS.into_iter().find(is_here) {
        let problem = format!("a {kind} is not BLIS's policy file");
        return Err(InputError::new(origin, "kind", problem, "give it to ‹scaled_object›"));
    }
    let document: Value = yaml::parse(origin, text)?;
    if let Some(key) = ROUTER_KEYS.iter().find(|key| document.get(key).is_some()) {
        return Err(InputError::new(origin, key, ROUTER.0, ROUTER.1));
    }
    let keys: Keys = yaml::decode(origin, "", document)?;
    let priority = keys.priority.unwrap_or_default();
    if priority.policy.is_some() {
        let remedy = "remove it; a request's priority is that of its SLO class";
        return Err(InputError::new(origin, "priority.policy", ROUTER.0, remedy));
    }
    let preemption = keys.preemption.and_then(|preemption| preemption.policy);
    let scaling = ScalingPolicy {
        node_pools: keys.node_pools.into_iter().flatten().map(Into::into).collect(),
        lifecycle: keys.instance_lifecycle.unwrap_or_default(),
        autoscaler: keys.autoscaler.map(|keys| keys.read(origin)).transpose()?,
        cluster_autoscaler: keys.cluster_autoscaler.map(|keys| keys.read(origin)).transpose()?,
    };
    autoscaler::check_nodes(&scaling, origin)?;
    Ok(PolicySpec {
        origin: origin.clone(),
        warnings: autoscaler::doubtful_units(&scaling, origin),
        scaling,
        scheduler: keys.scheduler,
        preemption,
        priorities: priority.slo_priorities,
    })
}
