//! Where an axis puts its values and its ticks.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

use crate::page::rounded;

/// The room beyond the outermost values, as a share of their span.
const MARGIN: f64 = 0.04;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spacing {
    /// Even, and including zero.
    Linear,
    /// Logarithmic if the values span a factor of 20 or more, and otherwise linear.
    Wide,
    /// Percentiles, with as much room from 99 to 99.9 as from 0 to 90.
    Tail,
}

/// One type for every spacing, so that the plotting code is compiled once.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    spacing: Spacing,
    low: f64,
    high: f64,
}

impl Scale {
    /// Fits `values`, which are finite and not empty.
    pub fn around(spacing: Spacing, values: impl Iterator<Item = f64> + Clone) -> Scale {
        let low = values.clone().fold(f64::INFINITY, f64::min);
        let high = values.fold(f64::NEG_INFINITY, f64::max);
        match spacing {
            Spacing::Tail => Scale { spacing, low, high },
            Spacing::Wide if low > 0.0 && high >= 20.0 * low => {
                let margin = (high / low).powf(MARGIN);
                Scale { spacing, low: low / margin, high: high * margin }
            }
            Spacing::Wide | Spacing::Linear => {
                let (low, high) = (low.min(0.0), high.max(0.0));
                let high = if high > low { high + MARGIN * (high - low) } else { 1.0 };
                Scale { spacing: Spacing::Linear, low, high }
            }
        }
    }

    fn stretch(&self, value: f64) -> f64 {
        match self.spacing {
            Spacing::Linear => value,
            Spacing::Wide => value.ln(),
            Spacing::Tail => -(100.0 - value).ln(),
        }
    }

    fn round_numbers(&self, most: usize) -> Vec<f64> {
        let decades = self.low.log10().floor() as i32..=self.high.log10().ceil() as i32;
        let ticks = |steps: &'static [f64]| -> Vec<f64> {
            let all = decades.clone().flat_map(|it| steps.iter().map(move |s| s * 10f64.powi(it)));
            all.filter(|tick| self.range().contains(tick)).collect()
        };
        Some(ticks(&[1.0, 2.0, 5.0])).filter(|it| it.len() <= most).unwrap_or_else(|| ticks(&[1.0]))
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let [value, low, high] = [*value, self.low, self.high].map(|it| self.stretch(it));
        start + ((value - low) / (high - low) * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        match self.spacing {
            Spacing::Linear => RangedCoordf64::from(self.range()).key_points(hint),
            Spacing::Wide => self.round_numbers(hint.max_num_points()),
            Spacing::Tail => vec![10.0, 50.0, 90.0, 99.0, 99.9],
        }
    }

    fn range(&self) -> Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    fn format(value: &f64) -> String {
        let text = rounded(*value);
        match text.contains('.') {
            true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => text,
        }
    }
}
