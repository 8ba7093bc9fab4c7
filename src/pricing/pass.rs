//! The part of a forward pass whose time depends only on its number of rows: all but attention.

use super::collective::CollectiveLaw;
use super::gemm::GemmLaw;
use super::rank::{ACTIVATION_BYTES, Part, Rank};
use crate::spec::InputError;
use crate::spec::catalog::{Collective, Node, Op};

/// Larger steps are rare and long, so they are priced from the laws and the table stays small.
const MAX_TABLE_ROWS: u32 = 1 << 14;

/// The layers or the head, tabulated by rows.
#[derive(Clone, Debug)]
pub(super) struct Pass {
    table: Box<[f64]>,
    /// Each law, with the times that a step runs it.
    laws: Vec<(f64, Law)>,
    /// The kernels that the graph's nodes launch, attention's included.
    pub launches: f64,
}

#[derive(Clone, Copy, Debug)]
enum Law {
    Gemm(GemmLaw),
    Traffic { per_row: f64 },
    Collective(CollectiveLaw),
}

impl Pass {
    /// Prices `part`, with a table for steps of up to `most_rows`.
    pub fn new(rank: &Rank, part: Part, most_rows: u32) -> Result<Pass, InputError> {
        let mut pass = Pass { table: Box::default(), laws: Vec::new(), launches: 0.0 };
        for (count, node) in rank.nodes(part) {
            pass.laws.extend(Law::of(rank, part, node)?.map(|law| (count, law)));
            // Attention writes the cache in one kernel and attends in another.
            pass.launches += count * if matches!(node.op, Op::Attention(_)) { 2.0 } else { 1.0 };
        }
        if part == Part::Head && rank.pool.tp > 1 {
            let logits = ACTIVATION_BYTES * f64::from(rank.platform.graph.vocab_size);
            let gather = CollectiveLaw::new(rank, Collective::AllGather, logits)?;
            pass.laws.push((1.0, Law::Collective(gather)));
        }
        let rows = 0..=u64::from(most_rows.min(MAX_TABLE_ROWS));
        pass.table = rows.map(|rows| pass.evaluate(rows)).collect();
        Ok(pass)
    }

    #[inline]
    pub fn time(&self, rows: u64) -> f64 {
        let tabulated = usize::try_from(rows).ok().and_then(|rows| self.table.get(rows));
        tabulated.copied().unwrap_or_else(|| self.evaluate(rows))
    }

    #[cold]
    fn evaluate(&self, rows: u64) -> f64 {
        self.laws.iter().map(|(count, law)| count * law.time(rows as f64)).sum()
    }
}

impl Law {
    /// The law of `node`, unless it is priced elsewhere or is free.
    fn of(rank: &Rank, part: Part, node: &Node) -> Result<Option<Law>, InputError> {
        let activation = ACTIVATION_BYTES * f64::from(rank.platform.graph.hidden_size);
        Ok(Some(match node.op {
            Op::Attention(_) => return Ok(None),
            Op::Elementwise { bytes_per_token: None } if part == Part::Head => return Ok(None),
            Op::Elementwise { bytes_per_token } => {
                let bytes = bytes_per_token.unwrap_or(2.0 * activation);
                Law::Traffic { per_row: bytes / f64::from(rank.shards(node)) / rank.memory_rate()? }
            }
            Op::Gemm(gemm) => {
                let (weights, format) = rank.weights(part, node, gemm);
                Law::Gemm(GemmLaw::new(rank, weights, format)?)
            }
            Op::Collective { kind, bytes_per_token } => {
                let bytes = bytes_per_token.unwrap_or(activation);
                Law::Collective(CollectiveLaw::new(rank, kind, bytes)?)
            }
        }))
    }

    fn time(&self, rows: f64) -> f64 {
        match self {
            Law::Gemm(law) => law.time(rows),
            Law::Traffic { per_row } => per_row * rows,
            Law::Collective(law) => law.time(rows),
        }
    }
}
