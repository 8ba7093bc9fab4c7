//! Arrival processes.

/// The distribution of the time between one client's requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gaps {
    Constant { gap_us: f64 },
    Exponential { mean_us: f64 },
    Gamma { shape: f64, scale_us: f64 },
    Weibull { shape: f64, scale_us: f64 },
}

impl Gaps {
    /// `cv` is the coefficient of variation.
    pub fn weibull(mean_us: f64, cv: f64) -> Gaps {
        let shape = weibull_shape(cv);
        Gaps::Weibull { shape, scale_us: mean_us / libm::tgamma(1.0 + 1.0 / shape) }
    }

    pub fn mean_us(self) -> f64 {
        match self {
            Gaps::Constant { gap_us: mean_us } | Gaps::Exponential { mean_us } => mean_us,
            Gaps::Gamma { shape, scale_us } => shape * scale_us,
            Gaps::Weibull { shape, scale_us } => scale_us * libm::tgamma(1.0 + 1.0 / shape),
        }
    }

    pub(super) fn shorten(&mut self, factor: f64) {
        let (Gaps::Constant { gap_us: scale_us }
        | Gaps::Exponential { mean_us: scale_us }
        | Gaps::Gamma { scale_us, .. }
        | Gaps::Weibull { scale_us, .. }) = self;
        *scale_us /= factor;
    }

    /// The square of the coefficient of variation.
    pub fn squared_cv(self) -> f64 {
        match self {
            Gaps::Constant { .. } => 0.0,
            Gaps::Exponential { .. } => 1.0,
            Gaps::Gamma { shape, .. } => 1.0 / shape,
            Gaps::Weibull { shape, .. } => libm::expm1(weibull_spread(shape)),
        }
    }
}

/// ln(cv² + 1), which is ln(Γ(1 + 2/k) / Γ(1 + 1/k)²) at shape k and falls as k rises.
fn weibull_spread(shape: f64) -> f64 {
    libm::lgamma(1.0 + 2.0 / shape) - 2.0 * libm::lgamma(1.0 + 1.0 / shape)
}

/// The Weibull shape that has this `cv`, by bisection.
fn weibull_shape(cv: f64) -> f64 {
    let target = libm::log1p(cv * cv);
    let (mut low, mut high) = (0.1, 200.0);
    for _ in 0..60 {
        let shape = (low + high) / 2.0;
        if weibull_spread(shape) > target {
            low = shape;
        } else {
            high = shape;
        }
    }
    low
}
