//! Keeps the endpoints whose load is at or under every one of some limits.

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct UtilizationFilter {
    conditions: Vec<Condition>,
    #[serde(default)]
    fallback_on_empty: bool,
    in_flight_load_producer_name: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Condition {
    metric: Metric,
    max_value: f64,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Metric {
    ActiveRequests,
    RunningRequests,
    WaitingQueue,
    KvCacheUtilization,
}

pub fn build(setup: &mut Setup) -> Built {
    let filter: UtilizationFilter = setup.parameters()?;
    for (index, condition) in filter.conditions.iter().enumerate() {
        setup.at_least_zero(&format!("conditions[{index}].maxValue"), condition.max_value)?;
        match condition.metric {
            Metric::ActiveRequests => {
                setup.in_flight_requests(filter.in_flight_load_producer_name.as_deref())?;
            }
            Metric::RunningRequests => setup.reads().running = true,
            Metric::WaitingQueue | Metric::KvCacheUtilization => {}
        }
    }
    Ok(vec![Role::EndpointFilter(Arc::new(filter))])
}

impl EndpointFilter for UtilizationFilter {
    fn keeps(&self, endpoints: &Endpoints, endpoint: u32) -> bool {
        let value = |metric| match metric {
            Metric::ActiveRequests => endpoints.in_flight.get(endpoint).into(),
            Metric::RunningRequests => endpoints.running.get(endpoint).into(),
            Metric::WaitingQueue => endpoints.waiting.get(endpoint).into(),
            Metric::KvCacheUtilization => endpoints.kv_usage(endpoint),
        };
        self.conditions.iter().all(|condition| value(condition.metric) <= condition.max_value)
    }

    fn fails_open(&self) -> bool {
        self.fallback_on_empty
    }
}
