//! How much of a step's routed work falls on the busiest GPU.

/// One layer's experts, and one GPU's part of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Routing {
    pub experts: f64,
    pub top_k: f64,
    /// The experts that the GPU holds, whole or in slices.
    pub local_experts: f64,
    /// The variance of the experts' popularity, which has a gamma distribution of mean 1.
    pub skew: f64,
    /// The GPU's tokens, and its experts that get any, over the mean GPU's.
    pub token_imbalance: f64,
    pub expert_imbalance: f64,
}

/// The work of one grouped GEMM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExpertLoad {
    /// The (token, expert) pairs on all GPUs.
    pub picks: f64,
    /// Those on this GPU.
    pub rows: f64,
    /// This GPU's experts that get any token.
    pub touched: f64,
}

impl Routing {
    /// The expected load when `tokens` reach the layer.
    pub fn load(&self, tokens: f64) -> ExpertLoad {
        let passed_over = 1.0 - self.top_k / self.experts;
        let missed = if self.skew == 0.0 {
            libm::pow(passed_over, tokens)
        } else {
            let odds = libm::pow(passed_over, -self.skew) - 1.0;
            libm::pow(1.0 + tokens * odds, -1.0 / self.skew)
        };
        let picks = tokens * self.top_k;
        ExpertLoad {
            picks,
            rows: picks * self.local_experts / self.experts * self.token_imbalance,
            touched: self.local_experts * ((1.0 - missed) * self.expert_imbalance).min(1.0),
        }
    }
}
