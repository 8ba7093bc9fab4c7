//! One scorer's scores for one request.

use super::endpoints::EndpointSet;
use super::ranking::Weight;

/// Scores as points. A scorer that favours a few endpoints lists them, and costs only those.
pub struct Scores {
    weight: Weight,
    /// Every endpoint's points, or empty.
    column: Vec<i32>,
    /// Without a column, the endpoints that have any.
    listed: Vec<(u32, i32)>,
}

impl Scores {
    /// Gives each endpoint in turn its score, candidate or not.
    #[inline]
    pub fn set_all(&mut self, scores: impl IntoIterator<Item = f64>) {
        let weight = self.weight;
        self.clear();
        self.column.extend(scores.into_iter().map(|score| weight.points(score)));
    }

    /// Scores each candidate by its figure in a column that has every endpoint's.
    #[inline]
    pub fn set_from<T: Copy>(
        &mut self,
        figures: &[T],
        candidates: &EndpointSet,
        score: impl Fn(T) -> f64,
    ) {
        let weight = self.weight;
        self.clear();
        self.column.resize(figures.len(), 0);
        for range in candidates.ranges() {
            for (points, &figure) in self.column[range.clone()].iter_mut().zip(&figures[range]) {
                *points = weight.points(score(figure));
            }
        }
    }

    /// Scores some endpoints, each once. After either of the above this replaces their scores, and
    /// they may come in any order. Otherwise they must ascend.
    #[inline]
    pub fn set(&mut self, scores: impl IntoIterator<Item = (u32, f64)>) {
        let weight = self.weight;
        self.set_points(scores.into_iter().map(|(at, score)| (at, weight.points(score))));
    }

    /// Like `set`, with a score for each endpoint's count. Neighbours mostly have the same count,
    /// and a repeat is not scored again.
    #[inline]
    pub fn set_by_count(&mut self, counts: &[(u32, u32)], score: impl Fn(u32) -> f64) {
        let Some(&(_, first)) = counts.first() else { return };
        let weight = self.weight;
        let mut last = (first, weight.points(score(first)));
        // Without a branch in either loop, both vectorise.
        if counts.iter().fold(0, |differing, &(_, count)| differing | (count ^ first)) == 0 {
            return self.set_points(counts.iter().map(move |&(endpoint, _)| (endpoint, last.1)));
        }
        self.set_points(counts.iter().map(|&(endpoint, count)| {
            if count != last.0 {
                last = (count, weight.points(score(count)));
            }
            (endpoint, last.1)
        }));
    }

    #[inline]
    fn set_points(&mut self, points: impl Iterator<Item = (u32, i32)>) {
        if self.column.is_empty() {
            self.listed.extend(points);
        } else {
            points.for_each(|(endpoint, points)| self.column[endpoint as usize] = points);
        }
    }

    pub(super) fn new(weight: Weight) -> Scores {
        Scores { weight, column: Vec::new(), listed: Vec::new() }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.column.clear();
        self.listed.clear();
    }

    /// The endpoints that have points, unless every one was scored.
    #[inline]
    pub(super) fn listed(&self) -> Option<&[(u32, i32)]> {
        self.column.is_empty().then_some(&self.listed)
    }

    pub(super) fn add_to(&self, totals: &mut [i32]) {
        totals.iter_mut().zip(&self.column).for_each(|(total, points)| *total += points);
        self.listed.iter().for_each(|&(endpoint, points)| totals[endpoint as usize] += points);
    }
}
