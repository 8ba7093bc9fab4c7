//! The windows of time in which a client is active.

use std::ops::Range;
use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::{Real, Whole};
use fleetwarp_warp::SimTime;
use fleetwarp_workload::spec::Lengths;
use serde::Deserialize;

use super::arrival::{ArrivalKeys, RATES};
use super::place::Place;
use super::tokens::DistributionKeys;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `windows`")]
pub struct LifecycleKeys {
    windows: Vec<WindowKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `start_us` and `end_us`")]
struct WindowKeys {
    #[serde(default)]
    start_us: Whole,
    end_us: Whole,
    trace_rate: Option<Real>,
    num_requests: Option<Whole>,
    arrival: Option<ArrivalKeys>,
    input_distribution: Option<DistributionKeys>,
    output_distribution: Option<DistributionKeys>,
}

/// A span of time, with whatever it changes of its client.
pub struct Window<'a> {
    pub place: Place<'a>,
    pub span: Range<SimTime>,
    /// For all of a cohort's members together.
    pub trace_rate: Option<f64>,
    pub requests: Option<u64>,
    pub arrival: Option<&'a ArrivalKeys>,
    pub lengths: Option<Arc<Lengths>>,
}

impl<'a> Window<'a> {
    pub fn plain(micros: Range<u64>, place: Place<'a>) -> Window<'a> {
        let span = SimTime::from_micros(micros.start)..SimTime::from_micros(micros.end);
        Window { place, span, trace_rate: None, requests: None, arrival: None, lengths: None }
    }

    pub fn with_rate(self, trace_rate: Option<Real>) -> Result<Window<'a>, InputError> {
        let check = |Real(rate)| self.place.key("trace_rate").within(rate, 0.0..=*RATES.end());
        Ok(Window { trace_rate: trace_rate.map(check).transpose()?, ..self })
    }

    /// One such window puts the whole spec under BLIS's per-window rule.
    pub fn overrides(&self) -> bool {
        self.trace_rate.is_some() || self.arrival.is_some() || self.lengths.is_some()
    }
}

impl LifecycleKeys {
    pub fn validate<'a>(
        &'a self,
        lengths: &Lengths,
        lifecycle: &Place<'a>,
    ) -> Result<Vec<Window<'a>>, InputError> {
        let place = lifecycle.key("windows");
        if self.windows.is_empty() {
            return Err(place.error("is empty", "list a window, or remove `lifecycle`"));
        }
        let windows = self.windows.iter().enumerate();
        windows.map(|(index, window)| window.validate(lengths, place.index(index))).collect()
    }
}

impl WindowKeys {
    fn validate<'a>(
        &'a self,
        lengths: &Lengths,
        place: Place<'a>,
    ) -> Result<Window<'a>, InputError> {
        let (start, end) = (self.start_us.0, self.end_us.0);
        if end <= start {
            let problem = format!("{end} is not after `start_us`, which is {start}");
            return Err(place.key("end_us").error(problem, "raise it"));
        }
        if self.num_requests.is_some() && self.trace_rate.is_some() {
            return Err(place.error("has both `num_requests` and `trace_rate`", "keep one"));
        }
        let mut own = None;
        if let Some(input) = &self.input_distribution {
            let input = input.validate(&place.key("input_distribution"))?;
            own.get_or_insert_with(|| lengths.clone()).input = input;
        }
        if let Some(output) = &self.output_distribution {
            let output = output.validate(&place.key("output_distribution"))?;
            own.get_or_insert_with(|| lengths.clone()).output = output;
        }
        Ok(Window {
            requests: self.num_requests.map(|count| count.0),
            arrival: self.arrival.as_ref(),
            lengths: own.map(Arc::new),
            ..Window::plain(start..end, place).with_rate(self.trace_rate)?
        })
    }
}

/// The time that any of `windows` covers, as ascending spans that do not touch.
pub fn union(windows: &[Window]) -> Vec<Range<SimTime>> {
    let mut spans: Vec<_> = windows.iter().map(|window| window.span.clone()).collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        if touches {
            earlier.end = earlier.end.max(later.end);
        }
        touches
    });
    spans
}

pub fn overlap(one: &Range<SimTime>, other: &Range<SimTime>) -> bool {
    one.start < other.end && other.start < one.end
}
