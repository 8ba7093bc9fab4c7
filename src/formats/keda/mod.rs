//! KEDA's ScaledObjects, with Prometheus triggers as llm-d's recipes have them, and plain HPAs.

mod autoscaler;
mod behavior;
mod query;

use std::collections::BTreeMap;

use fleetwarp_base::bounded::Int;
use fleetwarp_base::scalar::{Real, Text};
use fleetwarp_base::{InputError, yaml};
use fleetwarp_fleet::scaling::{Fallback, MetricType, ScaledObject, Sleep, Trigger};
use fleetwarp_warp::SimDuration;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::Source;
use behavior::BehaviorKeys;

const KIND: &str = "ScaledObject";
/// The kinds of manifest that are read here.
pub const KINDS: [&str; 2] = [KIND, autoscaler::KIND];
const BEHAVIOR: &str = "spec.advanced.horizontalPodAutoscalerConfig.behavior";
const MAX_REPLICAS: u32 = i32::MAX as u32;
const MAX_SECONDS: u32 = i32::MAX as u32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SpecKeys {
    scale_target_ref: TargetKeys,
    min_replica_count: Option<Int<0, MAX_REPLICAS>>,
    max_replica_count: Option<Int<1, MAX_REPLICAS>>,
    idle_replica_count: Option<Int<0, 0>>,
    polling_interval: Option<Int<1, MAX_SECONDS>>,
    cooldown_period: Option<Int<0, MAX_SECONDS>>,
    initial_cooldown_period: Option<Int<0, MAX_SECONDS>>,
    fallback: Option<Fallback>,
    advanced: Option<AdvancedKeys>,
    triggers: Vec<TriggerKeys>,
}

