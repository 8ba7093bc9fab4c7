mod adapters;
mod blis;
mod formats;
mod kernel_support;
mod laws;
mod measured;
mod memory;
mod memory_parts;
mod ops;
mod parallelism;
mod physics;
mod runs;
mod start_up_logs;
mod toy;
mod transfers;

use super::*;
use crate::formats::Catalog;
use crate::formats::scenario::Library;
use crate::formats::testing::{load, load_from, priced_from};

fn build(scenario: &str, settings: &[&str]) -> Result<PricedPool, InputError> {
    priced_from(&Library::open(None, None)?, scenario, settings)
}

/// The microseconds of a step with `decodes` requests of one `context`, and chunks given as
/// scheduled and computed tokens.
fn step(pool: &PricedPool, decodes: u32, context: u32, chunks: &[(u32, u32)]) -> f64 {
    let prefills: Vec<_> =
        chunks.iter().map(|&(scheduled, computed)| PrefillChunk { scheduled, computed }).collect();
    let decode_context = u64::from(decodes) * u64::from(context);
    let batch = BatchShape {
        decodes,
        decode_tokens: decodes,
        decode_context,
        prefills: &prefills,
        ..BatchShape::default()
    };
    pool.steps.price(&batch).micros() as f64
}

fn kv_tokens(pool: &PricedPool) -> f64 {
    pool.kv.capacity_tokens as f64
}
