//! A sizing as JSON and as a page.

use serde_json::{Value, json};

use super::prober::Point;
use super::{Goal, Obstacle, Sizing};
use crate::plan::trial::{Fleet, Judgement, Target, Verdict};
use crate::report::page::{Axis, Block, Chart, Mark, Page, Section, Series, Spacing, rounded};
use crate::report::{SCHEMA_VERSION, counted};

impl Sizing<'_> {
    pub fn to_json(&self) -> Value {
        let (fleet, judgement) = self.outcome();
        let mut outcome = self.verdict(&fleet, judgement).to_json();
        outcome["rate_scale"] = json!(self.closest().0.rate_scale());
        outcome["spare_instances"] = json!(self.spares.iter().sum::<u32>());
        outcome["run_flags"] = json!(self.run_flags(&fleet));

        let mut document = json!({"schema_version": SCHEMA_VERSION, "reason": self.reason()});
        for (key, value) in outcome.as_object().into_iter().flatten() {
            document[key] = if self.has_answer() { value.clone() } else { Value::Null };
        }
        document["closest"] = if self.has_answer() { Value::Null } else { outcome };
        let probe = |(point, judgement): (&Point, &Judgement)| {
            let mut probe =
                self.verdict(&self.fleet.resized(&point.instances), judgement).to_json();
            probe["rate_scale"] = json!(point.rate_scale());
            probe
        };
        document["probes"] = self.probes.iter().map(probe).collect();
        document
    }

    /// `charts` are those of the outcome's run.
    pub fn page(&self, charts: Vec<Section>) -> Page {
        let (fleet, judgement) = self.outcome();
        let verdict = self.verdict(&fleet, judgement);
        let mut facts = verdict.facts();
        if self.question.rack_down {
            let spares = counted(self.spares.iter().sum::<u32>().into(), "instance");
            facts.push(("Rack down", format!("the figures are with {spares} lost")));
        }
        facts.push(("Run flags", self.run_flags(&fleet).join(" ")));
        let curve = vec![Block::Charts(self.curves()), self.probe_table()];
        let curve = Section { heading: "Sizing curve", blocks: curve };
        Page {
            title: format!("Sizing {}", fleet.scenario),
            answer: self.answer(&fleet, judgement),
            cautions: self.reason().map_or_else(|| verdict.cautions(), |reason| vec![reason]),
            summary: vec![verdict.target_table(), Block::Facts(facts)],
            sections: charts.into_iter().chain([curve]).collect(),
            assumptions: Vec::new(),
        }
    }

    fn answer(&self, fleet: &Fleet, judgement: &Judgement) -> String {
        let rate = format!("{} requests a second", rounded(judgement.requests_per_s()));
        let down = if self.question.rack_down { " with a rack down" } else { "" };
        match (&self.found, self.question.goal) {
            (Ok(_), Goal::FewestInstances { .. }) => format!("{rate} take {fleet}{down}."),
            (Ok(_), Goal::HighestRate) => format!("{fleet} can take {rate}{down}."),
            (Err(Obstacle::TooLittleTraffic), _) => format!("No rate is too high for {fleet}."),
            (Err(_), _) => {
                format!("The targets are out of reach. The closest is {fleet} at {rate}.")
            }
        }
    }

    /// Why there is no answer.
    pub fn reason(&self) -> Option<String> {
        let (_, closest) = self.closest();
        let too_long = closest.mean(|it| it.counts.too_long as f64 / it.counts.requests as f64);
        let is_lost = closest.margin(self.targets) == f64::NEG_INFINITY;
        Some(match *self.found.as_ref().err()? {
            Obstacle::TooLittleTraffic => "The traffic is too short to fill the fleet, however \
                                           fast it is sent. Give it more requests."
                .to_owned(),
            _ if is_lost && too_long > closest.lost_share() / 2.0 => format!(
                "{}% of the requests are too long for an instance. Raise `max_model_len`, or give \
                 an instance more GPUs.",
                rounded(100.0 * too_long)
            ),
            Obstacle::MostInstances(most) => format!(
                "The search stopped at {} in a pool. Raise --max-instances.",
                counted(most.into(), "instance")
            ),
            Obstacle::Floor if is_lost => format!(
                "{}% of the requests are rejected or time out even under a light load. Check the \
                 admission policy and the timeouts.",
                rounded(100.0 * closest.lost_share())
            ),
            Obstacle::Floor => "A lighter load on each instance has stopped helping: the requests \
                                themselves take this long. Relax the target, or try more tensor \
                                parallelism or a faster chip."
                .to_owned(),
        })
    }

    /// What to add to the traffic's flags to `run` the outcome.
    fn run_flags(&self, fleet: &Fleet) -> Vec<String> {
        let (point, judgement) = self.closest();
        let rate = (point.rate_steps != 0).then(|| judgement.setup.rate_flag());
        fleet.flags().into_iter().chain(rate).collect()
    }

    fn verdict<'v>(&'v self, fleet: &'v Fleet, judgement: &'v Judgement) -> Verdict<'v> {
        Verdict { fleet, judgement, targets: self.targets }
    }

    fn curves(&self) -> Vec<Chart> {
        let across = |point: &Point, judgement: &Judgement| match self.question.goal {
            Goal::FewestInstances { .. } => self.fleet.resized(&point.instances).gpus() as f64,
            Goal::HighestRate => judgement.requests_per_s(),
        };
        let unit =
            if self.question.goal == Goal::HighestRate { "requests a second" } else { "GPUs" };
        let chart = |(index, target): (usize, &Target)| {
            let points = |meets: bool| {
                let probes = self.probes.iter().filter(move |(_, probe)| probe.meets() == meets);
                probes.map(move |(point, probe)| (across(point, probe), probe.estimate(index).mean))
            };
            Chart {
                title: target.to_string(),
                x: Axis::new(unit, Spacing::Wide),
                y: Axis::new(target.unit(), Spacing::Wide),
                series: vec![
                    Series::new("meets", Mark::Dots, points(true)),
                    Series::new("does not", Mark::Crosses, points(false)),
                    Series::limit("target", target.limit),
                ],
            }
        };
        self.targets.iter().enumerate().map(chart).collect()
    }

    fn probe_table(&self) -> Block {
        let row = |(point, judgement): (&Point, &Judgement)| {
            let fleet = self.fleet.resized(&point.instances);
            let mut row = vec![fleet.to_string(), rounded(judgement.requests_per_s())];
            row.extend(self.verdict(&fleet, judgement).figures());
            row.push(judgement.observations.len().to_string());
            row.push(judgement.finding.in_words().to_owned());
            row
        };
        let mut header = vec!["Probe".to_owned(), "requests/s".to_owned()];
        header.extend(self.targets.iter().map(Target::to_string));
        header.extend(["seeds", "finding"].map(String::from));
        Block::Table { header, rows: self.probes.iter().map(row).collect() }
    }
}
