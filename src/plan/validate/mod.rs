//! Simulates the rows of a table of measured runs, and scores the predictions.
//!
//! [`Experiments::prepare`] reads all that the rows name, so that
//! [`Experiments::predict`] can be repeated cheaply under one registry after another.

mod checkpoint;
mod coefficients;
mod engine;
mod present;
#[cfg(test)]
mod ranking_tests;
mod router;
mod scenario;
mod score;
#[cfg(test)]
mod tests;
mod traffic;

use std::ops::Range;
use std::path::Path;

use rayon::prelude::*;

pub use checkpoint::base_model;
pub use present::Validation;
pub use score::{Spread, scored_rows};

use crate::base::InputError;
use crate::fleet::processes::{Outcome, RequestRecord};
use crate::fleet::run::Run;
use crate::fleet::scenario::Scenario;
use crate::formats::Registry;
use crate::formats::scenario::{Library, ScenarioFile, Sources};
use crate::formats::serving_table::{Latencies, Row, Setup};
use crate::warp::SimDuration;
use checkpoint::Checkpoints;

const SEED: u64 = 42;

/// What the simulation says of a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// Means over the row's requests, in milliseconds. One-token replies have no TPOT.
    pub latencies: Latencies,
    pub kv_capacity_tokens: u64,
    /// What the row states and the simulation leaves out or assumes.
    pub notes: Vec<String>,
}

/// A row's prediction, or why it was skipped.
pub type Verdict = Result<Prediction, String>;

/// Rows that are ready to be simulated.
pub struct Experiments {
    /// For each row, its run and the ids of the requests that it reports.
    rows: Vec<Result<(usize, Range<u64>), String>>,
    runs: Vec<Experiment>,
}

/// One simulation, which serves every row that reports a stage of it.
struct Experiment {
    setup: Setup,
    scenario: Scenario,
    notes: Vec<String>,
    rows: Vec<usize>,
}

impl Experiments {
    /// `hf_configs` holds a `NAME/config.json` for each model.
    pub fn prepare<'a>(
        rows: impl IntoIterator<Item = &'a Row>,
        hf_configs: &Path,
        library: &Library,
    ) -> Result<Experiments, InputError> {
        let mut checkpoints = Checkpoints::open(hf_configs)?;
        let mut all = Experiments { rows: Vec::new(), runs: Vec::new() };
        for row in rows {
            let placed = row.setup.as_ref().map_err(InputError::clone).and_then(|setup| {
                let run = all.run_for(setup, &mut checkpoints, library)?;
                all.runs[run].rows.push(all.rows.len());
                Ok((run, traffic::measured_ids(setup)))
            });
            all.rows.push(placed.map_err(|error| error.to_string()));
        }
        Ok(all)
    }

    /// The number of simulations that [`Experiments::predict`] runs.
    pub fn runs(&self) -> usize {
        self.runs.len()
    }

    /// A verdict for each row, in order. `finished` is called after each simulation.
    pub fn predict(&self, registry: &Registry, finished: &(dyn Fn() + Sync)) -> Vec<Verdict> {
        let simulate = |run: &Experiment| {
            let spans = run.rows.iter().flat_map(|&row| &self.rows[row]).map(|(_, ids)| ids);
            let verdicts = run.simulate(spans, registry);
            finished();
            verdicts.map(Vec::into_iter)
        };
        // Runs differ in cost a thousandfold, so each is a task of its own.
        let mut results: Vec<_> = self.runs.par_iter().with_max_len(1).map(simulate).collect();
        let verdicts = self.rows.iter().map(|row| {
            let (run, _) = row.as_ref()?;
            let of_run = results[*run].as_mut().map_err(|reason| reason.clone())?;
            of_run.next().expect("a run has a verdict for each of its rows")
        });
        verdicts.collect()
    }

    fn run_for(
        &mut self,
        setup: &Setup,
        checkpoints: &mut Checkpoints,
        library: &Library,
    ) -> Result<usize, InputError> {
        let Setup { serving, traffic, .. } = setup;
        let is_same =
            |run: &Experiment| run.setup.serving == *serving && run.setup.traffic == *traffic;
        if let Some(run) = self.runs.iter().rposition(is_same) {
            return Ok(run);
        }
        let (documents, notes) = scenario::documents(serving, checkpoints)?;
        let file = ScenarioFile::of_documents(scenario::ORIGIN, documents, library)?;
        let mut scenario =
            Sources { seed: Some(SEED), ..Sources::default() }.merge(file, library)?;
        scenario.service.timed_in_engine = serving.timed_in_engine;
        // A client that talks straight to its one engine pays only host costs.
        if serving.instances == 1 && serving.prefill.is_none() {
            scenario.service.routing.network_latency = SimDuration::ZERO;
        }
        self.runs.push(Experiment { setup: setup.clone(), scenario, notes, rows: Vec::new() });
        Ok(self.runs.len() - 1)
    }
}

impl Experiment {
    fn under(&self, registry: &Registry) -> Result<Scenario, InputError> {
        let mut scenario = self.scenario.clone();
        for pool in &mut scenario.service.pools {
            registry.supply(&mut pool.deployment, None, scenario.cluster.fabric.as_deref())?;
        }
        Ok(scenario)
    }

    /// A verdict for each span of request ids.
    fn simulate<'a>(
        &self,
        spans: impl Iterator<Item = &'a Range<u64>>,
        registry: &Registry,
    ) -> Result<Vec<Verdict>, String> {
        let workload = traffic::workload(&self.setup.traffic, SEED);
        let run = self.under(registry).and_then(|scenario| Run::serving(&scenario, workload));
        let run = run.map_err(|error| error.to_string())?;
        let mut tallies: Vec<(&Range<u64>, Tally)> =
            spans.map(|ids| (ids, Tally::default())).collect();
        run.for_each_request(|request| {
            let reporting = tallies.iter_mut().filter(|(ids, _)| ids.contains(&request.id));
            reporting.for_each(|(_, tally)| tally.add(&request));
        })
        .map_err(|error| error.to_string())?;

        let verdicts = tallies.into_iter().map(|(ids, tally)| {
            Ok(Prediction {
                latencies: tally.means(ids.end.saturating_sub(ids.start))?,
                kv_capacity_tokens: run.kv_capacity_tokens(),
                notes: [self.notes.as_slice(), &run.warnings].concat(),
            })
        });
        Ok(verdicts.collect())
    }
}

/// For each metric, a sum in microseconds and the number of requests in it.
#[derive(Default)]
struct Tally([(f64, u64); 3]);

impl Tally {
    fn add(&mut self, request: &RequestRecord) {
        if request.outcome != Outcome::Completed {
            return;
        }
        let [ttft, end_to_end] =
            [request.first_token, request.end].map(|at| (at - request.arrival).micros() as f64);
        let gaps = f64::from(request.output_tokens) - 1.0;
        let values =
            [Some(ttft), (gaps > 0.0).then(|| (end_to_end - ttft) / gaps), Some(end_to_end)];
        for ((sum, count), value) in self.0.iter_mut().zip(values) {
            *sum += value.unwrap_or(0.0);
            *count += u64::from(value.is_some());
        }
    }

    fn means(&self, expected: u64) -> Result<Latencies, String> {
        match self.0[0].1 {
            _ if expected == 0 => Err("the row measures no request".to_owned()),
            served if served < expected => {
                Err("some requests are longer than the engine's max_model_len".to_owned())
            }
            _ => Ok(self.0.map(|(sum, count)| (count > 0).then(|| sum / count as f64 / 1e3))),
        }
    }
}
