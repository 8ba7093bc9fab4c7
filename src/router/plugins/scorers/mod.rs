//! Scorers that go by load or by cached prefixes.

pub mod active_request;
pub mod kv_cache_utilization;
pub mod load_aware;
pub mod media_cache;
pub mod no_hit_lru;
pub mod prefix_cache;
pub mod queue;
pub mod token_load;
