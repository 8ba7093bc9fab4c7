//! Several fleets on the same requests, over several seeds.
//!
//! A seed fixes the requests, so each difference is taken within a seed. What the traffic's luck
//! does to both fleets then cancels, and the intervals are far narrower than either fleet's own.

mod length;
mod present;

use fleetwarp_fleet::report::{Intervals, Latency, Losses, Metric};
use fleetwarp_fleet::run::Run;
use fleetwarp_fleet::scenario::Scenario;
use fleetwarp_formats::results::RunCharts;

use super::trial::{Cores, Estimate, Listener, TrialError, assemble, chart, simulate};
use length::Length;

/// What is compared, where a run has it.
pub const METRICS: [Metric; 18] = [
    Latency::Ttft.mean(),
    Latency::Ttft.percentile(50.0),
    Latency::Ttft.percentile(99.0),
    Latency::Itl.mean(),
    Latency::Itl.percentile(99.0),
    Latency::EndToEnd.mean(),
    Latency::EndToEnd.percentile(99.0),
    Metric::Completed,
    Metric::Lost,
    Metric::Retries,
    Metric::TokenThroughput,
    Metric::Goodput,
    Metric::Attainment,
    Metric::CacheHitRate,
    Metric::Preemptions,
    Metric::GpuHours,
    Metric::Cost,
    Metric::CostPerMillionOutputTokens,
];

pub struct Variant {
    pub name: String,
    pub scenario: Scenario,
}

/// The first variant is the baseline, whose traffic they must all have.
pub struct Comparison<'a> {
    variants: &'a [Variant],
    /// For all the variants, if they leave it open.
    length: Option<Length>,
    seeds: Vec<u64>,
    /// By variant, and then by seed.
    samples: Vec<Sample>,
}

struct Sample {
    figures: [Option<f64>; METRICS.len()],
    backlog_grows: bool,
    losses: Losses,
    event_digest: u64,
}

impl<'a> Comparison<'a> {
    pub fn run(
        variants: &'a [Variant],
        seeds: u64,
        listener: &dyn Listener,
    ) -> Result<Comparison<'a>, TrialError> {
        let mut comparison =
            Comparison { variants, length: None, seeds: Vec::new(), samples: Vec::new() };
        // A variant with a bad file fails here, before anything is simulated.
        let checked = Cores::all().try_map(variants, |variant, _| {
            assemble(&variant.scenario, listener).map(|run| (run.seed(), Length::of(&run)))
        })?;
        comparison.length = checked.iter().filter_map(|(_, length)| *length).max();
        comparison.seeds = (0..seeds).map(|offset| checked[0].0.wrapping_add(offset)).collect();
        let seeded = |variant: &Variant| {
            comparison
                .seeds
                .iter()
                .map(|&seed| comparison.scenario(variant, seed))
                .collect::<Vec<_>>()
        };
        let scenarios: Vec<Scenario> = variants.iter().flat_map(seeded).collect();
        let samples = Cores::all().try_map(&scenarios, |scenario, cores| {
            let sample = Sample::of(&assemble(scenario, listener)?, cores);
            listener.advance();
            sample
        })?;
        Ok(Comparison { samples, ..comparison })
    }

    /// Each variant's run on the first seed, again, for its charts.
    pub fn chart(&self, listener: &dyn Listener) -> Result<Vec<RunCharts>, TrialError> {
        Cores::all().try_map(self.variants, |variant, cores| {
            let run = assemble(&self.scenario(variant, self.seeds[0]), listener)?;
            let mut charts = chart(&run, cores)?;
            charts.name.clone_from(&variant.name);
            Ok(charts)
        })
    }

    fn scenario(&self, variant: &Variant, seed: u64) -> Scenario {
        let mut scenario = variant.scenario.with_seed(seed);
        self.length.inspect(|length| length.impose(&mut scenario));
        scenario
    }

    fn samples_of(&self, variant: usize) -> &[Sample] {
        &self.samples[variant * self.seeds.len()..][..self.seeds.len()]
    }

    /// `None` unless every seed has the metric.
    fn figures(&self, variant: usize, metric: Metric) -> Option<Vec<f64>> {
        let at = METRICS.iter().position(|it| *it == metric)?;
        self.samples_of(variant).iter().map(|sample| sample.figures[at]).collect()
    }

    pub fn level(&self, variant: usize, metric: Metric) -> Option<Estimate> {
        Some(Estimate::of(self.figures(variant, metric)?.into_iter()))
    }

    /// The variant's figure less the baseline's.
    pub fn difference(&self, variant: usize, metric: Metric) -> Option<Estimate> {
        let pairs = self.figures(variant, metric)?.into_iter().zip(self.figures(0, metric)?);
        Some(Estimate::of(pairs.map(|(own, baseline)| own - baseline)))
    }
}

impl Sample {
    fn of(run: &Run, cores: Cores) -> Result<Sample, TrialError> {
        let mut intervals = Intervals::new(run.horizon());
        let report = simulate(run, cores, Some(&mut intervals.visitor()))?;
        Ok(Sample {
            figures: METRICS.map(|metric| report.get(metric)),
            backlog_grows: intervals.waits_keep_growing(),
            losses: report.totals.losses(),
            event_digest: report.event_digest,
        })
    }
}
