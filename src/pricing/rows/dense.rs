//! The kernels that every token passes through: linear layers, elementwise work and lookups.

use fleetwarp_base::InputError;

use super::{RowKernel, RowLaw};
use crate::catalog::{Elementwise, Gather, Gemm, Node, Split, WeightFormat};
use crate::laws::gemm::{GemmLaw, Matrix};
use crate::links::Group;
use crate::rank::{Block, Rank};
use crate::{Cost, Quantity};

pub(super) fn gemm(
    rank: &Rank,
    node: &Node,
    gemm: &Gemm,
    format: WeightFormat,
) -> Result<RowKernel, InputError> {
    let hidden = rank.graph().hidden_size;
    let by_column = node.split.map_or(gemm.k == hidden && gemm.n != hidden, |s| s == Split::Column);
    let [n, k, shards, tp] = [gemm.n, gemm.k, rank.shards(node), rank.parallel.tp].map(f64::from);
    let (n, k) = if by_column { (n / shards, k) } else { (n, k / shards) };
    let matrix = Matrix { n, k, weight_bytes: format.bytes };
    let on_this_chip =
        gemm.sharded_at_decode.filter(|it| Some(it.capability_family) == rank.chip().family());
    let small = on_this_chip.filter(|_| shards == 1.0).map(|it| {
        let least =
            if Group::tensor(rank).is_on_one_node() { 0 } else { it.min_tokens_across_nodes };
        ([least, it.max_tokens].map(f64::from), Matrix { n: n / tp, ..matrix })
    });
    let law = GemmLaw::read(&rank.coefficients, rank.chip(), format)?;
    Ok(RowKernel::new("gemm", RowLaw::Gemm(law, matrix, small)))
}

pub(super) fn elementwise(
    rank: &Rank,
    block: Block,
    node: &Node,
    traffic: &Elementwise,
) -> Result<RowKernel, InputError> {
    // As in BLIS, a final norm that states no width is free.
    let is_free = !block.is_layer || traffic.context.is_some();
    let usual = if is_free { 0.0 } else { 2.0 * rank.activation_bytes() };
    let cache = traffic.writes_cache.as_ref().and_then(|name| block.cache(name));
    let written = cache.map_or(0.0, |cache| cache.entry_bytes(rank.engine.kv_cache_dtype));
    let bytes = traffic.bytes_per_token.map_or(usual, f64::from) + written;
    let share = f64::from(rank.shards(node)) * f64::from(traffic.per_tokens);
    Ok(RowKernel::traffic("elementwise", bytes / share / rank.memory_rate()?))
}

pub(super) fn gather(rank: &Rank, table: &Gather) -> Result<RowKernel, InputError> {
    let bytes =
        f64::from(table.rows_per_token) * f64::from(table.row_bytes) * rank.table_share(table);
    let names = ["host_gather_rate_uva", "host_link_bandwidth"].map(str::to_owned);
    let names = names.into_iter().filter(|_| rank.is_on_host(table));
    let rate = rank.coefficients.first(names, Quantity::Divisor)?;
    Ok(RowKernel::traffic("gather", bytes / rate.map_or_else(|| rank.memory_rate(), Ok)?))
}

/// Whether the registry prices the fused kernels that mix hyper-connections' four streams.
pub(super) fn has_mhc_law(rank: &Rank) -> bool {
    let names = ["mhc_floor_pre", "mhc_rate_pre", "mhc_floor_post", "mhc_rate_post"];
    names.iter().all(|name| rank.coefficients.has(name))
}

pub(super) fn is_in_fused_mhc(rank: &Rank, node: &Node) -> bool {
    node.role.starts_with("hc_") && node.role.contains("_fn") && has_mhc_law(rank)
}

pub(super) fn mhc(rank: &Rank, role: &str) -> Result<Vec<RowKernel>, InputError> {
    let kernel = |part| {
        let get = |term, unit| rank.coefficients.required(&format!("mhc_{term}_{part}"), unit);
        let fixed = Cost::sm(get("floor", Quantity::Micros)?);
        let per_row = Cost::sm(4.0 * rank.activation_bytes() / get("rate", Quantity::Divisor)?);
        Ok(RowKernel::new("elementwise", RowLaw::Linear { fixed, per_row }))
    };
    role.split('_').filter(|word| matches!(*word, "pre" | "post")).map(kernel).collect()
}
