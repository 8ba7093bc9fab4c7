//! The candidates and scores behind a decision, for a trace.

use super::Router;
use super::ranking::FULL_POINTS;

/// How one profile came to its pick.
#[derive(Debug)]
#[allow(dead_code)]
pub struct Explanation<'a> {
    pub profile: &'a str,
    pub pick: u32,
    /// The names of the scorers that have a weight.
    pub scorers: Vec<&'a str>,
    /// The endpoints that passed the filters, in ascending order.
    pub candidates: Vec<Candidate>,
}

/// An endpoint as the router saw it.
#[derive(Debug)]
#[allow(dead_code)]
pub struct Candidate {
    pub endpoint: u32,
    /// The sum of weight times score.
    pub total: f64,
    /// Each scorer's score, from 0 to 1.
    pub scores: Vec<f64>,
    pub waiting: u32,
    pub running: u32,
    pub in_flight: u32,
    pub kv_usage: f64,
}

impl Router {
    /// Each profile that picked an endpoint in the latest [`Router::decide`]. Ask before the
    /// request is dispatched.
    #[allow(dead_code)]
    pub fn explain(&self) -> Vec<Explanation<'_>> {
        (0..self.runs.len()).filter_map(|profile| self.explain_profile(profile)).collect()
    }

    fn explain_profile(&self, index: usize) -> Option<Explanation<'_>> {
        let (profile, run) = (&self.config.profiles[index], &self.runs[index]);
        let pick = run.pick?;
        let (scorers, weights): (_, Vec<_>) =
            (profile.load_scorers.iter().map(|it| (it.plugin, it.weight)))
                .chain(profile.scorers.iter().map(|it| (it.plugin, it.weight)))
                .map(|(plugin, weight)| (self.config.plugin_names[plugin].as_str(), weight.0))
                .unzip();
        let columns: Vec<_> = run.ranking.points_by_scorer().collect();
        let candidate = |endpoint: u32| {
            let points = columns.iter().map(|column| f64::from(column[endpoint as usize]));
            Candidate {
                endpoint,
                total: points.clone().fold(0.0, |sum, it| sum + it) / FULL_POINTS
                    * profile.total_weight,
                scores: points.zip(&weights).map(|(points, weight)| points / weight).collect(),
                waiting: self.endpoints.waiting.get(endpoint),
                running: self.endpoints.running.get(endpoint),
                in_flight: self.endpoints.in_flight.get(endpoint),
                kv_usage: self.endpoints.kv_usage(endpoint),
            }
        };
        let candidates = run.candidates.iter().map(candidate).collect();
        Some(Explanation { profile: &profile.name, pick, scorers, candidates })
    }
}
