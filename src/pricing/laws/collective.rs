//! An exchange among the GPUs of one node.

use fleetwarp_base::InputError;

use crate::catalog::{Chip, Collective};
use crate::{Coefficients, Quantity};

/// The group widths that registries tabulate.
const WIDTHS: [u32; 4] = [2, 4, 8, 16];

/// Rates are bytes a microsecond, of the whole tensor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CollectiveLaw {
    pub floor: f64,
    pub transition_rate: f64,
    pub peak_rate: f64,
    /// The floor of a second algorithm, which runs at the peak rate.
    pub bulk_floor: Option<f64>,
}

impl CollectiveLaw {
    /// A width that is not tabulated takes the next wider one, or else the widest.
    pub fn read(
        coefficients: &Coefficients,
        chip: &Chip,
        kind: Collective,
        ranks: u32,
    ) -> Result<CollectiveLaw, InputError> {
        let key = |width| format!("{}_fp16_{width}rank", name(kind));
        let wider = WIDTHS.into_iter().filter(|width| *width > ranks);
        let widths = [ranks].into_iter().chain(wider).chain(WIDTHS.into_iter().rev());
        let mut keys = widths.flat_map(|width| [for_chip(&key(width), chip), key(width)]);
        let found = keys.find(|key| coefficients.has(&format!("collective_floor_{key}")));
        let key = found.unwrap_or_else(|| for_chip(&key(ranks), chip));
        let get = |term, unit| coefficients.required(&format!("collective_{term}_{key}"), unit);
        let bulk_floor = format!("collective_bulk_floor_{key}");
        Ok(CollectiveLaw {
            floor: get("floor", Quantity::Micros)?,
            transition_rate: get("transition_rate", Quantity::Divisor)?,
            peak_rate: get("peak_rate", Quantity::Divisor)?,
            bulk_floor: coefficients.optional(&bulk_floor, Quantity::Micros)?,
        })
    }

    /// DeepEP's dispatch and combine together, if the registry has them for exactly this group.
    pub fn read_deepep(
        coefficients: &Coefficients,
        chip: &Chip,
        mode: &str,
        ranks: u32,
    ) -> Result<Option<CollectiveLaw>, InputError> {
        let key = for_chip(&format!("deepep_{mode}_{ranks}rank"), chip);
        let floor = coefficients.optional(&format!("moe_a2a_floor_{key}"), Quantity::Micros)?;
        let Some(floor) = floor else { return Ok(None) };
        let rate = coefficients.required(&format!("moe_a2a_rate_{key}"), Quantity::Divisor)?;
        Ok(Some(CollectiveLaw { floor, transition_rate: rate, peak_rate: rate, bulk_floor: None }))
    }

    pub fn time(&self, bytes: f64) -> f64 {
        let (small, large) = (self.floor + bytes / self.transition_rate, bytes / self.peak_rate);
        match self.bulk_floor {
            Some(floor) => small.min(floor + large),
            None => small.max(large),
        }
    }
}

/// The name that coefficients give `kind`.
pub fn name(kind: Collective) -> &'static str {
    match kind {
        Collective::AllReduce => "all_reduce",
        Collective::AllGather => "all_gather",
        Collective::ReduceScatter => "reduce_scatter",
        Collective::AllToAll => "alltoall",
    }
}

fn for_chip(key: &str, chip: &Chip) -> String {
    format!("{key}_{}", chip.name.replace('-', "_"))
}
