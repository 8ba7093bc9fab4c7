//! Kubernetes' HorizontalPodAutoscaler, and KEDA's steps to and from zero replicas.

use super::Observation;
use crate::spec::keda::{
    Aggregate, Behavior, Direction, MetricType, ScaledObject, Select, Series, Step, Trigger,
};
use crate::warp::{SimDuration, SimTime};

pub const SYNC_PERIOD: SimDuration = SimDuration::from_micros(15_000_000);
/// The window for shrinking when there is no `behavior` block.
const PLAIN_WINDOW: SimDuration = SimDuration::from_micros(300_000_000);

#[derive(Clone, Debug, Default)]
pub struct History {
    /// What the triggers asked for at each recent sync.
    recommendations: Vec<(SimTime, u32)>,
    /// The replicas that each recent sync added or removed.
    changes: Vec<(SimTime, i64)>,
    last_active: SimTime,
}

/// One tick. A verdict is a new count of replicas, with its cause.
pub struct Case<'a> {
    pub object: &'a ScaledObject,
    /// The pool whose instances each trigger reads.
    pub sources: &'a [u32],
    pub seen: &'a Observation,
    pub current: u32,
    pub ready: u32,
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
        let mut values = self.values().filter_map(|(trigger, value)| Some((trigger, value?)));
        if let Some((trigger, value)) = values.find(|(it, value)| *value > it.activation_threshold)
        {
            history.last_active = self.now;
            let cause =
                describe(trigger, value, "activation threshold", trigger.activation_threshold);
            return (self.current == 0).then_some((self.object.min_replicas, cause));
        }
        let idle = self.now - history.last_active;
        let has_cooled = idle >= self.object.cooldown
            && self.now - SimTime::ZERO >= self.object.initial_cooldown;
        let cause = format!("no trigger active for {} s", idle.micros() / 1_000_000);
        (has_cooled && self.current > 0).then_some((0, cause))
    }

    /// The HPA's verdict. It leaves a pool with no replicas to KEDA.
    pub fn sync(&self, history: &mut History) -> Option<(u32, String)> {
        let ScaledObject { min_replicas: least, max_replicas: most, .. } = *self.object;
        let (replicas, cause) = if self.current == 0 {
            return None;
        } else if (least..=most).contains(&self.current) {
            let (wanted, cause) = self.recommend()?;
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

    /// A series that no instance reports has no value.
    fn values(&self) -> impl Iterator<Item = (&Trigger, Option<f64>)> {
        self.object.triggers.iter().zip(self.sources).map(|(trigger, pool)| {
            let (query, seen) = (&trigger.query, self.seen);
            let load = &seen.pools[*pool as usize];
            let of_pool = |sum: u64, most: u64| match query.aggregate {
                _ if load.instances == 0 => query.defaults_to_zero.then_some(0.0),
                Aggregate::Sum => Some(sum as f64),
                Aggregate::Max => Some(most as f64),
                Aggregate::Avg => Some(sum as f64 / f64::from(load.instances)),
            };
            let value = match query.series {
                Series::Queued => Some(seen.queued as f64),
                Series::Running => Some(seen.running as f64),
                Series::Saturation => Some(seen.saturation_ppm as f64 / 1e6),
                Series::InFlightTokens => of_pool(load.in_flight_tokens, load.in_flight_tokens),
                Series::KvUsage => {
                    of_pool(load.kv_usage_ppm, load.most_kv_usage_ppm).map(|ppm| ppm / 1e6)
                }
                Series::EngineWaiting => of_pool(load.waiting, load.most_waiting),
                Series::EngineRunning => of_pool(load.running, load.most_running),
            };
            (trigger, value.map(|value| value / query.divisor))
        })
    }

    /// The most that any trigger asks for. While one has no value, the others can only add.
    fn recommend(&self) -> Option<(u32, String)> {
        let asked = self.values().filter_map(|(trigger, value)| {
            value.map(|value| (self.asked_by(trigger, value), trigger, value))
        });
        let (wanted, trigger, value) =
            asked.reduce(|most, next| if next.0 > most.0 { next } else { most })?;
        let is_blind = self.values().any(|(_, value)| value.is_none());
        let bound = match trigger.metric_type {
            MetricType::AverageValue => "threshold for a replica",
            MetricType::Value => "threshold",
        };
        (!is_blind || wanted >= self.current)
            .then(|| (wanted, describe(trigger, value, bound, trigger.threshold)))
    }

    fn asked_by(&self, trigger: &Trigger, value: f64) -> u32 {
        let quotient = value / trigger.threshold;
        let (ratio, wanted) = match trigger.metric_type {
            MetricType::AverageValue => (quotient / f64::from(self.current), quotient),
            MetricType::Value => (quotient, quotient * f64::from(self.ready)),
        };
        let tolerances =
            self.object.behavior.as_ref().map(|it| (it.down.tolerance, it.up.tolerance));
        let (below, above) = tolerances.unwrap_or((Direction::TOLERANCE, Direction::TOLERANCE));
        // Kubernetes divides whole thousandths, so that 2.4 over 0.8 is 3 and no more.
        let wanted = (wanted - 1e-9).ceil() as u32;
        if (1.0 - below..=1.0 + above).contains(&ratio) { self.current } else { wanted }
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
