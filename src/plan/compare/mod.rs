//! Several fleets on the same requests, over several seeds.
//!
//! A seed fixes the requests, so each difference is taken within a seed. What the traffic's luck
//! does to both fleets then cancels, and the intervals are far narrower than either fleet's own.

mod length;
mod present;

use super::trial::{Cores, Estimate, Listener, Setup, TrialError, portray, results_json, simulate};
use crate::cluster::RequestRecord;
use crate::report::page::Portrait;
use crate::report::{Fate, Intervals};
use crate::run::Run;
use crate::spec::InputError;
use length::Length;

/// The one metric that is no key of a run's results.
const LOST_KEY: &str = "lost_pct";
/// The results that are compared, where a run has them: the key, and its name in a table.
const METRICS: [(&str, &str); 18] = [
    ("ttft_mean_ms", "TTFT mean (ms)"),
    ("ttft_p50_ms", "TTFT p50 (ms)"),
    ("ttft_p99_ms", "TTFT p99 (ms)"),
    ("itl_mean_ms", "ITL mean (ms)"),
    ("itl_p99_ms", "ITL p99 (ms)"),
    ("e2e_mean_ms", "E2E mean (ms)"),
    ("e2e_p99_ms", "E2E p99 (ms)"),
    ("completed_requests", "Completed requests"),
    (LOST_KEY, "Lost requests (%)"),
    ("retries", "Retries"),
    ("tokens_per_sec", "Output tokens/s"),
    ("goodput_rps", "Goodput (requests/s)"),
    ("slo_attainment", "SLO attainment"),
    ("cache_hit_rate", "Prefix cache hit rate"),
    ("preemption_count", "Preemptions"),
    ("gpu_hours", "GPU-hours"),
    ("cost_usd", "Cost ($)"),
    ("cost_usd_per_million_output_tokens", "$ a million output tokens"),
];

pub struct Variant {
    pub name: String,
    pub setup: Setup,
}

/// The first variant is the baseline.
pub struct Comparison<'a> {
    variants: &'a [Variant],
    /// The variants' own, with one length where they leave it open.
    setups: Vec<Setup>,
    seeds: Vec<u64>,
    /// By variant, and then by seed.
    samples: Vec<Sample>,
}

struct Sample {
    figures: [Option<f64>; METRICS.len()],
    backlog_grows: bool,
    requests: u64,
    has_losses: bool,
    event_digest: u64,
}

impl<'a> Comparison<'a> {
    pub fn run(
        variants: &'a [Variant],
        seeds: u64,
        listener: &dyn Listener,
    ) -> Result<Comparison<'a>, TrialError> {
        let mut comparison =
            Comparison { variants, setups: Vec::new(), seeds: Vec::new(), samples: Vec::new() };
        // A variant with a bad file fails here, before anything is simulated.
        let checked = Cores::all().try_map(variants, |variant, _| {
            comparison.assemble(&variant.setup, listener).map(|run| (run.seed(), Length::of(&run)))
        })?;
        let (first_seeds, lengths): (Vec<_>, Vec<_>) = checked.into_iter().unzip();
        comparison.setups = length::equalised(variants, &lengths);
        comparison.seeds = (0..seeds).map(|offset| first_seeds[0].wrapping_add(offset)).collect();
        let seeded = |setup: &Setup| {
            comparison.seeds.iter().map(|&seed| setup.with_seed(seed)).collect::<Vec<_>>()
        };
        let setups: Vec<Setup> = comparison.setups.iter().flat_map(seeded).collect();
        let samples = Cores::all().try_map(&setups, |setup, cores| {
            let sample = Sample::of(&comparison.assemble(setup, listener)?, cores);
            listener.advance();
            sample
        })?;
        Ok(Comparison { samples, ..comparison })
    }

    /// Each variant's run on the first seed, again, for its charts.
    pub fn portray(&self, listener: &dyn Listener) -> Result<Vec<Portrait>, TrialError> {
        let variants = Vec::from_iter(self.variants.iter().zip(&self.setups));
        Cores::all().try_map(&variants, |(variant, setup), cores| {
            let run = self.assemble(&setup.with_seed(self.seeds[0]), listener)?;
            let mut portrait = portray(&run, cores)?;
            portrait.name.clone_from(&variant.name);
            Ok(portrait)
        })
    }

    /// Every variant serves the traffic of the baseline's scenario, in place of its own.
    fn assemble(&self, setup: &Setup, listener: &dyn Listener) -> Result<Run, InputError> {
        setup.assemble_beside(&self.variants[0].setup, listener)
    }

    fn samples_of(&self, variant: usize) -> &[Sample] {
        &self.samples[variant * self.seeds.len()..][..self.seeds.len()]
    }

    /// `None` unless every seed has the metric.
    fn figures(&self, variant: usize, metric: usize) -> Option<Vec<f64>> {
        self.samples_of(variant).iter().map(|sample| sample.figures[metric]).collect()
    }

    fn level(&self, variant: usize, metric: usize) -> Option<Estimate> {
        Some(Estimate::of(self.figures(variant, metric)?.into_iter()))
    }

    /// The variant's figure less the baseline's.
    fn difference(&self, variant: usize, metric: usize) -> Option<Estimate> {
        let pairs = self.figures(variant, metric)?.into_iter().zip(self.figures(0, metric)?);
        Some(Estimate::of(pairs.map(|(own, baseline)| own - baseline)))
    }
}

impl Sample {
    fn of(run: &Run, cores: Cores) -> Result<Sample, TrialError> {
        let (mut intervals, mut requests, mut losses) = (Intervals::new(run.horizon()), 0, 0);
        let mut count = |request: &RequestRecord| {
            intervals.add(request);
            if !run.measure().is_warmup(request) {
                requests += 1;
                losses += u64::from(Fate::of(request, run.horizon()) == Fate::Lost);
            }
            Ok(())
        };
        let results = simulate(run, cores, Some(&mut count))?;
        let (event_digest, mut results) = (results.event_digest, results_json(&results));
        results[LOST_KEY] = (100.0 * losses as f64 / u64::max(requests, 1) as f64).into();
        // Results give a latency of zero where no request had one, which is no improvement.
        let figure =
            |key: &str| results[key].as_f64().filter(|it| *it > 0.0 || !key.ends_with("_ms"));
        Ok(Sample {
            figures: METRICS.map(|(key, _)| figure(key)),
            backlog_grows: intervals.waits_keep_growing(),
            requests,
            has_losses: losses > 0,
            event_digest,
        })
    }
}
