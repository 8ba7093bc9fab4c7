//! Judges an endpoint full by its scraped queue or KV usage. As a filter it drops the full ones.

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Parameters {
    queue_depth_threshold: f64,
    kv_cache_util_threshold: f64,
    metrics_staleness_threshold: GoDuration,
    staleness_policy: StalenessPolicy,
    headroom: f64,
}

#[derive(PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StalenessPolicy {
    Saturated,
    Ignore,
}

impl Default for Parameters {
    fn default() -> Self {
        Parameters {
            queue_depth_threshold: Thresholds::USUAL.queue,
            kv_cache_util_threshold: Thresholds::USUAL.kv_usage,
            metrics_staleness_threshold: GoDuration(SimDuration::from_micros(200_000)),
            staleness_policy: StalenessPolicy::Saturated,
            headroom: 0.0,
        }
    }
}

/// The scraped figures at which an endpoint is full.
#[derive(Clone, Copy)]
pub struct Thresholds {
    pub queue: f64,
    pub kv_usage: f64,
}

struct UtilizationDetector {
    thresholds: Thresholds,
    /// The thresholds with the headroom added.
    filter_limits: Thresholds,
    staleness: Option<Staleness>,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let thresholds = Thresholds::checked(
        setup,
        parameters.queue_depth_threshold,
        parameters.kv_cache_util_threshold,
    )?;
    let scale = 1.0 + setup.at_least_zero("headroom", parameters.headroom)?;
    let GoDuration(after) = parameters.metrics_staleness_threshold;
    let is_ignored = parameters.staleness_policy == StalenessPolicy::Ignore;
    let staleness = (after < setup.scrape_period()).then_some(Staleness { after, is_ignored });
    setup.reads().sample_ages |= staleness.is_some();
    let filter_limits =
        Thresholds { queue: thresholds.queue * scale, kv_usage: thresholds.kv_usage * scale };
    let detector = Arc::new(UtilizationDetector { thresholds, filter_limits, staleness });
    let filter = match staleness {
        Some(_) => Role::Filter(detector.clone()),
        None => Role::EndpointFilter(detector.clone()),
    };
    Ok(vec![Role::Detector(detector), filter])
}

impl Thresholds {
    pub const USUAL: Thresholds = Thresholds { queue: 5.0, kv_usage: 0.8 };

    pub fn checked(setup: &Setup, queue: f64, kv_usage: f64) -> Result<Thresholds, InputError> {
        setup.within("kvCacheUtilThreshold", kv_usage, 0.0..=1.0)?;
        Ok(Thresholds {
            queue: setup.positive("queueDepthThreshold", queue)?,
            kv_usage: setup.positive("kvCacheUtilThreshold", kv_usage)?,
        })
    }

    #[inline]
    pub fn pressure(self, endpoints: &Endpoints, endpoint: u32) -> f64 {
        let queue = f64::from(endpoints.waiting.get(endpoint)) / self.queue;
        queue.max(endpoints.kv_usage(endpoint) / self.kv_usage)
    }
}

impl Detector for UtilizationDetector {
    fn pressure(&self, endpoints: &Endpoints, endpoint: u32) -> f64 {
        self.thresholds.pressure(endpoints, endpoint)
    }

    fn reads_scrapes(&self) -> bool {
        true
    }

    fn staleness(&self) -> Option<Staleness> {
        self.staleness
    }
}

impl EndpointFilter for UtilizationDetector {
    fn keeps(&self, endpoints: &Endpoints, endpoint: u32) -> bool {
        f64::from(endpoints.waiting.get(endpoint)) < self.filter_limits.queue
            && endpoints.kv_usage(endpoint) < self.filter_limits.kv_usage
    }

    fn fails_open(&self) -> bool {
        true
    }
}

/// Samples that go stale make the verdict depend on the time, so it cannot be kept.
impl Filter for UtilizationDetector {
    fn filter(&self, decision: &Decision, _: &Memory, candidates: &mut EndpointSet) {
        let Decision { endpoints, now, .. } = *decision;
        let is_fresh =
            |at| self.staleness.is_none_or(|it| endpoints.sample_age(at, now) <= it.after);
        candidates.prefer(|endpoint| self.keeps(endpoints, endpoint) && is_fresh(endpoint));
    }
}
