//! vLLM's decisions: the scheduler and the KV cache.
