//! An HPA's `behavior` block, with Kubernetes' defaults and bounds.

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::Int;
use fleetwarp_base::number::quantity;
use fleetwarp_base::scalar::Text;
use fleetwarp_fleet::scaling::{Behavior, Direction, Select, Step};
use fleetwarp_warp::SimDuration;
use serde::Deserialize;

use super::{MAX_REPLICAS, seconds};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct BehaviorKeys {
    scale_up: Option<DirectionKeys>,
    scale_down: Option<DirectionKeys>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct DirectionKeys {
    stabilization_window_seconds: Option<Int<0, 3600>>,
    select_policy: Option<Select>,
    policies: Option<Vec<LimitKeys>>,
    tolerance: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct LimitKeys {
    #[serde(rename = "type")]
    unit: Unit,
    value: Int<1, MAX_REPLICAS>,
    period_seconds: Int<1, 1800>,
}

#[derive(Deserialize)]
enum Unit {
    Pods,
    Percent,
}

impl BehaviorKeys {
    pub fn read(self, origin: &str, place: &str) -> Result<Behavior, InputError> {
        let (up, down) = (self.scale_up.unwrap_or_default(), self.scale_down.unwrap_or_default());
        Ok(Behavior {
            up: up.read(
                origin,
                &format!("{place}.scaleUp"),
                0,
                &[Step::Pods(4), Step::Percent(100)],
            )?,
            down: down.read(origin, &format!("{place}.scaleDown"), 300, &[Step::Percent(100)])?,
        })
    }
}

impl DirectionKeys {
    fn read(
        self,
        origin: &str,
        place: &str,
        usual_window_s: u32,
        usual_steps: &[Step],
    ) -> Result<Direction, InputError> {
        let error = |key: &str, problem: &str, remedy: &str| {
            InputError::new(origin, format!("{place}.{key}"), problem, remedy)
        };
        let limits: Vec<_> = match self.policies {
            None => usual_steps.iter().map(|step| (*step, seconds(15))).collect(),
            Some(policies) => policies.iter().map(LimitKeys::limit).collect(),
        };
        if limits.is_empty() {
            return Err(error("policies", "is empty", "list a policy, or remove the key"));
        }
        let tolerance = self.tolerance.map_or(Some(Direction::TOLERANCE), |it| quantity(&it.0));
        let bad_tolerance = || error("tolerance", "is not a share", "write it like 0.05 or 50m");
        Ok(Direction {
            window: seconds(self.stabilization_window_seconds.map_or(usual_window_s, |it| it.0)),
            select: self.select_policy.unwrap_or_default(),
            limits,
            tolerance: tolerance.ok_or_else(bad_tolerance)?,
        })
    }
}

impl LimitKeys {
    fn limit(&self) -> (Step, SimDuration) {
        let step = match self.unit {
            Unit::Pods => Step::Pods(self.value.0),
            Unit::Percent => Step::Percent(self.value.0),
        };
        (step, seconds(self.period_seconds.0))
    }
}
