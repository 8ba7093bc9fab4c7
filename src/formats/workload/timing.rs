//! Shares `aggregate_rate` among the entries, and so decides when each sends.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::Real;
use fleetwarp_warp::{SimDuration, SimTime};
use fleetwarp_workload::spec::{Count, Flow, Gaps, MAX_USERS, Quota, RateCurve, Timing, Users};

use super::arrival::RATES;
use super::entry::Entry;
use super::place::Place;
use super::window::{Window, overlap, union};

/// What an entry's timing depends on besides its own keys.
pub struct RateShares<'a> {
    entries: &'a [Entry<'a>],
    top: &'a Place<'a>,
    aggregate_rate: Option<Real>,
    curve: Option<Arc<RateCurve>>,
    /// Whether any window has settings of its own, which changes the meaning of all of them.
    per_window: bool,
    /// The entries that take a share of the rate, put together where they send at the same times.
    groups: Vec<SharingGroup<'a>>,
    /// The weight of all that overlaps a window, for each window seen.
    window_weights: HashMap<Range<SimTime>, f64>,
    users: u32,
}

struct SharingGroup<'a> {
    phase: &'a str,
    spans: Vec<Range<SimTime>>,
    weight: f64,
}

impl<'a> RateShares<'a> {
    pub fn new(
        entries: &'a [Entry<'a>],
        aggregate_rate: Option<Real>,
        curve: Option<RateCurve>,
        top: &'a Place<'a>,
    ) -> Result<RateShares<'a>, InputError> {
        let sharing = || entries.iter().filter(|entry| entry.takes_a_share());
        let per_window = sharing().flat_map(|entry| &entry.windows).any(Window::overrides);
        let (mut groups, mut places) = (Vec::new(), HashMap::new());
        for entry in sharing().filter(|entry| !per_window && !entry.counts_requests()) {
            let (phase, spans) = (entry.keys.phase.0.as_str(), union(&entry.windows));
            let place = *places.entry((phase, spans.clone())).or_insert_with(|| {
                groups.push(SharingGroup { phase, spans, weight: 0.0 });
                groups.len() - 1
            });
            groups[place].weight += entry.weight()?;
        }
        if sharing().next().is_none() && aggregate_rate.is_some_and(|rate| rate.0 != 0.0) {
            top.key("aggregate_rate").warn("has no effect: no client has a `rate_fraction`");
        }
        let (curve, window_weights) = (curve.map(Arc::new), HashMap::new());
        Ok(RateShares {
            entries,
            top,
            aggregate_rate,
            curve,
            per_window,
            groups,
            window_weights,
            users: 0,
        })
    }

    /// The timing of each of the entry's members.
    pub fn timing(&mut self, entry: &Entry) -> Result<Timing, InputError> {
        let keys = entry.keys;
        let own_curve =
            keys.rate_curve.as_ref().map(|it| it.validate(&entry.place.key("rate_curve")));
        let curve = own_curve.transpose()?.map(Arc::new).or_else(|| self.curve.clone());
        let mut timing = match entry.is_closed_loop() {
            true => Timing::Closed(self.closed(entry)?),
            false => self.open(entry)?,
        };
        match &mut timing {
            Timing::Flow(flow) => flow.curve = curve,
            _ if curve.is_some() => entry.place.warn(
                "ignores `rate_curve`, which shapes no closed loop, single session or counted window",
            ),
            _ => {}
        }
        Ok(timing)
    }

    fn closed(&mut self, entry: &Entry) -> Result<Users, InputError> {
        let (keys, place) = (entry.keys, &entry.place);
        let others = [
            ("rate_fraction", keys.rate_fraction.is_some_and(|weight| weight.0 != 0.0)),
            ("rate", keys.rate.is_some()),
            ("lifecycle", !entry.windows.is_empty()),
        ];
        place.refuse_any(&others, "cannot be combined with `concurrency`", "keep one")?;
        let room = f64::from(MAX_USERS - self.users);
        let count = place.key("concurrency").within(keys.concurrency.0 as f64, 1.0..=room)? as u32;
        self.users += count;
        Ok(Users { count, think_time: SimDuration::from_micros(keys.think_time_us.0) })
    }

    fn open(&mut self, entry: &Entry) -> Result<Timing, InputError> {
        let keys = entry.keys;
        if keys.think_time_us.0 > 0 {
            entry.place.key("think_time_us").warn("has no effect without `concurrency`");
        }
        if keys.rate.is_some() && keys.rate_fraction.is_some() {
            return Err(entry.place.key("rate").error("replaces `rate_fraction`", "keep one"));
        }
        let overrides = entry.windows.iter().any(Window::overrides);
        let shares_windows = self.per_window && entry.takes_a_share() && !entry.windows.is_empty();
        if overrides || entry.counts_requests() || shares_windows {
            return self.counted(entry);
        }
        let spans = union(&entry.windows);
        let rate = match entry.own_rate()? {
            Some(rate) => rate,
            None if self.per_window => {
                self.share_during(&(SimTime::ZERO..SimTime::NEVER), entry, entry.weight()?)?
            }
            None => {
                self.rate()? * (entry.weight()? / self.overlapping_weight(&keys.phase.0, &spans))
            }
        };
        let gaps = entry.gaps(rate)?;
        Ok(match entry.is_single_session() {
            true => Timing::Once(spans.first().map_or(SimTime::ZERO, |span| span.start), gaps),
            false => {
                let windows = (!spans.is_empty()).then(|| spans.into());
                Timing::Flow(Flow { gaps, windows, curve: None })
            }
        })
    }

    fn rate(&self) -> Result<f64, InputError> {
        let place = self.top.key("aggregate_rate");
        match self.aggregate_rate {
            Some(Real(rate)) => place.within(rate, RATES),
            None => Err(place.error("is missing", "give the total requests per second")),
        }
    }

    /// The weight of the entries that ever send during `spans`. No spans at all stand for always.
    fn overlapping_weight(&self, phase: &str, spans: &[Range<SimTime>]) -> f64 {
        let meet = |others: &[Range<SimTime>]| {
            spans.is_empty()
                || others.is_empty()
                || spans.iter().any(|span| {
                    let ended = others.partition_point(|other| other.end <= span.start);
                    others.get(ended).is_some_and(|other| overlap(span, other))
                })
        };
        let groups = self.groups.iter().filter(|it| it.phase == phase && meet(&it.spans));
        groups.map(|group| group.weight).sum()
    }

    fn counted(&mut self, entry: &Entry) -> Result<Timing, InputError> {
        let quotas = entry.windows.iter().map(|window| self.quota(entry, window));
        let mut quotas: Vec<Quota> = quotas.collect::<Result<_, _>>()?;
        quotas.sort_by_key(|quota| quota.span.start);
        if let Some(first) = quotas.first().filter(|_| entry.is_single_session()) {
            return Ok(Timing::Once(first.span.start, first.gaps));
        }
        let mut lanes: Vec<Vec<Quota>> = Vec::new();
        for quota in quotas {
            let is_free =
                |lane: &&mut Vec<Quota>| lane[lane.len() - 1].span.end <= quota.span.start;
            match lanes.iter_mut().find(is_free) {
                Some(lane) => lane.push(quota),
                None => lanes.push(vec![quota]),
            }
        }
        Ok(Timing::Quotas(lanes.into_iter().map(Arc::from).collect()))
    }

    fn quota(&mut self, entry: &Entry, window: &Window) -> Result<Quota, InputError> {
        let rate = match window.requests {
            Some(count) => {
                count as f64 * 1e6 / (window.span.end - window.span.start).micros() as f64
            }
            None => self.window_rate(entry, window)?,
        };
        let drawn_rate = rate.max(*RATES.start());
        let gaps = match window.arrival {
            Some(arrival) => arrival.validate(drawn_rate, &window.place.key("arrival"))?,
            None => entry.gaps(drawn_rate)?,
        };
        let by_rate = Count::PerSecond(rate / f64::from(entry.members));
        let lengths = Arc::clone(window.lengths.as_ref().unwrap_or(&entry.lengths));
        let count = window.requests.map_or(by_rate, Count::Exactly);
        Ok(Quota { span: window.span.clone(), count, gaps, lengths })
    }

    fn window_rate(&mut self, entry: &Entry, window: &Window) -> Result<f64, InputError> {
        if let Some(rate) = entry.own_rate()? {
            return Ok(window.trace_rate.unwrap_or(rate));
        }
        if self.aggregate_rate.is_none_or(|rate| rate.0 == 0.0) {
            let remedy = "give it a `trace_rate`, or the spec an `aggregate_rate`";
            return window.trace_rate.ok_or_else(|| window.place.error("has no rate", remedy));
        }
        self.share_during(&window.span, entry, entry.window_weight(window)?)
    }

    /// The rate that `weight` earns `entry` against the others that send during `span`.
    fn share_during(
        &mut self,
        span: &Range<SimTime>,
        entry: &Entry,
        weight: f64,
    ) -> Result<f64, InputError> {
        if !self.window_weights.contains_key(span) {
            let sharing = self.entries.iter().filter(|entry| entry.takes_a_share());
            let total = sharing.map(|entry| entry.weight_during(span)).sum::<Result<f64, _>>()?;
            self.window_weights.insert(span.clone(), total);
        }
        let others = (self.window_weights[span] - entry.weight_during(span)?).max(0.0);
        Ok(if weight > 0.0 { self.rate()? * (weight / (weight + others)) } else { 0.0 })
    }
}

