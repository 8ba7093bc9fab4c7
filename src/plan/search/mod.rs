//! The cheapest configuration of a space that meets some targets, and the Pareto front.

mod present;

use fleetwarp_base::InputError;
use fleetwarp_fleet::scenario::Scenario;
use fleetwarp_formats::Source;

use super::size::{Goal, MOST_INSTANCES, Question, Sizing};
use super::study::Grid;
use super::trial::{Cores, FleetSize, Judge, Judgement, Target, TrialError, Verdict};

/// Gives the configuration at a point of the grid, on a cluster that may grow.
pub type Scenarios<'a> = &'a (dyn Fn(usize) -> Result<Scenario, InputError> + Sync);

/// What a search asks of each configuration, beside the targets.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// Whether it gets the fewest instances that meet the targets.
    pub size: bool,
    /// Whether they must meet them through the loss of a rack.
    pub rack_down: bool,
    pub max_gpus: Option<u64>,
}

/// A configuration of the front, written out.
pub struct Exported {
    /// Runs it.
    pub command: String,
    /// The scenario and then the files that go beside it. Each `origin` is a file's name.
    pub files: Vec<Source>,
}

/// Every configuration of a space, judged.
pub struct Search<'a> {
    grid: &'a Grid,
    rules: Rules,
    targets: &'a [Target],
    candidates: Vec<Candidate>,
    /// The configurations that cannot be deployed, and why.
    dropped: Vec<(usize, String)>,
}

/// A configuration that can be deployed.
pub struct Candidate {
    /// Its place in the space.
    pub point: usize,
    pub fleet: FleetSize,
    pub judgement: Judgement,
}

