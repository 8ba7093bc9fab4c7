//! A judgement as JSON and in words, for `size` and `search` alike.

use serde_json::{Value, json};

use super::fleet::{Fleet, gpus_of};
use super::judge::Judgement;
use super::target::{Latency, Target};
use crate::report::counted;
use crate::report::page::{Block, Fact, dollars, rounded};
use crate::spec::Pool;

/// The median error of each mean latency on deployments held out of the fit, as `fleetwarp fit`
/// gives it for the built-in registry. A new fit changes them.
const TTFT_ERROR: f64 = 0.10;
const TOKEN_GAP_ERROR: f64 = 0.05;
const END_TO_END_ERROR: f64 = 0.06;

/// A fleet, and how it fared.
#[derive(Clone, Copy)]
pub struct Verdict<'a> {
    pub fleet: &'a Fleet,
    pub judgement: &'a Judgement,
    pub targets: &'a [Target],
}

impl Verdict<'_> {
    pub fn to_json(self) -> Value {
        let Verdict { fleet, judgement, targets } = self;
        let pool = |it: &Pool| json!({"role": it.role.name(), "hardware": it.hardware, "instances": it.replicas, "gpus": gpus_of(it)});
        let target = |(index, target): (usize, &Target)| {
            let estimate = judgement.estimate(index);
            json!({
                "target": target.to_string(),
                "unit": target.unit(),
                "limit": target.limit,
                "mean": estimate.mean,
                "low": estimate.low,
                "high": estimate.high,
                "margin_pct": 100.0 * target.margin(estimate.mean),
                "within_model_error": is_within_model_error(target, estimate.mean),
            })
        };
        json!({
            "instances": fleet.instances(),
            "gpus": fleet.gpus(),
            "cost_usd_per_hour": fleet.cost_usd_per_hour(),
            "cost_usd_per_million_output_tokens": self.cost_usd_per_million_tokens(),
            "pools": fleet.pools.iter().map(pool).collect::<Value>(),
            "finding": judgement.finding,
            "requests_per_s": judgement.requests_per_s(),
            "lost_pct": 100.0 * judgement.lost_share(),
            "seeds": judgement.observations.len(),
            "warmup_s": judgement.window.map(|window| window.warmup_s),
            "measured_s": judgement.observations.first().map(|seen| seen.measured_s),
            "targets": targets.iter().enumerate().map(target).collect::<Value>(),
        })
    }

    /// Each target's mean figure, for a row of a table.
    pub fn figures(self) -> impl Iterator<Item = String> {
        self.targets.iter().enumerate().map(move |(index, target)| {
            let mean = self.judgement.estimate(index).mean;
            if mean.is_nan() { "-".to_owned() } else { target.show(mean) }
        })
    }

    pub fn target_table(self) -> Block {
        let row = |(index, target): (usize, &Target)| {
            let estimate = self.judgement.estimate(index);
            let range = |(low, high)| format!("{} to {}", target.show(low), target.show(high));
            let margin = Some(100.0 * target.margin(estimate.mean)).filter(|it| it.is_finite());
            vec![
                target.to_string(),
                target.show(estimate.mean),
                estimate.bounds().map_or("-".to_owned(), range),
                margin.map_or("-".to_owned(), |percent| format!("{percent:.1}%")),
            ]
        };
        Block::Table {
            header: ["Target", "achieved", "95% interval", "margin"].map(String::from).into(),
            rows: self.targets.iter().enumerate().map(row).collect(),
        }
    }

    pub fn facts(self) -> Vec<Fact> {
        let cost = match (self.fleet.cost_usd_per_hour(), self.cost_usd_per_million_tokens()) {
            (None, _) => "unknown: set `cluster.gpu_hour_usd`".to_owned(),
            (Some(hourly), None) => format!("{} an hour", dollars(hourly)),
            (Some(hourly), Some(tokens)) => {
                format!("{} an hour, {} a million output tokens", dollars(hourly), dollars(tokens))
            }
        };
        let (rate, lost) = (self.judgement.requests_per_s(), 100.0 * self.judgement.lost_share());
        let traffic = format!("{} requests a second, {}% lost", rounded(rate), rounded(lost));
        vec![("Cost", cost), ("Traffic", traffic), ("Measured", self.measured())]
    }

    /// A warning for each target that is met by less than the model is typically wrong by.
    pub fn cautions(self) -> Vec<String> {
        let caution = |(index, target): (usize, &Target)| {
            let mean = self.judgement.estimate(index).mean;
            is_within_model_error(target, mean).filter(|is_within| *is_within)?;
            Some(format!(
                "{target} has a margin of {:.0}%, which is within the model's median error of \
                 {:.0}%. Add headroom, or confirm it on hardware.",
                100.0 * target.margin(mean),
                100.0 * model_error(target)?,
            ))
        };
        self.targets.iter().enumerate().filter_map(caution).collect()
    }

    fn measured(self) -> String {
        let seeds = counted(self.judgement.observations.len() as u64, "seed");
        match self.judgement.window {
            Some(it) => {
                format!("{} s after a warm-up of {} s, on {seeds}", it.measured_s, it.warmup_s)
            }
            None => format!("the traffic as it is given, on {seeds}"),
        }
    }

    fn cost_usd_per_million_tokens(self) -> Option<f64> {
        let tokens_per_s = self.judgement.mean(|it| it.counts.output_tokens as f64 / it.measured_s);
        let cost = self.fleet.cost_usd_per_hour()? / (3_600.0 * tokens_per_s / 1e6);
        (cost.is_finite() && tokens_per_s.is_finite()).then_some(cost)
    }
}

/// What every answer takes for granted.
pub fn model_assumption() -> Fact {
    let [ttft, gaps, all] = [TTFT_ERROR, TOKEN_GAP_ERROR, END_TO_END_ERROR].map(|it| 100.0 * it);
    let text = format!(
        "These are predictions. Against measured runs, the median error is {ttft:.0}% for the mean \
         time to first token, {gaps:.0}% between tokens and {all:.0}% end to end. Intervals cover \
         the choice of seed alone."
    );
    ("Accuracy", text)
}

fn model_error(target: &Target) -> Option<f64> {
    Some(match target.latency()? {
        Latency::Ttft => TTFT_ERROR,
        Latency::Itl | Latency::Tpot => TOKEN_GAP_ERROR,
        Latency::EndToEnd => END_TO_END_ERROR,
    })
}

/// `None` where no error has been measured, or there is no figure.
fn is_within_model_error(target: &Target, figure: f64) -> Option<bool> {
    let error = model_error(target).filter(|_| figure.is_finite())?;
    Some(target.margin(figure).abs() < error)
}