/// Its other keys say what kind of workload the name is that of.
#[derive(Deserialize)]
struct TargetKeys {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct AdvancedKeys {
    horizontal_pod_autoscaler_config: Option<HpaKeys>,
    scaling_modifiers: Option<BTreeMap<String, IgnoredAny>>,
    #[serde(rename = "restoreToOriginalReplicaCount")]
    _on_deletion: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HpaKeys {
    #[serde(rename = "name")]
    _name: Option<Text>,
    behavior: Option<BehaviorKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct TriggerKeys {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "name")]
    _name: Option<Text>,
    metric_type: Option<MetricType>,
    metadata: Value,
    #[serde(rename = "authenticationRef")]
    _authentication: Option<IgnoredAny>,
    use_cached_metrics: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PrometheusKeys {
    query: String,
    threshold: Real,
    activation_threshold: Option<Real>,
    ignore_null_values: Option<Text>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// The keys of a trigger's metadata that only say how to reach Prometheus.
const CONNECTION_KEYS: [&str; 9] = [
    "serverAddress",
    "metricName",
    "namespace",
    "authModes",
    "unsafeSsl",
    "customHeaders",
    "cortexOrgID",
    "queryParameters",
    "timeout",
];

/// The ScaledObjects and HPAs among the documents of `file`. Manifests of other kinds are passed over.
pub fn read(file: &Source, warnings: &mut Vec<String>) -> Result<Vec<ScaledObject>, InputError> {
    let mut documents = yaml::documents(&file.origin, &file.text)?;
    let listed = documents.iter().filter_map(|it| it["items"].as_sequence()).flatten();
    documents.extend(listed.cloned().collect::<Vec<_>>());
    documents.retain(|document| KINDS.iter().any(|kind| document["kind"] == *kind));
    if documents.is_empty() {
        let remedy =
            "give KEDA's manifest, or an HPA's; BLIS's policy file goes to ‹policy_config›";
        return Err(InputError::new(&file.origin, "kind", format!("no {KIND} is here"), remedy));
    }
    documents.iter().map(|document| object(&file.origin, document, warnings)).collect()
}

fn object(
    file: &str,
    body: &Value,
    warnings: &mut Vec<String>,
) -> Result<ScaledObject, InputError> {
    let name = body["metadata"]["name"].as_str().unwrap_or_default();
    if body["kind"] == autoscaler::KIND {
        return autoscaler::read(format!("{file}: {} `{name}`", autoscaler::KIND), body);
    }
    let origin = format!("{file}: {KIND} `{name}`");
    check_not_paused(&origin, &body["metadata"]["annotations"])?;
    let keys: SpecKeys = yaml::decode(&origin, "spec", body["spec"].clone())?;
    keys.check(&origin)?;
    let hpa = keys.advanced.unwrap_or_default().horizontal_pod_autoscaler_config;
    let behavior = hpa.and_then(|hpa| hpa.behavior).map(|keys| keys.read(&origin, BEHAVIOR));
    let triggers = keys.triggers.into_iter().enumerate().map(|(index, trigger)| {
        trigger.read(&origin, &format!("spec.triggers[{index}]"), warnings)
    });
    let min_replicas = keys.min_replica_count.unwrap_or_default().0;
    Ok(ScaledObject {
        target: keys.scale_target_ref.name,
        min_replicas: min_replicas.max(1),
        max_replicas: keys.max_replica_count.map_or(100, |it| it.0),
        sleep: (min_replicas == 0 || keys.idle_replica_count.is_some()).then(|| Sleep {
            polling_interval: seconds(keys.polling_interval.map_or(30, |it| it.0)),
            cooldown: seconds(keys.cooldown_period.map_or(300, |it| it.0)),
            initial_cooldown: seconds(keys.initial_cooldown_period.unwrap_or_default().0),
        }),
        fallback: keys.fallback,
        behavior: behavior.transpose()?,
        triggers: triggers.collect::<Result<_, _>>()?,
        origin,
    })
}

fn seconds(count: u32) -> SimDuration {
    SimDuration::from_micros(u64::from(count) * 1_000_000)
}

fn check_not_paused(origin: &str, annotations: &Value) -> Result<(), InputError> {
    let pauses = annotations.as_mapping().into_iter().flatten().find_map(|(key, value)| {
        let is_off = *value == "false" || *value == false;
        key.as_str().filter(|key| key.starts_with("autoscaling.keda.sh/paused") && !is_off)
    });
    pauses.map_or(Ok(()), |key| {
        let problem = format!("`{key}` pauses the scaling");
        Err(InputError::new(origin, "metadata.annotations", problem, "remove it"))
    })
}

impl SpecKeys {
    fn check(&self, origin: &str) -> Result<(), InputError> {
        let error = |key, problem, remedy| Err(InputError::new(origin, key, problem, remedy));
        let most = self.max_replica_count.map_or(100, |it| it.0);
        let modifiers = self.advanced.as_ref().and_then(|it| it.scaling_modifiers.as_ref());
        if self.min_replica_count.unwrap_or_default().0 > most {
            error("spec.minReplicaCount", "is above `maxReplicaCount`", "lower it")
        } else if self.triggers.is_empty() {
            error("spec.triggers", "is empty", "add a `prometheus` trigger")
        } else if modifiers.is_some_and(|keys| !keys.is_empty()) {
            let remedy = "remove it, and give each trigger a threshold";
            error("spec.advanced.scalingModifiers", "formulas are not simulated", remedy)
        } else {
            Ok(())
        }
    }
}

impl TriggerKeys {
    fn read(
        self,
        origin: &str,
        place: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Trigger, InputError> {
        let error = |key: &str, problem: &str, remedy: &str| {
            InputError::new(origin, format!("{place}.{key}"), problem, remedy)
        };
        if self.kind != "prometheus" {
            let problem = format!("`{}` triggers are not simulated", self.kind);
            return Err(error("type", &problem, "use `prometheus`"));
        }
        let keys: PrometheusKeys =
            yaml::decode(&origin, &format!("{place}.metadata"), self.metadata)?;
        if let Some(key) = keys.others.keys().find(|key| !CONNECTION_KEYS.contains(&key.as_str())) {
            let remedy = "remove the key or correct its spelling";
            return Err(error(&format!("metadata.{key}"), "is unknown", remedy));
        }
        if keys.threshold.0 <= 0.0 {
            return Err(error("metadata.threshold", "is not above 0", "raise it"));
        }
        let mut query = query::parse(&keys.query)
            .map_err(|(problem, remedy)| error("metadata.query", &problem, &remedy))?;
        let ignores_null =
            keys.ignore_null_values.map_or(Ok(true), |it| it.0.to_lowercase().parse());
        query.defaults_to_zero |= ignores_null.map_err(|_| {
            error("metadata.ignoreNullValues", "is neither true nor false", "write one of them")
        })?;
        let mut warn = |key, warning: &str| {
            warnings.push(format!("{origin}: {place}.{key}: {warning}"));
        };
        for label in query.ignored_labels() {
            warn("metadata.query", &format!("the matcher on `{label}` is taken to match all"));
        }
        if query.aggregate.is_none() && query.series.is_of_engines() {
            let warning = "has a series for each engine, and KEDA takes no answer of several, so \
                           it fails once two engines serve; put it under `sum`";
            warn("metadata.query", warning);
        }
        if self.use_cached_metrics == Some(true) {
            warn("useCachedMetrics", "is not modelled: the HPA reads a new value each time");
        }
        Ok(Trigger {
            query,
            metric_type: self.metric_type.unwrap_or_default(),
            threshold: keys.threshold.0,
            activation_threshold: keys.activation_threshold.unwrap_or_default().0,
        })
    }
}
