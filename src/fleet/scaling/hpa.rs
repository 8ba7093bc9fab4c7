//! Kubernetes' HorizontalPodAutoscaler, and KEDA's steps to and from zero replicas.
//!
//! They follow `pkg/controller/podautoscaler` of Kubernetes, and `pkg/scaling/executor` and
//! `pkg/fallback` of KEDA.

use std::cmp::Ordering;

use fleetwarp_warp::{SimDuration, SimTime};

use super::fleet_state::{Counts, State};
use super::{Behavior, Direction, MetricType, Observation, ScaledObject, Select, Step, Trigger};

pub const SYNC_PERIOD: SimDuration = SimDuration::from_micros(15_000_000);
/// The window for shrinking when there is no `behavior` block.
const PLAIN_WINDOW: SimDuration = SimDuration::from_micros(300_000_000);

#[derive(Clone, Debug, Default)]
pub struct History {
    /// What the triggers asked for at each recent sync.
    recommendations: Vec<(SimTime, u32)>,
    /// The replicas that each recent sync added or removed.
    changes: Vec<(SimTime, i64)>,
    last_active: Option<SimTime>,
    /// For each trigger, at how many syncs in a row its query has failed.
    failures: Vec<u32>,
}

/// One tick. A verdict is a new count of replicas, with its cause.
pub struct Case<'a> {
    pub object: &'a ScaledObject,
    /// The pools whose instances each trigger reads.
    pub sources: &'a [Vec<u32>],
    pub seen: &'a Observation,
    pub current: u32,
    pub counts: Counts,
    pub now: SimTime,
}

impl History {
    /// As in Kubernetes, the count that an HPA finds is its first recommendation.
    pub fn new(replicas: u32) -> History {
        History { recommendations: vec![(SimTime::ZERO, replicas)], ..History::default() }
    }
}

