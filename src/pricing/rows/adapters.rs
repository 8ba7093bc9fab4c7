//! LoRA adapters: their weights, and the kernels that apply them.
//!
//! vLLM gives every linear layer and every expert a slot for each adapter (0.32.0,
//! `lora/utils.py:232`), in 16 bits. Tensor parallelism leaves whole the side of each pair of
//! matrices that the layer's own weights have whole (`lora/layers/base_linear.py`).

use fleetwarp_base::InputError;
use fleetwarp_warp::SimDuration;

use super::{RowKernel, RowLaw};
use crate::catalog::{Dtype, Node, Op, WeightFormat};
use crate::cost::tally;
use crate::laws::ACTIVATION_BYTES;
use crate::laws::gemm::{GemmLaw, Matrix};
use crate::laws::routing::Routing;
use crate::rank::Rank;
use crate::{Deployment, Quantity};

/// The values that vLLM's `max_lora_rank` can take (`config/lora.py`).
const SLOT_RANKS: [u32; 9] = [1, 8, 16, 32, 64, 128, 256, 320, 512];

/// One kernel clears a buffer, one shrinks the inputs into it, and one expands that.
const LAUNCHES: f64 = 3.0;

/// Prices the adapters of one pool. Figures are the mean over its pipeline stages, for one GPU.
#[derive(Clone, Debug, PartialEq)]
pub struct AdapterPricer {
    /// Each layer, with the times that a stage runs it.
    layers: Vec<(f64, Adapted)>,
    /// The rank of every slot. The kernels read a whole slot, whatever its adapter's own rank.
    pub slot_rank: u32,
    law: GemmLaw,
    /// The gap before each kernel.
    gap: f64,
}

/// One GPU's part of a linear layer, or of one projection of the routed experts.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Adapted {
    inputs: f64,
    outputs: f64,
    /// The projections that are fused in it, each of which shrinks the inputs for itself.
    parts: f64,
    /// With the number of data-parallel ranks whose tokens reach the experts.
    routing: Option<(Routing, f64)>,
}

impl AdapterPricer {
    /// For `deployment`, with slots that hold an adapter of `highest_rank`.
    pub fn build(deployment: &Deployment, highest_rank: u32) -> Result<AdapterPricer, InputError> {
        let rank = Rank::new(deployment)?;
        let mut layers: Vec<(f64, Adapted)> = Vec::new();
        for block in rank.layers(&rank.graph().stack) {
            let count = block.count / f64::from(rank.parallel.pp);
            for node in rank.nodes(block) {
                for layer in Adapted::all(node, &RowKernel::of(&rank, block, node)?) {
                    tally(&mut layers, count, layer);
                }
            }
        }
        let law = GemmLaw::read(&rank.coefficients, rank.chip(), WeightFormat::plain(Dtype::Bf16))?;
        // Matrices this thin hide no traffic behind arithmetic. A shrink writes 32-bit values, and
        // an expand reads and writes 16-bit ones.
        let (input_bytes, output_bytes) = (ACTIVATION_BYTES, 2.0 * ACTIVATION_BYTES);
        let slot_rank = SLOT_RANKS.into_iter().find(|slot| *slot >= highest_rank);
        Ok(AdapterPricer {
            layers,
            slot_rank: slot_rank.unwrap_or(highest_rank),
            law: GemmLaw { input_bytes, output_bytes, ..law },
            gap: rank.coefficients.or_zero("host_launch_per_kernel", Quantity::Micros)?,
        })
    }

    /// The bytes of an adapter of `rank`.
    pub fn bytes(&self, rank: u32) -> f64 {
        let values = |(count, layer): &(f64, Adapted)| {
            let copies = layer.routing.map_or(1.0, |(routing, _)| routing.local_experts);
            count * copies * (layer.parts * layer.inputs + layer.outputs)
        };
        ACTIVATION_BYTES * f64::from(rank) * self.layers.iter().map(values).sum::<f64>()
    }

    /// What a stage's step gains when `adapters` share `tokens` of its batch evenly.
    pub fn price(&self, adapters: usize, tokens: f64) -> SimDuration {
        if adapters == 0 || tokens == 0.0 {
            return SimDuration::ZERO;
        }
        let (adapters, rank) = (adapters as f64, f64::from(self.slot_rank));
        let micros = |(count, layer): &(f64, Adapted)| {
            let (rows, copies) = layer.routing.map_or((tokens, adapters), |(routing, dp)| {
                let touched = routing.load(tokens * dp / adapters).touched;
                (routing.load(tokens * dp).rows, adapters * touched)
            });
            let weight_bytes = copies * ACTIVATION_BYTES;
            let shrink = Matrix { n: layer.parts * rank, k: layer.inputs, weight_bytes };
            let expand = Matrix { n: layer.outputs, k: rank, weight_bytes };
            let kernels = self.law.cost(shrink, rows) + self.law.cost(expand, rows);
            count * (kernels.total() + LAUNCHES * self.gap)
        };
        SimDuration::from_micros_f64(self.layers.iter().map(micros).sum())
    }
}

impl Adapted {
    /// The layers among `kernels`, which are those of `node`.
    fn all(node: &Node, kernels: &[RowKernel]) -> Vec<Adapted> {
        let mut layers = Vec::new();
        for kernel in kernels {
            match kernel.law {
                RowLaw::Gemm(_, Matrix { n, k, .. }, _) => {
                    // Shared experts begin with their gate and up projections.
                    let is_gated = matches!(node.op, Op::Experts(_)) && layers.is_empty();
                    let parts = if is_gated { 2.0 } else { fused_parts(&node.role) };
                    layers.push(Adapted { inputs: k, outputs: n, parts, routing: None });
                }
                RowLaw::TiledExperts(_, shape, routing, dp)
                | RowLaw::RampedExperts(_, shape, routing, dp) => {
                    let (hidden, inner, routing) = (shape.hidden, shape.inner, Some((routing, dp)));
                    layers.extend([
                        Adapted { inputs: hidden, outputs: 2.0 * inner, parts: 2.0, routing },
                        Adapted { inputs: inner, outputs: hidden, parts: 1.0, routing },
                    ]);
                }
                RowLaw::Linear { .. } | RowLaw::Exchange { .. } => {}
            }
        }
        layers
    }
}

fn fused_parts(role: &str) -> f64 {
    match role {
        "in_proj_qkvz" => 4.0,
        "qkv_proj" => 3.0,
        "qkv_a_proj" | "in_proj_ba" | "index_wk_weights_proj" => 2.0,
        _ if role.ends_with("gate_up") => 2.0,
        _ => 1.0,
    }
}