impl Entry<'_> {
    pub fn takes_a_share(&self) -> bool {
        !self.is_closed_loop() && self.keys.rate.is_none()
    }

    pub fn counts_requests(&self) -> bool {
        self.windows.iter().any(|window| window.requests.is_some())
    }

    fn own_rate(&self) -> Result<Option<f64>, InputError> {
        self.keys.rate.map(|rate| self.place.key("rate").within(rate.0, RATES)).transpose()
    }

    fn weight(&self) -> Result<f64, InputError> {
        let place = self.place.key("rate_fraction");
        let missing = || place.error("is missing", "give it, `rate` or `concurrency`");
        place.within(self.keys.rate_fraction.ok_or_else(missing)?.0, 1e-15..=1e15)
    }

    fn window_weight(&self, window: &Window) -> Result<f64, InputError> {
        window.trace_rate.map_or_else(|| self.weight(), Ok)
    }

    /// The weight of its first window that overlaps `span` and takes a share. Without windows it
    /// always sends.
    fn weight_during(&self, span: &Range<SimTime>) -> Result<f64, InputError> {
        if self.windows.is_empty() {
            return self.weight();
        }
        let window =
            self.windows.iter().find(|it| it.requests.is_none() && overlap(&it.span, span));
        window.map_or(Ok(0.0), |window| self.window_weight(window))
    }

    /// One member's gaps, if all together send `rate` requests a second.
    fn gaps(&self, rate: f64) -> Result<Gaps, InputError> {
        let place = self.place.key("arrival");
        let missing = || place.error("is missing", "give one, such as `{process: poisson}`");
        let arrival = self.keys.arrival.as_ref().ok_or_else(missing)?;
        arrival.validate(rate / f64::from(self.members), &place)
    }
}
