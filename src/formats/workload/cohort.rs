//! The patterns that switch a cohort on and off.

use std::f64::consts::TAU;
use std::ops::Range;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::{Real, Whole};
use serde::Deserialize;

use super::entry::EntryKeys;
use super::place::Place;
use super::window::Window;

const HOUR_US: u64 = 3_600_000_000;
const DRAIN_SLICES: u64 = 10;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PrefixSharing {
    #[serde(alias = "")]
    Shared,
    PerMember,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `peak_hour` and `peak_to_trough_ratio`")]
pub struct DiurnalKeys {
    #[serde(default)]
    peak_hour: Whole,
    peak_to_trough_ratio: Real,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `start_time_us` and `duration_us`")]
pub struct SpikeKeys {
    #[serde(default)]
    start_time_us: Whole,
    duration_us: Whole,
    trace_rate: Option<Real>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `start_time_us` and `ramp_duration_us`")]
pub struct DrainKeys {
    #[serde(default)]
    start_time_us: Whole,
    ramp_duration_us: Whole,
}

impl EntryKeys {
    /// The windows of all of a cohort's patterns.
    pub fn pattern_windows<'a>(&self, cohort: &Place<'a>) -> Result<Vec<Window<'a>>, InputError> {
        let mut windows = Vec::new();
        let mut add = |spans: Vec<Range<u64>>, key: &str| {
            let spans = spans.into_iter().filter(|span| !span.is_empty());
            windows.extend(spans.map(|span| Window::plain(span, cohort.key(key))));
        };
        if let Some(diurnal) = &self.diurnal {
            add(diurnal.spans(&cohort.key("diurnal"))?, "diurnal");
        }
        if let Some(drain) = &self.drain {
            add(drain.spans(&cohort.key("drain"))?, "drain");
        }
        if let Some(spike) = &self.spike {
            windows.push(spike.window(cohort.key("spike"))?);
        }
        Ok(windows)
    }
}

impl DiurnalKeys {
    /// Each hour of one day is active from its start, for longest at the peak.
    fn spans(&self, place: &Place) -> Result<Vec<Range<u64>>, InputError> {
        let peak = place.key("peak_hour").within(self.peak_hour.0 as f64, 0.0..=23.0)?;
        let ratio = place.key("peak_to_trough_ratio");
        let trough = 1.0 / ratio.within(self.peak_to_trough_ratio.0, 1.0..=1e9)?;
        let span = |hour: u64| {
            let height = (1.0 + libm::cos(TAU * (hour as f64 - peak) / 24.0)) / 2.0;
            let active_us = (trough + (1.0 - trough) * height) * HOUR_US as f64;
            hour * HOUR_US..hour * HOUR_US + active_us.round() as u64
        };
        Ok((0..24).map(span).collect())
    }
}

impl DrainKeys {
    /// All the time before the ramp, and then less of each of its slices.
    fn spans(&self, place: &Place) -> Result<Vec<Range<u64>>, InputError> {
        let (start, ramp) = (time(self.start_time_us, place)?, self.ramp_duration_us.0);
        place.key("ramp_duration_us").within(ramp as f64, 1.0..=1e16)?;
        let slice = |index: u64| {
            let from = start + ramp * index / DRAIN_SLICES;
            from..from + (ramp * (DRAIN_SLICES - index)).div_ceil(DRAIN_SLICES * DRAIN_SLICES)
        };
        Ok(std::iter::once(0..start).chain((0..DRAIN_SLICES).map(slice)).collect())
    }
}

impl SpikeKeys {
    fn window<'a>(&self, place: Place<'a>) -> Result<Window<'a>, InputError> {
        let (start, duration) = (time(self.start_time_us, &place)?, self.duration_us.0);
        place.key("duration_us").within(duration as f64, 1.0..=1e16)?;
        Window::plain(start..start + duration, place).with_rate(self.trace_rate)
    }
}

fn time(Whole(start): Whole, pattern: &Place) -> Result<u64, InputError> {
    pattern.key("start_time_us").within(start as f64, 0.0..=1e16).map(|_| start)
}
