//! The part of a model that one GPU holds.

use crate::catalog::Speculator;
use crate::rank::{Block, Rank};

/// One pipeline stage.
pub(super) struct Stage<'a> {
    /// The model's own layers, and then the drafter's.
    pub layers: Vec<Block<'a>>,
    pub is_first: bool,
    pub is_last: bool,
    /// Only the last stage drafts.
    pub drafter: Option<&'a Speculator>,
    /// Whether it holds a vision encoder.
    pub encodes: bool,
}

impl<'a> Stage<'a> {
    pub fn all(rank: &'a Rank) -> Vec<Stage<'a>> {
        let has_encoder = rank.graph().encoder_weights > 0.0 && !rank.engine.language_model_only;
        let stage = |(stack, index): (&[usize], u32)| {
            let (is_first, is_last) = (index == 0, index + 1 == rank.parallel.pp);
            let drafter = rank.speculator().filter(|_| is_last);
            let layers = rank.layers(&[stack, drafter.map_or(&[], |it| &it.stack)].concat());
            Stage { layers, is_first, is_last, drafter, encodes: is_first && has_encoder }
        };
        rank.stages().into_iter().zip(0..).map(stage).collect()
    }
}
