//! BLIS's `--policy-config` file, as far as it sets how engines order their requests.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_yaml::Value;

use super::{InputError, yaml};

const AUTOSCALING: (&str, &str) =
    ("autoscaling is not simulated", "remove it, and compare fixed fleets with --num-instances");
const ROUTER: (&str, &str) =
    ("belongs to an older BLIS", "remove it, and describe the router with --router-config");
const REFUSED: [(&str, (&str, &str)); 6] = [
    ("node_pools", AUTOSCALING),
    ("instance_lifecycle", AUTOSCALING),
    ("autoscaler", AUTOSCALING),
    ("admission", ROUTER),
    ("routing", ROUTER),
    ("tenant_budgets", ROUTER),
];

/// The order in which an engine admits the requests that wait. Equals go by arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scheduler {
    Fcfs,
    PriorityFcfs,
    /// The shortest prompt first.
    Sjf,
    ReversePriority,
}

/// Which running request gives up its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Preemption {
    /// The one admitted last.
    Fcfs,
    /// The least urgent, and among equals the latest to arrive.
    Priority,
}

#[derive(Clone, Debug, Default)]
pub struct PolicySpec {
    pub scheduler: Option<Scheduler>,
    pub preemption: Option<Preemption>,
    /// By SLO class. Higher is more urgent.
    pub priorities: BTreeMap<String, i16>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    scheduler: Option<Scheduler>,
    preemption: Option<PreemptionKeys>,
    priority: Option<PriorityKeys>,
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

impl PolicySpec {
    pub fn read(path: &Path) -> Result<PolicySpec, InputError> {
        let origin = path.display();
        let document: Value = yaml::parse(&origin, &yaml::read_text(path)?)?;
        if let Some((key, (problem, remedy))) =
            REFUSED.iter().find(|it| document.get(it.0).is_some())
        {
            return Err(InputError::new(origin, key, problem, remedy));
        }
        let keys: Keys = yaml::decode(&origin, "", document)?;
        let priority = keys.priority.unwrap_or_default();
        if priority.policy.is_some() {
            let remedy = "remove it; a request's priority is that of its SLO class";
            return Err(InputError::new(origin, "priority.policy", ROUTER.0, remedy));
        }
        let preemption = keys.preemption.and_then(|preemption| preemption.policy);
        Ok(PolicySpec {
            scheduler: keys.scheduler,
            preemption,
            priorities: priority.slo_priorities,
        })
    }
}
