//! An engine's settings as a list, each with where its value came from.

use serde::Serialize;
use serde_json::{Value, json};

use super::{EngineSettings, Pool};

/// One setting, under vLLM's name.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    pub key: &'static str,
    pub value: Value,
    #[serde(flatten)]
    pub origin: Origin,
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "origin", rename_all = "snake_case")]
pub enum Origin {
    Stated,
    /// vLLM's default for this model and chip.
    Assumed,
    Overridden {
        requested: String,
        reason: &'static str,
    },
}

impl EngineSettings {
    /// The settings that bear on time and memory. `pool` is the one that they were resolved for.
    pub fn list(&self, pool: &Pool) -> Vec<Setting> {
        let (stated, keys) = (&pool.engine, &pool.engine.keys);
        let captures =
            keys.max_cudagraph_capture_size.is_some() || keys.cudagraph_capture_sizes.is_some();
        let budget = match self.kv_cache_memory_bytes {
            Some(bytes) => ("kv_cache_memory_bytes", json!(bytes), true),
            None => {
                let is_stated = keys.gpu_memory_utilization.is_some_and(|share| share.0 > 0.0);
                ("gpu_memory_utilization", json!(self.gpu_memory_utilization), is_stated)
            }
        };
        let count = |key, value: u32, stated: u32| (key, json!(value), stated > 0);
        let switch = |key, value: bool, stated: Option<bool>| (key, json!(value), stated.is_some());
        let mut settings = vec![
            (
                "max_model_len",
                json!(self.max_model_len),
                !self.max_model_len_is_auto && keys.max_model_len.is_some(),
            ),
            count("max_num_seqs", self.max_num_seqs, keys.max_num_seqs.0),
            count(
                "max_num_batched_tokens",
                self.max_num_batched_tokens,
                keys.max_num_batched_tokens.0,
            ),
            count("block_size", self.block_size, keys.block_size.0),
            budget,
            ("kv_cache_dtype", json!(self.kv_cache_dtype.name()), stated.kv_format.is_some()),
            switch("enable_prefix_caching", self.enable_prefix_caching, keys.enable_prefix_caching),
            switch(
                "enable_chunked_prefill",
                self.enable_chunked_prefill,
                keys.enable_chunked_prefill,
            ),
            switch("async_scheduling", self.async_scheduling, keys.async_scheduling),
            (
                "cudagraph_mode",
                json!(self.cudagraph_mode.name().to_uppercase()),
                stated.graph_mode.is_some(),
            ),
            ("max_cudagraph_capture_size", json!(self.max_cudagraph_capture_size), captures),
        ];
        if pool.parallel.ep() > 1 {
            let is_stated = keys.all2all_backend.is_some();
            settings.push(("all2all_backend", json!(self.all2all_backend), is_stated));
        }
        if pool.parallel.dcp > 1 {
            let is_stated = keys.dcp_comm_backend.is_some();
            settings.push(("dcp_comm_backend", json!(self.dcp_comm_backend), is_stated));
        }
        let setting =
            |(key, value, is_stated)| Setting { key, value, origin: self.origin(key, is_stated) };
        settings.into_iter().map(setting).collect()
    }

    fn origin(&self, key: &str, is_stated: bool) -> Origin {
        match self.overrides.iter().find(|it| it.key == key) {
            Some(it) => Origin::Overridden { requested: it.requested.clone(), reason: it.reason },
            None if is_stated => Origin::Stated,
            None => Origin::Assumed,
        }
    }
}
