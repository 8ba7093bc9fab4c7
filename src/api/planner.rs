//! The questions that take many runs.

use std::collections::BTreeSet;
use std::num::{NonZeroU64, NonZeroUsize};

use fleetwarp_fleet::report::Metric;
use fleetwarp_plan::compare::{self, Variant};
use fleetwarp_plan::search::{Rules, Search};
use fleetwarp_plan::size::{Goal, MOST_INSTANCES, Question, Sizing};
use fleetwarp_plan::study::{Axis, Grid};
use fleetwarp_plan::trial::{
    Cores, Estimate, FleetSize, Judge, Judgement, Listener, MOST_SEEDS, SEEDS, SLO_WINDOW, Target,
    TrialError, Verdict,
};
use parking_lot::Mutex;

use super::{Error, Scenario, in_words};

/// Asks what `fleetwarp size`, `search` and `compare` do, by the same rules.
#[derive(Clone, Debug)]
#[must_use]
pub struct Planner {
    seeds: u64,
    /// 0 is every core.
    threads: usize,
    rack_down: bool,
}

/// A fleet that meets the targets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The fleet under the load that it takes, ready to run.
    pub scenario: Scenario,
    /// The GPUs that its instances occupy at the start.
    pub gpus: u64,
    /// `None` without prices.
    pub cost_usd_per_hour: Option<f64>,
    /// The load that it was measured under.
    pub requests_per_s: f64,
    /// The figure of each target, in order, over the seeds.
    pub figures: Vec<Estimate>,
    /// What to know before relying on it.
    pub warnings: Vec<String>,
}

/// One figure of a fleet beside that of the baseline, on the same requests.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Comparison {
    /// Which figure it is.
    pub metric: Metric,
    /// The baseline's.
    pub baseline: Estimate,
    /// The other fleet's.
    pub other: Estimate,
    /// The other's less the baseline's, taken within each seed.
    pub difference: Estimate,
}

impl Default for Planner {
    fn default() -> Planner {
        Planner { seeds: SEEDS, threads: 0, rack_down: false }
    }
}

impl Planner {
    /// How many seeds to repeat a run on. The default is five.
    pub fn seeds(self, seeds: NonZeroU64) -> Planner {
        Planner { seeds: seeds.get(), ..self }
    }

    /// The threads to use, which never changes an answer. The default is every core.
    pub fn threads(self, threads: NonZeroUsize) -> Planner {
        Planner { threads: threads.get(), ..self }
    }

    /// Has the targets hold while one rack of each pool fails and stays down.
    pub fn rack_down(self) -> Planner {
        Planner { rack_down: true, ..self }
    }

    /// The fewest instances that meet `targets`, each written as for `--slo`, such as
    /// `ttft_p99<500ms`. If none do, the error says why.
    pub fn size(&self, scenario: &Scenario, targets: &[&str]) -> Result<Plan, Error> {
        self.find(Goal::FewestInstances { most: MOST_INSTANCES, only: None }, scenario, targets)
    }

    /// The highest rate, or the most users, at which the scenario's instances meet `targets`.
    pub fn max_rate(&self, scenario: &Scenario, targets: &[&str]) -> Result<Plan, Error> {
        self.find(Goal::HighestRate, scenario, targets)
    }

