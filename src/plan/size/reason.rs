//! Why a question has no answer, and what to do about it.

use fleetwarp_formats::page::{counted, rounded};

use super::{Goal, Obstacle, Rival, Sizing};
use crate::trial::Counts;

impl Sizing<'_> {
    pub fn reason(&self) -> Option<String> {
        let (_, closest) = self.closest();
        let is_lost = closest.margin(self.targets) == f64::NEG_INFINITY;
        let obstacle = *self.found.as_ref().err()?;
        if let Some(reason) = self.unservable().or_else(|| self.held_back()) {
            return Some(reason);
        }
        Some(match obstacle {
            Obstacle::TooLittleTraffic => "The traffic is too little to fill the fleet, however \
                                           it is multiplied. Give it more requests."
                .to_owned(),
            Obstacle::UnlimitedWait => "The fleet is full, but further users only wait, and no \
                                        target limits their wait. Add one on ttft or e2e."
                .to_owned(),
            Obstacle::MostInstances(most) => format!(
                "The search stopped at {} in a pool. Raise ‹max_instances›.",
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

    /// Why the requests are lost, if no fleet of such instances could serve them.
    pub(super) fn unservable(&self) -> Option<String> {
        let (_, closest) = self.closest();
        if self.has_answer() || closest.margin(self.targets) > f64::NEG_INFINITY {
            return None;
        }
        let share = |count: fn(&Counts) -> u64| {
            let share = closest.mean(|it| count(&it.counts) as f64 / it.counts.requests as f64);
            (share > closest.lost_share() / 2.0).then(|| rounded(100.0 * share))
        };
        let too_long = share(|it| it.too_long).and(self.verdict(&self.fleet, closest).too_long());
        too_long.or(share(|it| it.for_other_models).map(|percent| {
            format!(
                "{percent}% of the requests ask for a model that no pool serves. Leave them out, \
                 or accept their label with ‹served_model_name›."
            )
        }))
    }

    /// What another router achieves, if it does clearly better.
    pub(super) fn held_back(&self) -> Option<String> {
        let Rival { router, answer, .. } = self.rival.as_ref()?;
        let own = &self.closest().1.router;
        Some(format!(
            "The router, {own}, holds this fleet back. With ‹router_config› {router}: {answer}"
        ))
    }

    pub(super) fn try_another_router(&self) -> String {
        format!(
            "The router is {}: `compare` other router configs, and other numbers of shards.",
            self.closest().1.router
        )
    }

    fn why_the_failure_hurts(&self) -> String {
        let (fleet, judgement) = self.outcome();
        let verdict = self.verdict(&fleet, judgement);
        format!(
            "The instances that a rack leaves can meet the targets, but the failure itself misses \
             them: {}% of the requests are retried, and {}% fail. Give ‹faults› a file with your own \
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
            (true, true) => "So the other pools may be the limit: leave out ‹pool›.".to_owned(),
            (true, false) => {
                format!("So they reach an instance in bunches. {}", self.try_another_router())
            }
        };
        format!("{lead}. Requests that run alone achieve {figures}. {advice}")
    }
}