impl Case<'_> {
    /// KEDA's verdict.
    pub fn poll(&self, history: &mut History) -> Option<(u32, String)> {
        let sleep = self.object.sleep?;
        let mut values = self.values().filter_map(|(trigger, value)| Some((trigger, value?)));
        if let Some((trigger, value)) = values.find(|(it, value)| *value > it.activation_threshold)
        {
            history.last_active = Some(self.now);
            let cause =
                describe(trigger, value, "activation threshold", trigger.activation_threshold);
            return (self.current == 0).then_some((self.object.min_replicas, cause));
        }
        let (has_cooled, cause) = match history.last_active.map(|time| self.now - time) {
            Some(idle) => (
                idle >= sleep.cooldown,
                format!("no trigger active for {} s", idle.micros() / 1_000_000),
            ),
            None => (
                self.now - SimTime::ZERO >= sleep.initial_cooldown,
                "no trigger has ever been active".to_owned(),
            ),
        };
        let has_failed = self.values().any(|(_, value)| value.is_none());
        (has_cooled && !has_failed && self.current > 0).then_some((0, cause))
    }

    /// The HPA's verdict. It leaves a pool with no replicas to KEDA.
    pub fn sync(&self, history: &mut History) -> Option<(u32, String)> {
        let ScaledObject { min_replicas: least, max_replicas: most, .. } = *self.object;
        let (replicas, cause) = if self.current == 0 {
            return None;
        } else if (least..=most).contains(&self.current) {
            let (wanted, cause) = self.recommend(history)?;
            let allowed = match &self.object.behavior {
                Some(behavior) => self.follow(behavior, wanted, history),
                None => self.follow_plain_rule(wanted, history),
            };
            (allowed.clamp(least, most), cause)
        } else {
            (self.current.clamp(least, most), format!("the bounds are {least} to {most} replicas"))
        };
        let change = i64::from(replicas) - i64::from(self.current);
        let longest = self.directions().flat_map(|it| &it.limits).map(|limit| limit.1).max();
        history.changes.retain(|(time, _)| self.now - *time < longest.unwrap_or_default());
        history.changes.extend((change != 0).then_some((self.now, change)));
        (change != 0).then_some((replicas, cause))
    }

    fn directions(&self) -> impl Iterator<Item = &Direction> {
        self.object.behavior.iter().flat_map(|behavior| [&behavior.up, &behavior.down])
    }

    /// A query that fails has no value.
    fn values(&self) -> impl Iterator<Item = (&Trigger, Option<f64>)> {
        let triggers = self.object.triggers.iter().zip(self.sources);
        triggers.map(|(it, pools)| (it, it.query.value(pools, self.seen, self.now)))
    }

    /// The most that any trigger asks for. While one has no answer, the others can only add.
    fn recommend(&self, history: &mut History) -> Option<(u32, String)> {
        history.failures.resize(self.sources.len(), 0);
        let answers =
            self.values().zip(&mut history.failures).map(|((trigger, value), failures)| {
                *failures = if value.is_some() { 0 } else { failures.saturating_add(1) };
                let Some(value) = value else {
                    let fallback =
                        self.object.fallback.filter(|it| *failures > it.failure_threshold)?;
                    let cause = format!("{} fails, so the fallback holds", trigger.query);
                    return Some((fallback.replicas(self.current), cause));
                };
                let bound = match trigger.metric_type {
                    MetricType::AverageValue | MetricType::Pods => "threshold for a replica",
                    MetricType::Value => "threshold",
                };
                let cause = describe(trigger, value, bound, trigger.threshold);
                Some((self.asked_by(trigger.metric_type, value / trigger.threshold)?, cause))
            });
        let answers: Vec<_> = answers.collect();
        let is_blind = answers.contains(&None);
        let most = answers.into_iter().flatten().rev().max_by_key(|answer| answer.0);
        most.filter(|(wanted, _)| !is_blind || *wanted >= self.current)
    }

    /// `quotient` is a trigger's value over its threshold.
    fn asked_by(&self, metric_type: MetricType, quotient: f64) -> Option<u32> {
        let (current, ready) = (f64::from(self.current), f64::from(self.counts.of(State::Ready)));
        let (ratio, wanted) = match metric_type {
            MetricType::AverageValue => (quotient / current, quotient),
            MetricType::Value => (quotient, quotient * ready),
            // Pods that report nothing count as idle when the others are busy, and as just at the
            // threshold otherwise. Then those that are pending do not count.
            MetricType::Pods => {
                match (quotient / ready).partial_cmp(&1.0).filter(|_| ready > 0.0)? {
                    Ordering::Greater => ((quotient / current).max(1.0), quotient),
                    Ordering::Less | Ordering::Equal => {
                        let started = current - f64::from(self.counts.of(State::Pending));
                        let wanted = quotient + started - ready;
                        (wanted / started, wanted)
                    }
                }
            }
        };
        let tolerances =
            self.object.behavior.as_ref().map(|it| (it.down.tolerance, it.up.tolerance));
        let (below, above) = tolerances.unwrap_or((Direction::TOLERANCE, Direction::TOLERANCE));
        // Kubernetes divides whole thousandths, so that 2.4 over 0.8 is 3 and no more.
        let wanted = (wanted - 1e-9).ceil() as u32;
        Some(if (1.0 - below..=1.0 + above).contains(&ratio) { self.current } else { wanted })
    }

    /// The recommendations within `window`, with this tick's.
    fn recent<'h>(
        &self,
        history: &'h History,
        window: SimDuration,
    ) -> impl Iterator<Item = u32> + use<'h> {
        let now = self.now;
        let is_recent = move |it: &&(SimTime, u32)| it.0 == now || now - it.0 < window;
        history.recommendations.iter().filter(is_recent).map(|it| it.1)
    }

    fn remember(&self, wanted: u32, history: &mut History, window: SimDuration) {
        history.recommendations.retain(|(time, _)| self.now - *time < window);
        history.recommendations.push((self.now, wanted));
    }

    fn follow_plain_rule(&self, wanted: u32, history: &mut History) -> u32 {
        self.remember(wanted, history, PLAIN_WINDOW);
        self.recent(history, PLAIN_WINDOW).fold(wanted, u32::max).min((2 * self.current).max(4))
    }

    fn follow(&self, Behavior { up, down }: &Behavior, wanted: u32, history: &mut History) -> u32 {
        self.remember(wanted, history, up.window.max(down.window));
        let lowest = self.recent(history, up.window).fold(wanted, u32::min);
        let highest = self.recent(history, down.window).fold(wanted, u32::max);
        let (current, stable) = (i64::from(self.current), self.current.clamp(lowest, highest));
        let (most, least) =
            (current + self.allowance(up, 1, history), current - self.allowance(down, -1, history));
        i64::from(stable).clamp(least, most) as u32
    }

    /// How many replicas may be added now if `sign` is 1, or removed if it is -1.
    fn allowance(&self, direction: &Direction, sign: i64, history: &History) -> i64 {
        let allowances = direction.limits.iter().map(|&(step, period)| {
            let in_period = history.changes.iter().filter(|it| self.now - it.0 < period);
            let changed: i64 = in_period.map(|it| it.1).sum();
            let at_start = (i64::from(self.current) - changed).max(0);
            let step = match step {
                Step::Pods(pods) => i64::from(pods),
                Step::Percent(percent) => (at_start * i64::from(percent) + 99) / 100,
            };
            (step - sign * changed).max(0)
        });
        match direction.select {
            Select::Max => allowances.max().unwrap_or(0),
            Select::Min => allowances.min().unwrap_or(0),
            Select::Disabled => 0,
        }
    }
}

fn describe(trigger: &Trigger, value: f64, bound: &str, threshold: f64) -> String {
    let value = (value * 100.0).round() / 100.0;
    format!("{} is {value} ({bound} {threshold})", trigger.query)
}
