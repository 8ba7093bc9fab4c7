//! Builds flow control's bands and finds their policies.

use std::collections::BTreeSet;

use fleetwarp_base::InputError;
use fleetwarp_warp::SimDuration;

use super::plugins::{Wiring, role};
use crate::flow::{Backlog, Band, FlowConfig};
use crate::plugins::{Role, registry};
use crate::saturation::Sensor;
use crate::sender::Sender;
use crate::spec::{BandSpec, FlowControlSpec};

pub fn build(
    wiring: &mut Wiring,
    spec: &FlowControlSpec,
    senders: &[Sender],
    sensors: &[Sensor],
) -> Result<FlowConfig, InputError> {
    let (place, name) =
        ("flowControl.usageLimitPolicyPluginRef", spec.usage_limit_policy.as_deref());
    let policy = wiring.named_or_default(place, name, registry::USAGE_LIMIT)?;
    let period = wiring.spec.scrape_period;
    let reads_scrapes = sensors.iter().any(|sensor| sensor.detector.reads_scrapes());
    let grace = if reads_scrapes { period } else { SimDuration::ZERO };
    let goes_stale = sensors.iter().any(|sensor| sensor.detector.staleness().is_some());
    let is_agent_identity = |role: &Role| matches!(role, Role::AgentIdentity).then_some(());
    let sessions_are_flows = wiring.all(is_agent_identity).next().is_some();
    Ok(FlowConfig {
        limit: limit(spec.max_requests, spec.max_bytes),
        usage_limit: wiring.role(place, policy, "a usage-limit policy", role!(UsageLimit))?,
        bands: bands(wiring, spec, senders)?,
        eviction_grace: spec.enable_eviction.then_some(grace),
        staleness_period: goes_stale.then_some(period),
        sessions_are_flows,
    })
}

/// The listed bands, band 0 and one for each other priority that a sender has.
fn bands(
    wiring: &mut Wiring,
    spec: &FlowControlSpec,
    senders: &[Sender],
) -> Result<Vec<Band>, InputError> {
    let negative = ("defaultNegativePriorityBand", spec.default_negative_band.as_ref());
    if let (key, Some(template)) = negative {
        // Its references must hold even if no sender comes to use it.
        band(wiring, key, template, -1)?;
    }
    let listed = spec.bands.iter().map(|band| band.priority);
    let priorities: BTreeSet<i32> =
        listed.chain([0]).chain(senders.iter().map(|it| it.priority)).collect();
    let build = |priority| match (spec.bands.iter().find(|it| it.priority == priority), negative) {
        (Some(listed), _) => {
            let key = format!("priorityBands[priority {priority}]");
            Ok(Band { is_permanent: true, ..band(wiring, &key, listed, priority)? })
        }
        (None, (key, Some(template))) if priority < 0 => band(wiring, key, template, priority),
        (None, _) => band(wiring, "defaultPriorityBand", &spec.default_band, priority),
    };
    priorities.into_iter().rev().map(build).collect()
}

fn band(
    wiring: &mut Wiring,
    key: &str,
    spec: &BandSpec,
    priority: i32,
) -> Result<Band, InputError> {
    let place = format!("flowControl.{key}.orderingPolicyRef");
    let ordering =
        wiring.named_or_default(&place, spec.ordering_policy.as_deref(), registry::ORDERING)?;
    let ordering = wiring.role(&place, ordering, "an ordering policy", role!(Ordering))?;
    let place = format!("flowControl.{key}.fairnessPolicyRef");
    let fairness_plugin =
        wiring.named_or_default(&place, spec.fairness_policy.as_deref(), registry::FAIRNESS)?;
    Ok(Band {
        priority,
        is_permanent: priority == 0,
        limit: limit(spec.max_requests, spec.max_bytes),
        flow_limit: limit(spec.max_requests_per_flow, spec.max_bytes_per_flow),
        ttl: spec.ttl,
        ordering,
        fairness: wiring.role(&place, fairness_plugin, "a fairness policy", role!(Fairness))?,
        fairness_plugin,
    })
}

/// 0 is no limit.
fn limit(requests: u64, bytes: u64) -> Backlog {
    let [requests, bytes] = [requests, bytes].map(|most| if most == 0 { u64::MAX } else { most });
    Backlog { requests, bytes }
}
