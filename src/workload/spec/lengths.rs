//! What a client's prompts and replies are made of.

/// The bound on a prefix, an input and an output, so that their sum fits in a `u32`.
pub const MAX_TOKENS: u32 = 1_000_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Lengths {
    /// The prompt's text after the prefix.
    pub input: TokenDistribution,
    pub output: TokenDistribution,
    pub media: Vec<Medium>,
    /// The percentage of a reply that is reasoning.
    pub reasoning: Option<TokenDistribution>,
}

/// The images, the audio or the video of a prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Medium {
    /// Its place in that list of three.
    pub kind: usize,
    pub items: TokenDistribution,
    pub tokens_an_item: TokenDistribution,
}

/// Draws from `shape` are rounded, then clamped to `min..=max`.
#[derive(Clone, Debug, PartialEq)]
pub struct TokenDistribution {
    pub shape: TokenShape,
    pub min: u32,
    /// From `min` to [`MAX_TOKENS`].
    pub max: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TokenShape {
    Constant(u32),
    /// Every count from `min` to `max` is as likely.
    Uniform,
    Gaussian {
        mean: f64,
        std_dev: f64,
    },
    Exponential {
        mean: f64,
    },
    Lognormal {
        mu: f64,
        sigma: f64,
    },
    /// Pareto with probability `mix_weight`, and otherwise lognormal.
    ParetoLognormal {
        alpha: f64,
        xm: f64,
        mu: f64,
        sigma: f64,
        mix_weight: f64,
    },
    /// Ascending counts, each with the probability of it or less. The last probability is 1.
    Empirical(Vec<(u32, f64)>),
}

impl TokenDistribution {
    /// Needs `min <= max <= MAX_TOKENS`. As in BLIS, it gives 0 only if both bounds are 0.
    pub fn new(shape: TokenShape, min: u32, max: u32) -> TokenDistribution {
        TokenDistribution { shape, min: min.max(1).min(max), max }
    }
}

impl Lengths {
    pub fn text(input: TokenDistribution, output: TokenDistribution) -> Lengths {
        Lengths { input, output, media: Vec::new(), reasoning: None }
    }
}
