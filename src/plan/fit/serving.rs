//! Adjusts coefficients until simulated serving runs match measured ones.
//!
//! A simulation is too costly to repeat for every factor, so each round moves each lever once, on
//! all chips together, and solves for the factors on the slopes that this gives.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use super::draft::Draft;
use super::factors::{Factors, era};
use super::levers::LEVERS;
use super::solver::{Equation, solve_linear};
use crate::plan::validate::{Experiments, Verdict};
use crate::spec::serving_table::{Row, Serving, chip_name};
use crate::spec::{Catalog, InputError};

pub const ROUNDS: usize = 3;
/// The change in a factor's logarithm that gives its slopes. A smaller one drowns in the noise of
/// requests that fall into other batches.
const NUDGE: f64 = 0.2;
/// TTFT repeats far less well than TPOT. End-to-end time counts only where one of them is missing.
const METRIC_WEIGHTS: [f64; 3] = [0.3, 1.0, 1.0];
/// A deployment's rows err together, so they count as this many independent ones at most.
const ROWS_A_DEPLOYMENT: f64 = 3.0;

pub struct ServingFit<'a> {
    rows: Vec<(&'a Row, &'a Serving)>,
    /// Each deployment's rows.
    deployments: Vec<Vec<usize>>,
    hf_configs: &'a Path,
    catalog: &'a Catalog,
    base: Draft,
    factors: Factors,
}

/// The factors, and what they were solved from.
pub struct Solution {
    pub shifts: Vec<f64>,
    /// For each row, in the shifts themselves and not in their change.
    equations: Vec<Vec<Equation>>,
}

impl<'a> ServingFit<'a> {
    /// `rows` must all have been read. With `all_chips`, chips that have no runs are adjusted too.
    pub fn new(
        rows: &[&'a Row],
        hf_configs: &'a Path,
        catalog: &'a Catalog,
        base: Draft,
        all_chips: bool,
    ) -> Result<ServingFit<'a>, InputError> {
        let with_serving = |row: &&'a Row| Some((*row, &row.setup.as_ref().ok()?.serving));
        let rows: Vec<_> = rows.iter().filter_map(with_serving).collect();
        let mut deployments = BTreeMap::<_, Vec<usize>>::new();
        for (index, (_, it)) in rows.iter().enumerate() {
            let layout = (it.tp, it.pp, it.dp, it.expert_parallel, it.instances);
            deployments.entry((&it.model, chip_name(&it.gpu), layout)).or_default().push(index);
        }
        let mut adjusted = catalog.chips()?;
        let has_runs = |name: &String| deployments.keys().any(|(_, chip, _)| chip == name);
        let measured = adjusted.iter().map(|chip| chip.name.clone()).filter(has_runs).collect();
        adjusted.retain(|chip| all_chips || has_runs(&chip.name));
        let (factors, deployments) =
            (Factors { adjusted, measured }, deployments.into_values().collect());
        Ok(ServingFit { rows, deployments, hf_configs, catalog, base, factors })
    }

    /// `simulated` is called after each pass over the rows.
    pub fn solve(&self, simulated: &(dyn Fn() + Sync)) -> Result<Solution, InputError> {
        let experiments = Experiments::prepare(self.rows.iter().map(|it| it.0), self.hf_configs)?;
        let predict = |shifts: &[f64]| {
            let verdicts =
                experiments.predict(self.catalog, &self.draft(shifts).registry(), &|| ());
            simulated();
            verdicts
        };
        let spreads = self.factors.spreads();
        let mut solution = Solution { shifts: vec![0.0; spreads.len()], equations: Vec::new() };
        for _ in 0..ROUNDS {
            let nudged = |lever: usize| {
                let mut shifts = solution.shifts.clone();
                shifts[self.factors.common(lever)] += NUDGE;
                predict(&shifts)
            };
            let now = predict(&solution.shifts);
            let nudged: Vec<_> = (0..LEVERS.len()).into_par_iter().map(nudged).collect();
            let of_row = |row| self.equations(row, &solution.shifts, &now, &nudged);
            solution.equations = (0..self.rows.len()).map(of_row).collect();
            solution.shifts = solve_linear(&solution.equations.concat(), &spreads);
        }
        Ok(solution)
    }

    pub fn draft(&self, shifts: &[f64]) -> Draft {
        self.factors.apply(&self.base, shifts)
    }

    /// Simulates each deployment under factors that are solved without its rows.
    pub fn cross_validate(&self, solution: &Solution) -> Result<Vec<Verdict>, InputError> {
        let spreads = self.factors.spreads();
        let held_out = |rows: &Vec<usize>| {
            let others =
                solution.equations.iter().enumerate().filter(|(row, _)| !rows.contains(row));
            let equations: Vec<_> = others.flat_map(|(_, equations)| equations).cloned().collect();
            let registry = self.draft(&solve_linear(&equations, &spreads)).registry();
            let experiments =
                Experiments::prepare(rows.iter().map(|&row| self.rows[row].0), self.hf_configs)?;
            Ok(rows
                .iter()
                .copied()
                .zip(experiments.predict(self.catalog, &registry, &|| ()))
                .collect())
        };
        let folds: Result<Vec<Vec<_>>, InputError> =
            self.deployments.par_iter().map(held_out).collect();
        let by_row: BTreeMap<usize, Verdict> = folds?.into_iter().flatten().collect();
        Ok(by_row.into_values().collect())
    }

    /// One for each metric of the row that was both measured and simulated.
    fn equations(
        &self,
        index: usize,
        shifts: &[f64],
        now: &[Verdict],
        nudged: &[Vec<Verdict>],
    ) -> Vec<Equation> {
        let (row, serving) = self.rows[index];
        let (chip, era) = (chip_name(&serving.gpu), era(&serving.vllm_version));
        let siblings =
            self.deployments.iter().find(|rows| rows.contains(&index)).map_or(1, Vec::len);
        let share = (ROWS_A_DEPLOYMENT / siblings as f64).min(1.0);
        let equation = |metric: usize| {
            let log_of = |verdicts: &[Verdict]| {
                verdicts[index].as_ref().ok()?.latencies[metric]
                    .filter(|ms| *ms > 0.0)
                    .map(libm::log)
            };
            let (predicted, mut slopes) = (log_of(now)?, Vec::new());
            for (lever, verdicts) in nudged.iter().enumerate() {
                let slope = (log_of(verdicts)? - predicted) / NUDGE;
                let places = self.factors.places(lever, &chip, era).into_iter();
                slopes.extend(places.filter(|_| slope != 0.0).map(|place| (place, slope)));
            }
            let moved: f64 = slopes.iter().map(|&(place, slope)| slope * shifts[place]).sum();
            let error = predicted - libm::log(row.measured[metric]?) - moved;
            Some(Equation { error, weight: share * METRIC_WEIGHTS[metric], slopes })
        };
        let has_parts = row.measured[..2].iter().all(Option::is_some);
        (0..if has_parts { 2 } else { 3 }).filter_map(equation).collect()
    }
}
