//! Exchanges within a node.

use fleetwarp_formats::op_timings::{Collective, Timing};
use fleetwarp_formats::registry::draft::COLLECTIVES;
use fleetwarp_pricing::laws::ACTIVATION_BYTES;
use fleetwarp_pricing::laws::collective::CollectiveLaw;

use super::{Fitter, Term};

/// From one token's activations to a full step's.
const USUAL_BYTES: std::ops::RangeInclusive<f64> = 4096.0..=268_435_456.0;

pub fn fit(fitter: &mut Fitter, timings: &[Timing<Collective>]) {
    let chip = fitter.chip;
    for ((operation, gpus), calls) in fitter.groups(timings, |call| (operation(call), call.gpus)) {
        let Some(operation) = operation else { continue };
        let key = format!("{operation}_fp16_{gpus}rank_{}", chip.name.replace('-', "_"));
        let name = |stem| format!("collective_{stem}_{key}");
        let terms = [
            Term::micros(name("floor"), 5.0),
            Term::rate(name("transition_rate"), chip.nvlink_rate / 2.0),
            Term::micros(name("bulk_floor"), 15.0),
            // The rate is of the whole tensor, of which a GPU may send only half.
            Term::rate(name("peak_rate"), 2.0 * chip.nvlink_rate),
        ];
        let sizes = calls.iter().map(|(call, micros)| (ACTIVATION_BYTES * call.elements, *micros));
        let samples: Vec<_> = sizes.filter(|(bytes, _)| USUAL_BYTES.contains(bytes)).collect();
        let title = format!("{operation}, {gpus} GPUs");
        fitter.fit((COLLECTIVES, title), &terms, &samples, |values, bytes| {
            let (floor, transition_rate, peak_rate) = (values[0], values[1], values[3]);
            CollectiveLaw { floor, transition_rate, peak_rate, bulk_floor: Some(values[2]) }
                .time(*bytes)
        });
    }
}

/// The operation, if vLLM runs it as it was timed: in 16 bits, and an all-reduce by its own kernel
/// in a graph.
fn operation(call: &Collective) -> Option<&str> {
    let is_wide = ["bf16", "fp16"].contains(&call.format.as_str());
    match call.kind.as_str() {
        "graph" if is_wide => Some("all_reduce"),
        kind @ ("all_gather" | "reduce_scatter" | "alltoall") if is_wide => Some(kind),
        _ => None,
    }
}
