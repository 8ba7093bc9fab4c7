//! When one open-loop client sends.

use std::ops::Range;
use std::sync::Arc;

use fleetwarp_warp::{SimDuration, SimTime};

use super::sample::Sampler;
use super::spec::{Flow, Gaps, Lengths, Quota, Timing};

/// Before a window, this many mean gaps are drawn and discarded, so that the process has forgotten
/// how it started. Any earlier ones are skipped.
const LEAD_IN_GAPS: f64 = 256.0;

/// A series of arrival times.
pub enum Clock {
    Flow(FlowClock),
    Quotas(QuotaClock),
    Once(Option<(SimTime, Gaps)>),
}

pub struct FlowClock {
    flow: Flow,
    /// The time, as it would be without a rate curve.
    steady_us: u64,
    /// The part of a microsecond not yet on the clock. Dropping it would raise the rate.
    carry_us: f64,
    /// The first window that has not ended.
    window: usize,
}

pub struct QuotaClock {
    lane: Arc<[Quota]>,
    horizon: SimTime,
    /// How many of the windows have begun.
    begun: usize,
    span: Range<SimTime>,
    /// The part of the window that has passed.
    passed: f64,
    unsent: u64,
}

impl Clock {
    /// The series that together make up `timing`, in a run that ends at `horizon`.
    pub fn all_of(timing: &Timing, horizon: SimTime) -> Vec<Clock> {
        match timing {
            // Starting at a half makes truncation round to the nearest microsecond.
            Timing::Flow(flow) => {
                vec![Clock::Flow(FlowClock {
                    flow: flow.clone(),
                    steady_us: 0,
                    carry_us: 0.5,
                    window: 0,
                })]
            }
            Timing::Quotas(lanes) => {
                let (begun, passed, unsent) = (0, 0.0, 0);
                let clock = |lane: &Arc<[Quota]>| {
                    let (lane, span) = (Arc::clone(lane), SimTime::ZERO..SimTime::ZERO);
                    Clock::Quotas(QuotaClock { lane, horizon, begun, span, passed, unsent })
                };
                lanes.iter().map(clock).collect()
            }
            &Timing::Once(after, gaps) => vec![Clock::Once(Some((after, gaps)))],
            Timing::Closed(_) => Vec::new(),
        }
    }

    /// Moves to the next arrival, if there is one.
    #[inline]
    pub fn advance(&mut self, sampler: &mut Sampler) -> Option<SimTime> {
        match self {
            Clock::Flow(clock) if clock.flow.windows.is_none() => clock.tick(sampler),
            Clock::Flow(clock) => clock.tick_into_window(sampler),
            Clock::Quotas(clock) => clock.advance(sampler),
            Clock::Once(start) => {
                let (after, gaps) = start.take()?;
                Some(after + SimDuration::from_micros_f64(sampler.gap_us(gaps)))
            }
        }
    }

    /// The lengths of the window that the present arrival is in, where windows have their own.
    #[inline]
    pub fn lengths(&self) -> Option<&Arc<Lengths>> {
        if let Clock::Quotas(clock) = self {
            Some(&clock.lane[clock.begun - 1].lengths)
        } else {
            None
        }
    }
}

impl FlowClock {
    #[inline]
    fn tick(&mut self, sampler: &mut Sampler) -> Option<SimTime> {
        self.elapse(sampler.gap_us(self.flow.gaps));
        let micros = match &self.flow.curve {
            None => self.steady_us,
            // The clock has run out, and the generator says so.
            Some(_) if self.steady_us == u64::MAX => u64::MAX,
            Some(curve) => {
                (curve.time_us(self.steady_us as f64 + self.carry_us - 0.5)? + 0.5) as u64
            }
        };
        Some(SimTime::from_micros(micros))
    }

    #[inline]
    fn elapse(&mut self, gap_us: f64) {
        let elapsed_us = self.carry_us + gap_us;
        let whole_us = elapsed_us as i64;
        self.carry_us = elapsed_us - whole_us as f64;
        self.steady_us = self.steady_us.saturating_add(whole_us as u64);
    }

    fn tick_into_window(&mut self, sampler: &mut Sampler) -> Option<SimTime> {
        loop {
            let time = self.tick(sampler)?;
            let later = &self.flow.windows.as_ref()?[self.window..];
            let ended = later.iter().position(|window| time < window.end)?;
            let opens = later[ended].start;
            self.window += ended;
            if opens <= time {
                return Some(time);
            }
            let opens_us = opens.micros() as f64;
            let opens_us = self.flow.curve.as_ref().map_or(opens_us, |it| it.steady_us(opens_us));
            let mean_us = self.flow.gaps.mean_us();
            // Whole gaps keep a constant process on its beat.
            let skipped = ((opens_us - self.steady_us as f64) / mean_us - LEAD_IN_GAPS).floor();
            if skipped > 0.0 {
                self.elapse(skipped * mean_us);
            }
        }
    }
}

impl QuotaClock {
    fn advance(&mut self, sampler: &mut Sampler) -> Option<SimTime> {
        while self.unsent == 0 {
            let (span, arrivals) = self.lane.get(self.begun)?.until(self.horizon);
            (self.span, self.unsent) = (span, sampler.rounded(arrivals));
            (self.begun, self.passed) = (self.begun + 1, 0.0);
        }
        let gaps = self.lane[self.begun - 1].gaps;
        self.passed += (1.0 - self.passed) * sampler.share_of_first(gaps, self.unsent);
        self.unsent -= 1;
        let length_us = (self.span.end - self.span.start).micros();
        let passed_us = ((self.passed * length_us as f64 + 0.5) as u64).min(length_us - 1);
        Some(self.span.start + SimDuration::from_micros(passed_us))
    }
}

/// The mean number of arrivals of `timing` before `horizon`, which may be infinite.
pub fn expected_arrivals(timing: &Timing, horizon: SimTime) -> f64 {
    match timing {
        Timing::Flow(Flow { windows: None, curve, .. })
            if horizon == SimTime::NEVER && curve.as_ref().is_none_or(|curve| !curve.ends()) =>
        {
            f64::INFINITY
        }
        Timing::Flow(Flow { gaps, windows, curve }) => {
            let steady_us = |time: SimTime| {
                let micros = time.min(horizon).micros() as f64;
                curve.as_ref().map_or(micros, |curve| curve.steady_us(micros))
            };
            let always = SimTime::ZERO..horizon;
            let windows = windows.as_deref().unwrap_or(std::slice::from_ref(&always));
            let active_us: f64 =
                windows.iter().map(|it| steady_us(it.end) - steady_us(it.start)).sum();
            active_us / gaps.mean_us()
        }
        Timing::Quotas(lanes) => {
            lanes.iter().flat_map(|lane| lane.iter()).map(|it| it.until(horizon).1).sum()
        }
        Timing::Once(..) => 1.0,
        Timing::Closed(_) => f64::INFINITY,
    }
}
