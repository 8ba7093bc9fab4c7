//! An engine's KV offload tiers, as they are stated.

/// The storage class of host memory.
pub const HOST_MEMORY: &str = "cpu_dram";
pub const THREADS: u32 = 16;

/// The tiers of each engine of a pool.
#[derive(Clone, Debug, PartialEq)]
pub struct OffloadSpec {
    /// The file or flag, for messages.
    pub origin: String,
    /// The one that loads into the GPU, then the others in the order that they are asked.
    pub tiers: Vec<TierSpec>,
    pub chunk: Chunk,
    pub is_prompt_only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TierSpec {
    /// The tier's key path, for messages.
    pub place: String,
    /// A storage class of the catalog.
    pub class: String,
    pub capacity: Capacity,
    pub read_threads: u32,
    pub write_threads: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Capacity {
    EngineBytes(f64),
    GpuBytes(f64),
    Blocks(u32),
    Unlimited,
}

/// What a tier stores and loads as one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chunk {
    Blocks(u32),
    Tokens(u32),
}

impl OffloadSpec {
    /// One tier in the host's memory.
    pub fn cpu_blocks(blocks: u32) -> OffloadSpec {
        let tier = TierSpec::new(String::new(), HOST_MEMORY, Capacity::Blocks(blocks));
        OffloadSpec::of_tiers("‹kv_cpu_blocks›", vec![tier])
    }

    pub fn of_tiers(origin: &str, tiers: Vec<TierSpec>) -> OffloadSpec {
        OffloadSpec {
            origin: origin.to_owned(),
            tiers,
            chunk: Chunk::Blocks(1),
            is_prompt_only: true,
        }
    }
}

impl TierSpec {
    pub fn new(place: String, class: &str, capacity: Capacity) -> TierSpec {
        TierSpec {
            place,
            class: class.to_owned(),
            capacity,
            read_threads: THREADS,
            write_threads: THREADS,
        }
    }
}
