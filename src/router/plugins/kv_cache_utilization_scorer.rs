//! Prefers the endpoints with the most free KV cache, as scraped.

use super::{Endpoints, InputError, LoadScorer, Parameters, Plugin};

struct KvCacheUtilizationScorer;

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    parameters.expect_none()?;
    Ok(Plugin::LoadScorer(Box::new(KvCacheUtilizationScorer)))
}

impl LoadScorer for KvCacheUtilizationScorer {
    fn score(&self, endpoints: &Endpoints, endpoint: u32) -> f64 {
        1.0 - endpoints.kv_usage(endpoint)
    }
}
