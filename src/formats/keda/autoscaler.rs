//! Kubernetes' own HorizontalPodAutoscalers, whose metrics an adapter takes from Prometheus.

use std::collections::BTreeMap;

use fleetwarp_base::bounded::Int;
use fleetwarp_base::number::quantity;
use fleetwarp_base::scalar::Text;
use fleetwarp_base::{InputError, yaml};
use fleetwarp_fleet::scaling::{MetricType, ScaledObject, Trigger};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::behavior::BehaviorKeys;
use super::{MAX_REPLICAS, TargetKeys, query};

pub const KIND: &str = "HorizontalPodAutoscaler";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SpecKeys {
    scale_target_ref: TargetKeys,
    min_replicas: Option<Int<0, MAX_REPLICAS>>,
    max_replicas: Int<1, MAX_REPLICAS>,
    #[serde(default)]
    metrics: Vec<MetricKeys>,
    behavior: Option<BehaviorKeys>,
    #[serde(rename = "targetCPUUtilizationPercentage")]
    _cpu: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct MetricKeys {
    #[serde(rename = "type")]
    kind: String,
    pods: Option<SourceKeys>,
    external: Option<SourceKeys>,
    object: Option<SourceKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SourceKeys {
    metric: NameKeys,
    target: GoalKeys,
    #[serde(rename = "describedObject")]
    _object: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NameKeys {
    name: String,
    selector: Option<SelectorKeys>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct SelectorKeys {
    match_labels: BTreeMap<String, Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct GoalKeys {
    #[serde(rename = "type")]
    kind: MetricType,
    value: Option<Text>,
    average_value: Option<Text>,
}

/// As the ScaledObject for which KEDA would make this HPA.
pub(super) fn read(origin: String, body: &Value) -> Result<ScaledObject, InputError> {
    let keys: SpecKeys = yaml::decode(&origin, "spec", body["spec"].clone())?;
    let error = |key, problem, remedy| Err(InputError::new(&origin, key, problem, remedy));
    let (min_replicas, max_replicas) =
        (keys.min_replicas.map_or(1, |it| it.0), keys.max_replicas.0);
    if min_replicas == 0 {
        let remedy = "set it to 1, or scale to zero with a ScaledObject";
        return error("spec.minReplicas", "an HPA's own scaling to zero is not simulated", remedy);
    } else if min_replicas > max_replicas {
        return error("spec.minReplicas", "is above `maxReplicas`", "lower it");
    } else if keys.metrics.is_empty() {
        let problem = "is empty, so the HPA follows CPU usage, which is not simulated";
        return error("spec.metrics", problem, "add a `Pods` or an `External` metric");
    }
    let metrics = keys.metrics.into_iter().enumerate();
    let triggers = metrics.map(|(index, it)| it.read(&origin, &format!("spec.metrics[{index}]")));
    Ok(ScaledObject {
        target: keys.scale_target_ref.name,
        min_replicas,
        max_replicas,
        triggers: triggers.collect::<Result<_, _>>()?,
        behavior: keys.behavior.map(|it| it.read(&origin, "spec.behavior")).transpose()?,
        sleep: None,
        fallback: None,
        origin,
    })
}

impl MetricKeys {
    fn read(self, origin: &str, place: &str) -> Result<Trigger, InputError> {
        let error = |key: &str, problem: &str, remedy: &str| {
            InputError::new(origin, format!("{place}.{key}"), problem, remedy)
        };
        let source = match &self.kind[..] {
            "Pods" => self.pods,
            "External" => self.external,
            "Object" => self.object,
            other => {
                let problem = format!("`{other}` metrics are not simulated");
                return Err(error("type", &problem, "use `Pods`, `External` or `Object`"));
            }
        };
        let block = self.kind.to_lowercase();
        let SourceKeys { metric, target, .. } =
            source.ok_or_else(|| error(&block, "is missing", "add it, or change `type`"))?;
        let (key, goal) = match target.kind {
            MetricType::Value => ("value", target.value),
            _ => ("averageValue", target.average_value),
        };
        let threshold = goal.and_then(|it| quantity(&it.0)).filter(|it| *it > 0.0);
        let threshold = threshold.ok_or_else(|| {
            let place = format!("{block}.target.{key}");
            error(&place, "is not a quantity above 0", "write it like 5 or 800m")
        })?;
        let labels = metric.selector.unwrap_or_default().match_labels;
        let query = query::of_metric(&metric.name, labels.into_iter().map(|it| (it.0, it.1.0)))
            .map_err(|(problem, remedy)| {
                error(&format!("{block}.metric.name"), &problem, &remedy)
            })?;
        let metric_type = match (&self.kind[..], target.kind) {
            ("Pods", MetricType::Value) => {
                return Err(error("pods.target.type", "cannot be `Value`", "use `AverageValue`"));
            }
            ("Pods", _) if !query.series.is_of_engines() => {
                return Err(error("type", "the series is the router's", "use `External`"));
            }
            ("Pods", _) => MetricType::Pods,
            (_, kind) => kind,
        };
        Ok(Trigger { query, metric_type, threshold, activation_threshold: 0.0 })
    }
}
