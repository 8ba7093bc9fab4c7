//! Prefers the endpoints with the most free KV cache, as scraped.

use crate::plugins::prelude::*;

struct KvCacheUtilizationScorer;

pub fn build(setup: &mut Setup) -> Built {
    setup.no_parameters();
    Ok(vec![Role::LoadScorer(Arc::new(KvCacheUtilizationScorer))])
}

impl LoadScorer for KvCacheUtilizationScorer {
    fn score(&self, endpoints: &Endpoints, _: Scale, endpoint: u32) -> f64 {
        1.0 - endpoints.kv_usage(endpoint)
    }
}
