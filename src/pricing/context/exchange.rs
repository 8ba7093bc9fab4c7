//! The collectives that context parallelism adds to a layer's attention.

use fleetwarp_base::InputError;

use super::Work;
use crate::catalog::{Attention, Collective};
use crate::laws::ACTIVATION_BYTES;
use crate::links::{Exchange, Group};
use crate::rank::Rank;
use crate::{Cost, DcpBackend};

/// A latent prefill gathers its context in launches of up to this many tokens.
const GATHER_TOKENS: f64 = 65_536.0;

/// Sends queries to the GPUs that share the cache, and combines their results.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DecodeExchange {
    /// Each collective, with its bytes for one query.
    per_query: Vec<(Exchange, f64)>,
    /// A latent prefill fetches the context in place of sending its queries.
    per_context_token: Option<(Exchange, f64)>,
}

/// Gives every GPU the cache entries of the others' slices of the prompts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PrefillExchange {
    gather: Exchange,
    token_bytes: f64,
}

impl DecodeExchange {
    pub fn new(rank: &Rank, attention: &Attention) -> Result<Option<DecodeExchange>, InputError> {
        let parallel = rank.parallel;
        if parallel.dcp == 1 || attention.is_indexer() {
            return Ok(None);
        }
        let stride = if parallel.dcp == parallel.pcp { parallel.tp } else { 1 };
        let exchange = |kind| Exchange::new(rank, kind, Group::spaced(rank, parallel.dcp, stride));
        let (dcp, width) = (f64::from(parallel.dcp), f64::from(attention.head_width));
        let heads = f64::from(attention.query_heads) * dcp / f64::from(parallel.tp);
        let values = attention.kv_lora_rank.map_or(width, f64::from);
        let gather = exchange(Collective::AllGather)?;
        let mut per_query = vec![(gather, ACTIVATION_BYTES * heads * width)];
        // Each head's result comes with a 32-bit sum of its scores.
        match rank.engine.dcp_comm_backend {
            DcpBackend::AgRs => per_query.extend([
                (gather, 4.0 * dcp * heads),
                (exchange(Collective::ReduceScatter)?, ACTIVATION_BYTES * heads * values),
            ]),
            DcpBackend::A2a => per_query
                .push((exchange(Collective::AllToAll)?, heads * (ACTIVATION_BYTES * values + 4.0))),
        }
        let per_context_token = attention.is_latent().then_some((gather, ACTIVATION_BYTES * width));
        Ok(Some(DecodeExchange { per_query, per_context_token }))
    }

    pub fn cost(&self, work: &Work) -> Cost {
        let cached: f64 = work.batch.prefills.iter().map(|chunk| f64::from(chunk.computed)).sum();
        let (mut cost, mut queries) = (Cost::default(), f64::from(work.batch.decode_tokens));
        match self.per_context_token {
            Some((gather, bytes)) if cached > 0.0 => {
                let launches = (cached / GATHER_TOKENS).ceil();
                cost = gather.cost(bytes * cached / launches) * launches;
            }
            None if cached + queries > 0.0 => queries = work.tokens as f64,
            _ => {}
        }
        let exchanges = self.per_query.iter().filter(|_| queries > 0.0);
        exchanges.fold(cost, |sum, (exchange, bytes)| sum + exchange.cost(bytes * queries))
    }
}

impl PrefillExchange {
    /// One for each part of the cached vector.
    pub fn new(rank: &Rank, attention: &Attention) -> Result<Vec<PrefillExchange>, InputError> {
        let (pcp, tp) = (rank.parallel.pcp, rank.parallel.tp);
        if pcp == 1 {
            return Ok(Vec::new());
        }
        let gather = Exchange::new(rank, Collective::AllGather, Group::spaced(rank, pcp, tp))?;
        let rotary = attention.qk_rope_head_dim.unwrap_or(0);
        let widths = [attention.head_width - rotary, rotary].into_iter().filter(|width| *width > 0);
        let bytes = widths.map(|width| ACTIVATION_BYTES * f64::from(pcp) * f64::from(width));
        Ok(bytes.map(|token_bytes| PrefillExchange { gather, token_bytes }).collect())
    }

    pub fn cost(&self, work: &Work) -> Cost {
        match work.prefill_tokens {
            0 => Cost::default(),
            tokens => self.gather.cost(self.token_bytes * tokens as f64),
        }
    }
}
