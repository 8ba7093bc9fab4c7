//! Time by the resource that it occupies, and where a step books it.

use std::ops::{Add, Mul};

/// Microseconds on each resource. They follow one another, so they add up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub sm: f64,
    pub hbm: f64,
    pub nvlink: f64,
    pub nic: f64,
    pub host: f64,
}

impl Cost {
    pub fn sm(sm: f64) -> Cost {
        Cost { sm, ..Cost::default() }
    }

    pub fn hbm(hbm: f64) -> Cost {
        Cost { hbm, ..Cost::default() }
    }

    pub fn host(host: f64) -> Cost {
        Cost { host, ..Cost::default() }
    }

    /// Arithmetic and memory traffic, of which the longer hides the share `overlap` of the shorter.
    #[inline]
    pub fn joined(sm: f64, hbm: f64, overlap: f64) -> Cost {
        let shown = 1.0 - overlap;
        let (sm, hbm) = if sm < hbm { (shown * sm, hbm) } else { (sm, shown * hbm) };
        Cost { sm, hbm, ..Cost::default() }
    }

    #[inline]
    pub fn total(self) -> f64 {
        self.sm + self.hbm + self.nvlink + self.nic + self.host
    }

    #[inline]
    fn zip(self, other: Cost, join: impl Fn(f64, f64) -> f64) -> Cost {
        Cost {
            sm: join(self.sm, other.sm),
            hbm: join(self.hbm, other.hbm),
            nvlink: join(self.nvlink, other.nvlink),
            nic: join(self.nic, other.nic),
            host: join(self.host, other.host),
        }
    }
}

impl Add for Cost {
    type Output = Cost;

    #[inline]
    fn add(self, other: Cost) -> Cost {
        self.zip(other, f64::add)
    }
}

impl Mul<f64> for Cost {
    type Output = Cost;

    #[inline]
    fn mul(self, times: f64) -> Cost {
        self.zip(self, |time, _| time * times)
    }
}

/// Where a step's costs go. An `f64` only adds them up, which lets a step use its tables.
pub(super) trait Ledger {
    fn book(&mut self, operation: &'static str, cost: Cost);

    /// Books `micros` for many operations at once, or returns false if it wants each of them.
    fn book_sum(&mut self, micros: f64) -> bool;

    fn total(&self) -> f64;
}

impl Ledger for f64 {
    #[inline]
    fn book(&mut self, _: &'static str, cost: Cost) {
        *self += cost.total();
    }

    #[inline]
    fn book_sum(&mut self, micros: f64) -> bool {
        *self += micros;
        true
    }

    #[inline]
    fn total(&self) -> f64 {
        *self
    }
}

/// A step's cost by operation, in the order in which each first runs.
#[derive(Clone, Debug, Default)]
pub struct Breakdown(pub Vec<(&'static str, Cost)>);

impl Breakdown {
    pub fn sum(&self) -> Cost {
        self.0.iter().fold(Cost::default(), |sum, (_, cost)| sum + *cost)
    }
}

impl Ledger for Breakdown {
    fn book(&mut self, operation: &'static str, cost: Cost) {
        match self.0.iter_mut().find(|(name, _)| *name == operation) {
            Some((_, sum)) => *sum = *sum + cost,
            None if cost.total() > 0.0 => self.0.push((operation, cost)),
            None => {}
        }
    }

    fn book_sum(&mut self, _: f64) -> bool {
        false
    }

    fn total(&self) -> f64 {
        self.sum().total()
    }
}

/// Counts `kernel` this many more times. Equal kernels share an entry, so that each is priced once.
pub(super) fn tally<K: PartialEq>(kernels: &mut Vec<(f64, K)>, count: f64, kernel: K) {
    match kernels.iter_mut().find(|(_, other)| *other == kernel) {
        Some((times, _)) => *times += count,
        None => kernels.push((count, kernel)),
    }
}