impl<'a> Search<'a> {
    /// Unless the judge gives up on runs, every configuration runs to its end on every seed that
    /// can matter.
    pub fn run(
        grid: &'a Grid,
        scenarios: Scenarios,
        rules: Rules,
        judge: Judge<'a>,
    ) -> Result<Search<'a>, TrialError> {
        let points: Vec<usize> = (0..grid.points()).collect();
        let outcomes = Cores::all().map(&points, |&point, cores| {
            let outcome = scenarios(point).map_err(TrialError::Input);
            let outcome = outcome.and_then(|it| screen(grid, rules, point, &it, judge, cores));
            judge.listener.advance();
            outcome
        });
        let (mut candidates, mut dropped) = (Vec::new(), Vec::new());
        for (point, outcome) in outcomes.into_iter().enumerate() {
            match outcome {
                Ok(candidate) => candidates.push(candidate),
                Err(TrialError::Input(error)) => dropped.push((point, error.to_string())),
                Err(error) => return Err(error),
            }
        }
        let mut search = Search { grid, rules, targets: judge.targets, candidates, dropped };
        search.check_comparable()?;
        search.confirm(judge)?;
        Ok(search)
    }

    /// Those that meet the targets and that no other beats on both cost and the first target,
    /// cheapest first.
    pub fn front(&self) -> Vec<&Candidate> {
        let mut passing: Vec<&Candidate> =
            self.ranked().filter(|it| it.judgement.meets()).collect();
        let mut best = f64::NEG_INFINITY;
        passing.retain(|candidate| {
            let beats_the_cheaper = self.merit(candidate) > best;
            best = best.max(self.merit(candidate));
            beats_the_cheaper
        });
        passing
    }

    /// The cheapest that meets the targets, or else the one that came closest, if any ran to its end.
    pub fn highlight(&self) -> Option<&Candidate> {
        let margin = |it: &Candidate| it.judgement.margin(self.targets);
        let finished = self.candidates.iter().filter(|it| !it.judgement.observations.is_empty());
        self.front()
            .first()
            .copied()
            .or_else(|| finished.max_by(|a, b| margin(a).total_cmp(&margin(b))))
    }

    /// By cost, then by the first target, then in the space's order.
    fn ranked(&self) -> impl Iterator<Item = &Candidate> {
        let mut ranked: Vec<&Candidate> = self.candidates.iter().collect();
        ranked.sort_by(|a, b| {
            let by_cost = self.expense(a).total_cmp(&self.expense(b));
            by_cost.then(self.merit(b).total_cmp(&self.merit(a)))
        });
        ranked.into_iter()
    }

    fn expense(&self, candidate: &Candidate) -> f64 {
        self.verdict(candidate).expense()
    }

    fn merit(&self, candidate: &Candidate) -> f64 {
        candidate.judgement.margin(&self.targets[..1])
    }

    /// Gives the other seeds to whatever might be the winner or on the front, until all of those
    /// have had them. Other seeds can only fail a configuration, so none cheaper is overlooked.
    fn confirm(&mut self, judge: Judge) -> Result<(), TrialError> {
        loop {
            let front = self.front();
            let matters = |it: &Candidate| {
                let is_cheapest =
                    front.first().is_some_and(|first| self.expense(first) == self.expense(it));
                !judge.gives_up || is_cheapest || front.iter().any(|other| other.point == it.point)
            };
            let is_due = |at: &usize| {
                let candidate = &self.candidates[*at];
                judge.awaits_seeds(&candidate.judgement) && matters(candidate)
            };
            let due: Vec<usize> = (0..self.candidates.len()).filter(is_due).collect();
            if due.is_empty() {
                return Ok(());
            }
            let confirm = |&at: &usize, cores| judge.confirm(&self.candidates[at].judgement, cores);
            for (judgement, at) in Cores::all().try_map(&due, confirm)?.into_iter().zip(due) {
                self.candidates[at].judgement = judgement;
            }
        }
    }

    fn check_comparable(&self) -> Result<(), InputError> {
        let origin = &self.grid.origin;
        let is_priced = |it: &Candidate| self.verdict(it).cost_usd_per_hour().is_some();
        // Node pools may have prices that only a finished run shows.
        let is_known =
            |it: &&Candidate| !it.judgement.is_elastic || !it.judgement.observations.is_empty();
        let unpriced = self.candidates.iter().filter(is_known).find(|it| !is_priced(it));
        if let (Some((_, reason)), true) = (self.dropped.first(), self.candidates.is_empty()) {
            let problem = "no configuration can be deployed";
            Err(InputError::new(origin, "space", problem, format!("for the first, {reason}")))
        } else if let Some(unpriced) = unpriced.filter(|_| self.candidates.iter().any(is_priced)) {
            let problem = format!("({}) has no price, and others do", self.label(unpriced.point));
            Err(InputError::new(origin, "space", problem, "give each a `cluster.gpu_hour_usd`"))
        } else {
            Ok(())
        }
    }
}

fn screen(
    Grid { origin, .. }: &Grid,
    rules: Rules,
    point: usize,
    scenario: &Scenario,
    judge: Judge,
    cores: Cores,
) -> Result<Candidate, TrialError> {
    let check_size = |gpus: u64| match rules.max_gpus.filter(|most| gpus > *most) {
        Some(most) => {
            let problem = format!("the fleet takes {gpus} GPUs, which is more than {most}");
            Err(InputError::new(origin, "max_gpus", problem, "raise it to include them"))
        }
        None => Ok(()),
    };
    if rules.size {
        let goal = Goal::FewestInstances { most: MOST_INSTANCES, only: None };
        let judge = Judge { gives_up: false, ..judge };
        let sizing =
            Sizing::find(Question { goal, rack_down: rules.rack_down }, scenario, judge, cores)?;
        let (fleet, judgement) = sizing.outcome();
        if judgement.meets() {
            check_size(fleet.gpus())?;
        }
        return Ok(Candidate { point, fleet, judgement: judgement.clone() });
    }
    let fleet = FleetSize::of(scenario);
    check_size(fleet.gpus())?;
    let judgement = judge.screen(&scenario.resized(&fleet.counts()), cores)?;
    // An autoscaler may have grown it.
    let verdict = Verdict { fleet: &fleet, judgement: &judgement, targets: judge.targets };
    verdict.most_gpus().map_or(Ok(()), check_size)?;
    Ok(Candidate { point, fleet, judgement })
}
