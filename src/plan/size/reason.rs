//! Why a question has no answer, and what to do about it.

use super::{Goal, Obstacle, Sizing};
use crate::report::counted;
use crate::report::page::rounded;

pub const TRY_ANOTHER_ROUTER: &str = "`compare` other router configs: scorers that read only \
    scraped load send every request between two scrapes to one instance.";

impl Sizing<'_> {
    pub(super) fn reason(&self) -> Option<String> {
        let (_, closest) = self.closest();
        let too_long = closest.mean(|it| it.counts.too_long as f64 / it.counts.requests as f64);
        let is_lost = closest.margin(self.targets) == f64::NEG_INFINITY;
        Some(match *self.found.as_ref().err()? {
            Obstacle::TooLittleTraffic => "The traffic is too short to fill the fleet, however \
                                           fast it is sent. Give it more requests."
                .to_owned(),
            Obstacle::UnlimitedWait => "The fleet is full, but further users only wait, and no \
                                        target limits their wait. Add one on ttft or e2e."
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
            Obstacle::Failure => self.why_the_failure_hurts(),
            Obstacle::Floor if is_lost => format!(
                "{}% of the requests are rejected, time out or fail even under a light load. Check \
                 the admission policy, the timeouts and any faults.",
                rounded(100.0 * closest.lost_share())
            ),
            Obstacle::Floor => self.why_nothing_helps(),
        })
    }

    fn why_the_failure_hurts(&self) -> String {
        let (fleet, judgement) = self.outcome();
        let verdict = self.verdict(&fleet, judgement);
        format!(
            "The instances that a rack leaves can meet the targets, but the failure itself misses \
             them: {}% of the requests are retried, and {}% fail. Give --faults a file with your own \
             `detection_delay` and `retries`, relax the target, or judge a longer stretch.",
            rounded(verdict.percent(|it| it.retried)),
            rounded(verdict.percent(|it| it.failed)),
        )
    }

    fn why_nothing_helps(&self) -> String {
        let lead = "A lighter load on each instance has stopped helping";
        let faster = "Relax the target, or try more tensor parallelism or a faster chip.";
        let has_fixed_pools = self.fleet.pools.len() > 1
            && matches!(self.question.goal, Goal::FewestInstances { only: Some(_), .. });
        let Some(unloaded) = &self.unloaded else {
            return format!("{lead}. {faster}");
        };
        let figures = self.targets.iter().enumerate().map(|(index, target)| {
            format!("{} for {target}", target.show(unloaded.estimate(index).mean))
        });
        let figures = figures.collect::<Vec<_>>().join(", ");
        let advice = match (unloaded.meets(), has_fixed_pools) {
            (false, _) => format!("No fleet of such instances does much better. {faster}"),
            (true, true) => "So the other pools may be the limit: leave out --pool.".to_owned(),
            (true, false) => format!("So they reach an instance in bunches. {TRY_ANOTHER_ROUTER}"),
        };
        format!("{lead}. Requests that run alone achieve {figures}. {advice}")
    }
}
