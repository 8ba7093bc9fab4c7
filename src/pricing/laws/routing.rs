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
        let (local, share) = (self.local_experts, self.local_experts / self.experts);
        // The standard deviations of a GPU's rows and touched experts, given those of all GPUs.
        let rows = picks * share;
        let rows_spread = ((1.0 - share) * rows * (1.0 + rows * self.skew / local)).sqrt();
        let touched_spread = ((1.0 - share) * local * missed * (1.0 - missed)).sqrt();
        let worst = self.worst_deviation();
        let touched = local * (1.0 - missed) * self.expert_imbalance + worst * touched_spread;
        ExpertLoad {
            picks,
            rows: rows * self.token_imbalance + worst * rows_spread,
            touched: touched.min(local),
        }
    }

    /// The part of all picks that the GPU gets in the long run.
    pub fn share(&self) -> f64 {
        self.local_experts / self.experts * self.token_imbalance
    }

    /// How many standard deviations the busiest GPU lies above the mean. This is within 5% of the
    /// expected largest of 2 to 256 normal draws. An imbalance that is stated takes its place.
    fn worst_deviation(&self) -> f64 {
        let is_stated = self.token_imbalance != 1.0 || self.expert_imbalance != 1.0;
        if self.skew == 0.0 || is_stated {
            return 0.0;
        }
        ((2.0 * libm::log(self.experts / self.local_experts)).sqrt() - 0.62).max(0.0)
    }
}
