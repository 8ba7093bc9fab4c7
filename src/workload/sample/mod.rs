//! Draws gaps, token counts and whole requests.
//!
//! The variates are built on `libm` so that every platform draws the same bits. `rand_distr` cannot
//! promise that: it calls the platform's `exp`, `ln` and `powf` as soon as any crate in the build
//! enables `num-traits/std`, and `hdrhistogram` does.

#[cfg(test)]
mod tests;

use fleetwarp_warp::{SimDuration, SimTime};
use rand::distr::Open01;
use rand::{Rng, RngExt};
use rand_chacha::ChaCha8Rng;

use super::request::Extra;
use super::spec::{Gaps, Lengths, MAX_TOKENS, Prefix, TokenDistribution, TokenShape};
use super::{Prompt, Request};

/// Draws from one random stream.
pub struct Sampler {
    rng: ChaCha8Rng,
    /// Normal variates come in pairs, and most requests need two.
    spare_normal: Option<f64>,
}

/// What a request says, before it is given a sender and a time.
pub struct Drawn {
    prefix: Option<Prefix>,
    /// After the prefix.
    pub input_tokens: u32,
    output_tokens: u32,
    extra: Option<Box<Extra>>,
}

impl Drawn {
    #[inline]
    pub fn sent(
        self,
        id: u64,
        client: u32,
        arrival: SimTime,
        timeout: Option<SimDuration>,
    ) -> Request {
        let Drawn { prefix, input_tokens, output_tokens, extra } = self;
        let deadline = timeout.map_or(SimTime::NEVER, |timeout| arrival + timeout);
        let prompt = Prompt::after(prefix, input_tokens);
        Request { id, arrival, deadline, client, prompt, output_tokens, extra }
    }
}

impl Sampler {
    pub fn new(rng: ChaCha8Rng) -> Sampler {
        Sampler { rng, spare_normal: None }
    }

    /// The time to a client's next request, in microseconds. It may be infinite, but is never NaN.
    pub fn gap_us(&mut self, gaps: Gaps) -> f64 {
        match gaps {
            Gaps::Constant { gap_us } => gap_us,
            Gaps::Exponential { mean_us } => mean_us * self.exponential(),
            Gaps::Gamma { shape, scale_us } => scale_us * self.gamma(shape),
            Gaps::Weibull { shape, scale_us } => {
                scale_us * libm::pow(self.exponential(), 1.0 / shape)
            }
        }
    }

    /// The part of a stretch of time that one gap takes, if it and `later` more are scaled to fill it.
    ///
    /// The sum of the later gaps is drawn whole, as a gamma variate with their mean and variance.
    /// That is exact for every process but Weibull, and needs no second pass over the gaps.
    pub fn share_of_first(&mut self, gaps: Gaps, later: u64) -> f64 {
        let (later, spread) = (later as f64, gaps.squared_cv());
        let first = self.gap_us(gaps) / gaps.mean_us();
        let rest = if spread > 0.0 { spread * self.gamma(later / spread) } else { later };
        let share = first / (first + rest);
        if share.is_nan() { 1.0 / (1.0 + later) } else { share }
    }

    /// `mean` rounded up or down at random, so that many small means still add up to their sum.
    pub fn rounded(&mut self, mean: f64) -> u64 {
        mean as u64 + u64::from(mean.fract() > 0.0 && self.uniform() < mean.fract())
    }

    #[inline]
    pub fn request(&mut self, lengths: &Lengths, prefix: Option<Prefix>) -> Drawn {
        let input_tokens = self.tokens(&lengths.input);
        let output_tokens = self.tokens(&lengths.output).max(1);
        let mut drawn = Drawn { prefix, input_tokens, output_tokens, extra: None };
        if !lengths.media.is_empty() || lengths.reasoning.is_some() {
            self.add_extras(lengths, &mut drawn);
        }
        drawn
    }

    fn add_extras(&mut self, lengths: &Lengths, drawn: &mut Drawn) {
        let extra = drawn.extra.get_or_insert_default();
        for medium in &lengths.media {
            for _ in 0..self.tokens(&medium.items) {
                let tokens =
                    self.tokens(&medium.tokens_an_item).min(MAX_TOKENS - drawn.input_tokens);
                extra.media_tokens[medium.kind] += tokens;
                drawn.input_tokens += tokens;
            }
        }
        if let Some(percent) = &lengths.reasoning {
            extra.reason_percent = self.tokens(percent).min(100) as u8;
        }
    }

    pub fn tokens(&mut self, distribution: &TokenDistribution) -> u32 {
        let drawn = match distribution.shape {
            TokenShape::Constant(tokens) => tokens.into(),
            TokenShape::Uniform => {
                self.rng.random_range(distribution.min..=distribution.max).into()
            }
            TokenShape::Gaussian { mean, std_dev } => mean + std_dev * self.normal(),
            TokenShape::Exponential { mean } => mean * self.exponential(),
            TokenShape::Lognormal { mu, sigma } => libm::exp(mu + sigma * self.normal()),
            TokenShape::ParetoLognormal { alpha, xm, mu, sigma, mix_weight } => {
                if self.uniform() < mix_weight {
                    xm * libm::exp(self.exponential() / alpha)
                } else {
                    libm::exp(mu + sigma * self.normal())
                }
            }
            TokenShape::Empirical(ref table) => {
                let quantile = self.uniform();
                table[table.partition_point(|&(_, up_to)| up_to < quantile)].0.into()
            }
        };
        // The cast saturates, so a draw of any size ends within the bounds.
        ((drawn + 0.5) as u32).clamp(distribution.min, distribution.max)
    }

    /// Uniform between 0 and 1, both excluded.
    fn uniform(&mut self) -> f64 {
        self.rng.sample(Open01)
    }

    fn exponential(&mut self) -> f64 {
        -libm::log(self.uniform())
    }

    /// Marsaglia's polar method. Coordinates of 32 bits reach 9 standard deviations.
    pub fn normal(&mut self) -> f64 {
        if let Some(spare) = self.spare_normal.take() {
            return spare;
        }
        // The half keeps the point off the origin, and the range symmetric.
        let coordinate = |bits: u64| (f64::from(bits as i32) + 0.5) / f64::from(1u32 << 31);
        loop {
            let bits = self.rng.next_u64();
            let (x, y) = (coordinate(bits), coordinate(bits >> 32));
            let square = x * x + y * y;
            if square < 1.0 {
                let stretch = (-2.0 * libm::log(square) / square).sqrt();
                self.spare_normal = Some(y * stretch);
                return x * stretch;
            }
        }
    }

    /// Marsaglia and Tsang's method (2000), at scale 1.
    fn gamma(&mut self, shape: f64) -> f64 {
        if shape < 1.0 {
            return self.gamma(shape + 1.0) * libm::pow(self.uniform(), 1.0 / shape);
        }
        let d = shape - 1.0 / 3.0;
        loop {
            let z = self.normal();
            let root = 1.0 + z / (9.0 * d).sqrt();
            let v = root * root * root;
            if v > 0.0 && -self.exponential() < 0.5 * z * z + d * (1.0 - v + libm::log(v)) {
                return d * v;
            }
        }
    }
}
