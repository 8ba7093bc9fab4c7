//! Finds the endpoints with the highest total score, where it can without scoring them all.
//!
//! Scores become integer points, so a total is the same in whatever order it is summed and can be
//! kept up by differences. Load scores do not depend on the request: they are kept from one
//! decision to the next, and recomputed only for endpoints that changed, or for all of them when a
//! scorer's scale moves. The request's own scores are added to those.
//!
//! All of this is derived from journaled state, and is rebuilt after a rollback.

use super::decision::Decision;
use super::endpoints::{Cursor, EndpointSet, Endpoints};
use super::memory::Memory;
use super::policy::Scale;
use super::profile::Profile;
use super::scores::Scores;

/// The points of an endpoint that every scorer gives 1. Totals that differ by less than about a
/// billionth of this count as tied.
pub const FULL_POINTS: f64 = (1 << 30) as f64;
/// Endpoints are grouped by this many, and each group's best load total is kept.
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

/// One profile's scores.
pub struct Ranking {
    /// One for each load scorer.
    columns: Vec<Column>,
    /// The sum of the columns, padded to whole groups with totals that never win.
    load_totals: Vec<i32>,
    group_best: Vec<i32>,
    cursor: Cursor,
    /// One for each of the other scorers.
    scores: Vec<Scores>,
    totals: Vec<i32>,
    tied: Vec<u32>,
}

struct Column {
    scale: Option<Scale>,
    points: Vec<i32>,
}

/// The candidates of one request, scored.
pub struct Ranked<'a> {
    pub candidates: &'a EndpointSet,
    pub(super) ranking: &'a mut Ranking,
}

impl<'a> Ranked<'a> {
    /// The candidates that share the highest total, in ascending order.
    #[inline]
    pub fn best(self) -> &'a [u32] {
        self.ranking.tied.clear();
        if !(self.candidates.is_everyone() && self.ranking.find_best_by_groups()) {
            self.ranking.find_best_among(self.candidates);
        }
        &self.ranking.tied
    }

    /// Each endpoint's total, in proportion to the sum of its weighted scores.
    pub fn totals(self) -> &'a [i32] {
        self.ranking.sum();
        &self.ranking.totals
    }
}

impl Ranking {
    pub fn new(profile: &Profile, count: usize) -> Ranking {
        let column = |_| Column { scale: None, points: vec![0; count] };
        let mut load_totals = vec![0; count];
        load_totals.resize(count.next_multiple_of(GROUP), -1);
        Ranking {
            columns: profile.load_scorers.iter().map(column).collect(),
            load_totals,
            group_best: vec![0; count.div_ceil(GROUP)],
            cursor: Cursor::default(),
            scores: profile.scorers.iter().map(|it| Scores::new(it.weight)).collect(),
            totals: Vec::new(),
            tied: Vec::new(),
        }
    }

    #[inline]
    pub fn score(
        &mut self,
        profile: &Profile,
        decision: &Decision,
        memories: &[Memory],
        candidates: &EndpointSet,
    ) {
        self.update_load_points(profile, decision.endpoints, candidates);
        for (entry, scores) in profile.scorers.iter().zip(&mut self.scores) {
            scores.clear();
            entry.scorer.score(decision, &memories[entry.plugin], candidates, scores);
        }
    }

    /// The points that each scorer gave every endpoint: the load scorers', then the others'.
    pub fn points_by_scorer(&self) -> impl Iterator<Item = Vec<i32>> {
        let others = self.scores.iter().map(|scores| {
            let mut points = vec![0; self.load_totals.len()];
            scores.add_to(&mut points);
            points
        });
        self.columns.iter().map(|column| column.points.clone()).chain(others)
    }

    fn update_load_points(
        &mut self,
        profile: &Profile,
        endpoints: &Endpoints,
        candidates: &EndpointSet,
    ) {
        let changed = endpoints.changed_since(&mut self.cursor);
        let mut regrouped = if self.columns.is_empty() { &[] } else { changed };
        for (entry, column) in profile.load_scorers.iter().zip(&mut self.columns) {
            let scale = entry.scorer.scale(endpoints, candidates);
            let mut which = changed;
            if column.scale.replace(scale) != Some(scale) {
                (which, regrouped) = (endpoints.everyone(), endpoints.everyone());
            }
            let (points, totals) = (&mut column.points, &mut self.load_totals);
            entry.scorer.rescore((endpoints, which), (scale, entry.weight), points, totals);
        }
        let (groups, _) = self.load_totals.as_chunks::<GROUP>();
        if regrouped.len() > groups.len() {
            self.group_best.iter_mut().zip(groups).for_each(|(best, group)| *best = best_of(group));
        } else {
            for group in regrouped.iter().map(|&endpoint| endpoint as usize / GROUP) {
                self.group_best[group] = best_of(&groups[group]);
            }
        }
    }

    /// Visits only the endpoints that the request favours and the groups with the best load.
    /// Returns false, and finds nothing, unless the request's scores are at most one list.
    #[inline]
    fn find_best_by_groups(&mut self) -> bool {
        let bonuses = match self.scores.as_slice() {
            [] => Some(&[][..]),
            [only] => only.listed(),
            _ => None,
        };
        let Some(bonuses) = bonuses else { return false };
        let best_load = best_of(&self.group_best);
        let (mut best, load_totals) = (best_load, self.load_totals.as_slice());
        for &(endpoint, bonus) in bonuses {
            let total = load_totals[endpoint as usize] + bonus;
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
        true
    }

    /// None of these has a bonus, or it would have beaten `best`.
    fn add_ties_on_load_alone(&mut self, best: i32) {
        let (groups, _) = self.load_totals.as_chunks::<GROUP>();
        for (first, bests) in (0..).step_by(GROUP).zip(self.group_best.chunks(GROUP)) {
            for group in positions_of(best, bests).map(|offset| first + offset) {
                let members = positions_of(best, &groups[group]);
                self.tied.extend(members.map(|offset| (group * GROUP + offset) as u32));
            }
        }
        self.tied.sort_unstable();
    }

    fn find_best_among(&mut self, candidates: &EndpointSet) {
        self.sum();
        let mut best = i32::MIN;
        for range in candidates.ranges() {
            for (first, totals) in
                range.clone().step_by(GROUP).zip(self.totals[range].chunks(GROUP))
            {
                let top = best_of(totals);
                if top > best {
                    best = top;
                    self.tied.clear();
                }
                if top == best {
                    self.tied.extend(positions_of(top, totals).map(|at| (first + at) as u32));
                }
            }
        }
    }

    fn sum(&mut self) {
        self.totals.clone_from(&self.load_totals);
        self.scores.iter().for_each(|scores| scores.add_to(&mut self.totals));
    }
}

/// Where `wanted` stands among at most a group of totals. They are compared without a branch.
#[inline]
fn positions_of(wanted: i32, totals: &[i32]) -> impl Iterator<Item = usize> {
    let mut left = totals.iter().rfold(0u32, |bits, &total| bits << 1 | u32::from(total == wanted));
    std::iter::from_fn(move || {
        let position = (left != 0).then_some(left.trailing_zeros() as usize);
        left &= left.wrapping_sub(1);
        position
    })
}

#[inline]
fn best_of(totals: &[i32]) -> i32 {
    totals.iter().copied().fold(i32::MIN, i32::max)
}
