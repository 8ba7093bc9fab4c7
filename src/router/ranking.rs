//! Finds the endpoints with the highest total score without scoring them all.
//!
//! Scores become integer points, so a total is the same in whatever order it is summed and can be
//! kept up by differences. Load scores do not depend on the request: they are kept from one
//! decision to the next, and recomputed only for endpoints that changed, or for all of them when a
//! scorer's scale moves. Request scores are added only where they are not zero.
//!
//! All of this is derived from journaled state, and is rebuilt after a rollback.

use super::RouterConfig;
use super::endpoints::Endpoints;
use super::plugins::Scale;
use super::prefix_index::PrefixMatch;

/// The points of an endpoint that every scorer gives 1. Totals that differ by less than about a
/// billionth of this count as tied.
pub const FULL_POINTS: f64 = (1 << 30) as f64;
/// Endpoints are grouped by this many, and each group's best total is kept.
const GROUP: usize = 16;

/// A scorer's weight, as the points that a score of 1 earns.
#[derive(Clone, Copy, Debug)]
pub struct Weight(pub f64);

impl Weight {
    #[inline]
    pub fn points(self, score: f64) -> i32 {
        (score.clamp(0.0, 1.0) * self.0) as i32
    }
}

#[derive(Default)]
pub struct Ranking {
    /// One for each load scorer.
    columns: Vec<Column>,
    /// The sum of the columns, padded to whole groups with totals that never win.
    totals: Vec<i32>,
    group_best: Vec<i32>,
    /// Endpoints to score again, perhaps with repeats.
    changed: Vec<u32>,
    everyone: Vec<u32>,
    /// The request's points on the endpoints where it has any, in ascending order of endpoint.
    bonuses: Vec<(u32, i32)>,
    tied: Vec<u32>,
}

struct Column {
    scale: Option<Scale>,
    points: Vec<i32>,
}

impl Ranking {
    #[inline]
    pub fn mark_changed(&mut self, endpoint: u32) {
        // A list as long as the fleet means everyone, so it stays bounded between decisions.
        if self.changed.len() < self.everyone.len() {
            self.changed.push(endpoint);
        }
    }

    /// The endpoints that share the highest total, in ascending order.
    pub fn best(
        &mut self,
        config: &RouterConfig,
        endpoints: &Endpoints,
        matches: &[PrefixMatch],
    ) -> &[u32] {
        if self.everyone.is_empty() {
            self.build(config, endpoints.count());
        }
        self.update_load_points(config, endpoints);
        self.gather_bonuses(config, matches);

        let best_load = best_of(&self.group_best);
        let mut best = best_load;
        self.tied.clear();
        for &(endpoint, bonus) in &self.bonuses {
            let total = self.totals[endpoint as usize] + bonus;
            if total >= best && bonus > 0 {
                if total > best {
                    best = total;
                    self.tied.clear();
                }
                self.tied.push(endpoint);
            }
        }
        if best == best_load {
            self.add_ties_on_load_alone(best);
        }
        &self.tied
    }

    #[cold]
    fn build(&mut self, config: &RouterConfig, count: usize) {
        let column = |_| Column { scale: None, points: vec![0; count] };
        self.columns = config.load_scorers.iter().map(column).collect();
        self.totals = vec![0; count];
        self.totals.resize(count.next_multiple_of(GROUP), -1);
        self.group_best = vec![0; count.div_ceil(GROUP)];
        self.everyone = (0..count as u32).collect();
    }

    fn update_load_points(&mut self, config: &RouterConfig, endpoints: &Endpoints) {
        let overflowed = self.changed.len() == self.everyone.len();
        let mut rescored_all = false;
        for ((scorer, weight), column) in config.load_scorers.iter().zip(&mut self.columns) {
            let scale = Some(scorer.scale(endpoints));
            let all = std::mem::replace(&mut column.scale, scale) != scale || overflowed;
            let which = if all { &self.everyone } else { &self.changed };
            scorer.rescore(endpoints, which, *weight, &mut column.points, &mut self.totals);
            rescored_all |= all;
        }
        let (groups, _) = self.totals.as_chunks::<GROUP>();
        if rescored_all {
            self.group_best.iter_mut().zip(groups).for_each(|(best, group)| *best = best_of(group));
        } else {
            for group in self.changed.iter().map(|&endpoint| endpoint as usize / GROUP) {
                self.group_best[group] = best_of(&groups[group]);
            }
        }
        self.changed.clear();
    }

    fn gather_bonuses(&mut self, config: &RouterConfig, matches: &[PrefixMatch]) {
        self.bonuses.clear();
        for (scorer, weight, producer) in &config.prefix_scorers {
            scorer.add_points(&matches[*producer], *weight, &mut self.bonuses);
        }
        if config.prefix_scorers.len() > 1 {
            self.bonuses.sort_unstable();
            self.bonuses.dedup_by(|later, first| {
                let same = later.0 == first.0;
                first.1 += if same { later.1 } else { 0 };
                same
            });
        }
    }

    /// None of these has a bonus, or it would have beaten `best`.
    fn add_ties_on_load_alone(&mut self, best: i32) {
        for group in (0..self.group_best.len()).filter(|&group| self.group_best[group] == best) {
            let members =
                (group * GROUP..(group + 1) * GROUP).filter(|&at| self.totals[at] == best);
            self.tied.extend(members.map(|endpoint| endpoint as u32));
        }
        self.tied.sort_unstable();
    }
}

#[inline]
fn best_of(totals: &[i32]) -> i32 {
    totals.iter().copied().fold(i32::MIN, i32::max)
}
