//! Finds the stretch of a run in which a target fares worst, so that a peak or an outage cannot
//! hide among the quiet hours.
//!
//! A window holds the requests that arrive in it, and is lengthened until they are enough to judge.

use std::collections::BTreeMap;
use std::ops::Range;

use fleetwarp_fleet::report::{Latencies, Medium};
use fleetwarp_warp::{SimDuration, SimTime};

use super::sample::Sample;
use super::target::Target;

/// A window slides in steps of this share of its length, and of the requests that it needs.
const STEPS: u64 = 5;
const LEAST_SLICE_US: u64 = 1_000_000;

/// A run's requests by their slice of time.
pub struct Slices {
    window: SimDuration,
    samples: BTreeMap<u64, Sample<Medium>>,
}

/// Neighbouring slices, joined until they hold a step's worth of requests.
struct Step {
    slices: Range<u64>,
    sample: Sample<Medium>,
}

impl Slices {
    pub fn new(window: SimDuration) -> Slices {
        Slices { window, samples: BTreeMap::new() }
    }

    /// The length of a slice.
    pub fn width(window: SimDuration) -> SimDuration {
        SimDuration::from_micros((window.micros() / STEPS).max(LEAST_SLICE_US))
    }

    pub fn at(&mut self, time: SimTime) -> &mut Sample<Medium> {
        self.samples.entry(time.micros() / Slices::width(self.window).micros()).or_default()
    }

    /// Takes the gaps between tokens in each slice for its latencies.
    pub fn add_gaps(&mut self, gaps: &BTreeMap<u64, Latencies<Medium>>) {
        for (slice, gaps) in gaps {
            self.samples.entry(*slice).or_default().latencies.merge(gaps);
        }
    }

    /// The worst window's figure and times, unless one window takes the whole run.
    pub fn worst(self, target: &Target) -> Option<(f64, Range<SimTime>)> {
        let (width, enough) = (Slices::width(self.window).micros(), target.requests_in_a_window());
        let length = self.window.micros().div_ceil(width);
        let steps = self.into_steps(enough.div_ceil(STEPS));
        let requests = |steps: &[Step]| steps.iter().map(|it| it.sample.requests).sum::<u64>();
        let mut worst = None::<(f64, Range<SimTime>)>;
        for mut first in 0..steps.len() {
            let due = steps[first].slices.start + length;
            let is_full = |&end: &usize| {
                steps[end].slices.start >= due && requests(&steps[first..end]) >= enough
            };
            let end = (first + 1..steps.len()).find(is_full).unwrap_or(steps.len());
            // The last window cannot grow forwards.
            first -= usize::from(first > 0 && requests(&steps[first..end]) < enough);
            if (first, end) == (0, steps.len()) {
                break;
            }
            let mut sample = Sample::default();
            steps[first..end].iter().for_each(|step| sample.merge(&step.sample));
            let figure = sample.figure(target, &sample.latencies);
            if worst.as_ref().is_none_or(|(it, _)| target.margin(figure) < target.margin(*it)) {
                let [from, to] = [steps[first].slices.start, steps[end - 1].slices.end]
                    .map(|slice| SimTime::from_micros(slice.saturating_mul(width)));
                worst = Some((figure, from..to));
            }
            if end == steps.len() {
                break;
            }
        }
        worst
    }

    fn into_steps(self, least_requests: u64) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        let mut left: u64 = self.samples.values().map(|sample| sample.requests).sum();
        for (slice, sample) in self.samples {
            let is_short = |it: &&mut Step| it.sample.requests.min(left) < least_requests;
            let requests = sample.requests;
            match steps.last_mut().filter(is_short) {
                Some(step) => {
                    step.slices.end = slice + 1;
                    step.sample.merge(&sample);
                }
                None => steps.push(Step { slices: slice..slice + 1, sample }),
            }
            left -= requests;
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The worst five minutes of a run whose minutes each have some requests of one latency.
    fn worst(minutes: &[(u64, u64)]) -> Option<(f64, Range<u64>)> {
        let mut slices = Slices::new(SimDuration::from_micros(300_000_000));
        for (minute, &(requests, ms)) in (0..).zip(minutes) {
            let sample = slices.at(SimTime::from_micros(minute * 60_000_000));
            sample.requests = requests;
            sample.latencies.add(SimDuration::from_micros(1_000 * ms), requests);
        }
        let (figure, times) = slices.worst(&"ttft_mean<1s".parse().unwrap())?;
        Some((figure, times.start.micros() / 60_000_000..times.end.micros() / 60_000_000))
    }

    #[test]
    fn the_worst_window_is_found_wherever_it_lies() {
        for start in [0, 7, 55] {
            let mut hour = [(100, 10); 60];
            hour[start..start + 5].fill((100, 900));
            assert_eq!(worst(&hour), Some((900.0, start as u64..start as u64 + 5)));
        }
    }

    #[test]
    fn a_window_grows_until_it_has_enough_requests() {
        let mut hour = [(10, 10); 60];
        hour[30] = (10, 2_010);
        let (figure, minutes) = worst(&hour).unwrap();
        assert_eq!((figure, minutes.end - minutes.start), (110.0, 20));
        assert_eq!(worst(&hour[..22]), None);
        assert_eq!(worst(&[(1_000, 10); 5]), None);
    }
}