    /// Sizes each of `candidates`, and gives those that no other beats on both cost and the first
    /// target, cheapest first and each with its index. One that cannot be deployed is passed over.
    pub fn search(
        &self,
        candidates: &[Scenario],
        targets: &[&str],
    ) -> Result<Vec<(usize, Plan)>, Error> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let (targets, warnings) = (parse(targets)?, Warnings::default());
        let labels = (0..candidates.len()).map(Into::into).collect();
        let axes = vec![Axis { name: "candidate".to_owned(), labels }];
        let grid = Grid { origin: "candidates".to_owned(), shared: Vec::new(), axes };
        let rules = Rules { size: true, rack_down: self.rack_down, max_gpus: None };
        let judge = Judge { gives_up: true, ..self.judge(&targets, &warnings) };
        let candidate = |point: usize| Ok(resizable(&candidates[point]));
        let search = self.on_threads(|| Search::run(&grid, &candidate, rules, judge))?;
        let front = search.front().into_iter();
        Ok(front.map(|it| (it.point, warnings.plan(&it.fleet, &it.judgement, &targets))).collect())
    }

    /// The figures of `other`'s fleet beside those of `baseline`, both under the baseline's traffic.
    pub fn compare(&self, baseline: &Scenario, other: &Scenario) -> Result<Vec<Comparison>, Error> {
        let (baseline, mut other) = (baseline.0.clone(), other.0.clone());
        other.service.traffic = baseline.service.traffic.clone();
        (other.seed, other.horizon, other.measure) =
            (baseline.seed, baseline.horizon, baseline.measure.clone());
        let variants = [baseline, other].map(|scenario| Variant { name: String::new(), scenario });
        let runs = self
            .on_threads(|| compare::Comparison::run(&variants, self.seeds, &Warnings::default()))?;
        let compared = |metric| {
            let (baseline, other) = (runs.level(0, metric)?, runs.level(1, metric)?);
            Some(Comparison { metric, baseline, other, difference: runs.difference(1, metric)? })
        };
        Ok(compare::METRICS.into_iter().filter_map(compared).collect())
    }

    fn find(&self, goal: Goal, scenario: &Scenario, targets: &[&str]) -> Result<Plan, Error> {
        let (targets, warnings) = (parse(targets)?, Warnings::default());
        let (question, judge) =
            (Question { goal, rack_down: self.rack_down }, self.judge(&targets, &warnings));
        let sizing =
            self.on_threads(|| Sizing::find(question, &resizable(scenario), judge, Cores::all()))?;
        if !sizing.has_answer() {
            return Err(Error::of(sizing.reason().unwrap_or_default()));
        }
        let (fleet, judgement) = sizing.outcome();
        Ok(warnings.plan(&fleet, judgement, &targets))
    }

    fn judge<'a>(&self, targets: &'a [Target], listener: &'a Warnings) -> Judge<'a> {
        Judge {
            targets,
            seeds: self.seeds,
            slo_window: Some(SLO_WINDOW),
            gives_up: false,
            listener,
        }
    }

    fn on_threads<T: Send>(
        &self,
        work: impl FnOnce() -> Result<T, TrialError> + Send,
    ) -> Result<T, Error> {
        if self.seeds > MOST_SEEDS {
            return Err(Error::of(format!("‹seeds›: are too many; give at most {MOST_SEEDS}")));
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads).build();
        pool.map_err(Error::of)?.install(work).map_err(Error::of)
    }
}

/// A count that was set is only where the sizing starts.
fn resizable(scenario: &Scenario) -> fleetwarp_fleet::scenario::Scenario {
    let mut scenario = scenario.0.clone();
    scenario.origin.forget_settings();
    scenario
}

fn parse(targets: &[&str]) -> Result<Vec<Target>, Error> {
    if targets.is_empty() {
        return Err(Error::of("there is no target; give one, such as `ttft_p99<500ms`"));
    }
    targets
        .iter()
        .map(|text| text.parse().map_err(|error| Error::of(format!("{text}: {error}"))))
        .collect()
}

/// Those of every run, each once.
#[derive(Default)]
struct Warnings(Mutex<BTreeSet<String>>);

impl Warnings {
    fn plan(&self, fleet: &FleetSize, judgement: &Judgement, targets: &[Target]) -> Plan {
        let verdict = Verdict { fleet, judgement, targets };
        let warnings = verdict.cautions().into_iter().chain(self.0.lock().clone());
        let mut scenario = judgement.scenario.resized(&fleet.counts());
        scenario.outage = None;
        Plan {
            scenario: Scenario(scenario),
            gpus: fleet.gpus(),
            cost_usd_per_hour: verdict.cost_usd_per_hour(),
            requests_per_s: judgement.requests_per_s(),
            figures: (0..targets.len()).map(|index| judgement.estimate(index)).collect(),
            warnings: warnings.map(|warning| in_words(&warning)).collect(),
        }
    }
}

impl Listener for Warnings {
    fn warn(&self, warning: &str) {
        self.0.lock().insert(warning.to_owned());
    }

    fn simulated(&self) {}

    fn advance(&self) {}
}
