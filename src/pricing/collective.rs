//! The time of an exchange among the tensor-parallel ranks.

use super::rank::Rank;
use crate::spec::catalog::Collective;
use crate::spec::{InputError, Quantity};

/// The group widths that registries tabulate, widest first.
const WIDTHS: [u32; 4] = [16, 8, 4, 2];

/// One collective whose message grows with the rows of a step.
#[derive(Clone, Copy, Debug)]
pub(super) struct CollectiveLaw {
    floor: f64,
    transition_per_row: f64,
    peak_per_row: f64,
}

impl CollectiveLaw {
    pub fn new(rank: &Rank, kind: Collective, row_bytes: f64) -> Result<CollectiveLaw, InputError> {
        let width = tabulated_width(rank, kind)?;
        let get =
            |term, quantity| rank.coefficients.required(&name(rank, term, kind, width), quantity);
        let bytes = row_bytes * cross_node_factor(rank)?;
        Ok(CollectiveLaw {
            floor: get("floor", Quantity::Micros)?,
            transition_per_row: bytes / get("transition_rate", Quantity::Divisor)?,
            peak_per_row: bytes / get("peak_rate", Quantity::Divisor)?,
        })
    }

    pub fn time(&self, rows: f64) -> f64 {
        (self.floor + rows * self.transition_per_row).max(rows * self.peak_per_row)
    }
}

fn name(rank: &Rank, term: &str, kind: Collective, width: u32) -> String {
    let op = match kind {
        Collective::AllReduce => "all_reduce",
        Collective::AllGather => "all_gather",
        Collective::ReduceScatter => "reduce_scatter",
    };
    let chip = rank.platform.chip.name.replace('-', "_");
    format!("collective_{term}_{op}_fp16_{width}rank_{chip}")
}

/// A group wider than any that is ever tabulated takes the widest entry, and one narrower than
/// all takes the narrowest. Any other needs its own.
fn tabulated_width(rank: &Rank, kind: Collective) -> Result<u32, InputError> {
    let mut present = Vec::new();
    for width in WIDTHS {
        let floor =
            rank.coefficients.optional(&name(rank, "floor", kind, width), Quantity::Micros)?;
        present.extend(floor.map(|_| width));
    }
    let tp = rank.pool.tp;
    Ok(match (present.first(), present.last()) {
        (Some(&widest), _) if tp > WIDTHS[0] => widest,
        (_, Some(&narrowest)) if tp < narrowest => narrowest,
        _ => tp,
    })
}

/// The coefficients are NVLink's. A ring that leaves the node sends some of its hops over a
/// slower link, which is priced as that many more bytes.
fn cross_node_factor(rank: &Rank) -> Result<f64, InputError> {
    let (cluster, chip, ranks) = (&rank.scenario.cluster, &rank.platform.chip, rank.pool.tp);
    let per_node = cluster.gpus_per_node;
    let Some(fabric) = rank.platform.fabric.as_ref().filter(|_| ranks > per_node) else {
        return Ok(1.0);
    };
    let in_one_rack = cluster.gpus_per_rack.is_some_and(|gpus| ranks <= gpus);
    let link_rate = match chip.rack_rate.filter(|_| in_one_rack) {
        Some(rate) => rate,
        None => {
            let efficiency =
                rank.coefficients.optional("fabric_bandwidth_efficiency", Quantity::Efficiency)?;
            fabric.rate * efficiency.unwrap_or(1.0)
        }
    };
    let slow_hops = if ranks.is_multiple_of(per_node) {
        f64::from(ranks / per_node - 1) / f64::from(ranks - 1)
    } else {
        1.0
    };
    Ok(1.0 + (chip.nvlink_rate / link_rate - 1.0).max(0.0) * slow_hops)
}
