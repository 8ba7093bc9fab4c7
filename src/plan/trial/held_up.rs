//! Counts the requests that a closed loop's users would have sent while they were held up.
//!
//! A user who waits out an outage sends one request where it would have sent hundreds, and that one
//! vanishes in a percentile. Load testers call this coordinated omission.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fleetwarp_fleet::processes::RequestRecord;
use fleetwarp_fleet::report::Fate;
use fleetwarp_fleet::run::Run;
use fleetwarp_warp::{SimDuration, SimTime};

/// A request is held up if it takes this many times what is usual for its lengths.
const HELD_UP: f64 = 3.0;
/// The mean pause of a user whose request was lost.
const PAUSE_US: f64 = 1e6;
/// Only this many of the slowest requests are kept, since they stand for the most.
const SLOWEST: usize = 1 << 16;

pub struct HeldUp<'a> {
    run: &'a Run,
    loops: BTreeMap<usize, ClosedLoop>,
    slowest: Vec<Sent>,
}

/// Sums over the requests of users who are alike.
#[derive(Default)]
struct ClosedLoop {
    users: f64,
    requests: f64,
    taken_us: f64,
    prompt_tokens: f64,
    planned_tokens: f64,
    held_us: f64,
    first_arrival: Option<SimTime>,
    last_end_us: f64,
}

struct Sent {
    request: RequestRecord,
    fate: Fate,
    closed_loop: usize,
    /// Until its user was free to go on.
    taken_us: f64,
}

impl<'a> HeldUp<'a> {
    /// `None` for a fleet that is the same throughout, whose users' pace is their usual one.
    pub fn of(run: &'a Run) -> Option<HeldUp<'a>> {
        let changes = run.has_faults() || run.is_elastic();
        changes.then(|| HeldUp { run, loops: BTreeMap::new(), slowest: Vec::new() })
    }

    pub fn add(&mut self, request: &RequestRecord, fate: Fate) {
        let client = request.client as usize;
        let Some((closed_loop, users)) = self.run.workload.closed_loop_of(client) else { return };
        let pause_us = if fate == Fate::Lost { PAUSE_US } else { 0.0 };
        let end = request.end.min(self.run.horizon());
        let taken_us = (end - request.arrival).micros() as f64 + pause_us;
        let sums = self.loops.entry(closed_loop).or_default();
        sums.users = users.into();
        sums.requests += 1.0;
        sums.taken_us += taken_us;
        sums.prompt_tokens += f64::from(request.prompt_tokens);
        sums.planned_tokens += f64::from(request.planned_tokens);
        sums.first_arrival = sums.first_arrival.into_iter().chain([request.arrival]).min();
        sums.last_end_us = sums.last_end_us.max(end.micros() as f64 + pause_us);
        self.slowest.push(Sent { request: *request, fate, closed_loop, taken_us });
        if self.slowest.len() == 2 * SLOWEST {
            self.slowest.sort_by_key(|sent| Reverse(sent.taken_us as u64));
            self.slowest.truncate(SLOWEST);
        }
    }

    /// Gives `visit` each request that was not sent, which fares as the one that held it back.
    pub fn visit_omitted(mut self, mut visit: impl FnMut(&RequestRecord, Fate)) {
        for sent in &self.slowest {
            let sums = self.loops.entry(sent.closed_loop).or_default();
            sums.held_us += sums.delay_us(sent);
        }
        for sent in &self.slowest {
            let sums = &self.loops[&sent.closed_loop];
            let (delay_us, cycle_us) = (sums.delay_us(sent), sums.usual_cycle_us());
            for cycles in 1..=(delay_us / cycle_us).round() as u64 {
                let later = SimDuration::from_micros_f64((cycles as f64 * cycle_us).min(delay_us));
                visit(&sent.omitted(later, delay_us), sent.fate);
            }
        }
    }
}

impl ClosedLoop {
    /// For how long `sent` was held up, or 0.
    fn delay_us(&self, sent: &Sent) -> f64 {
        let against_mean = |own: u32, sum: f64| f64::from(own) * self.requests / sum;
        let size = against_mean(sent.request.prompt_tokens, self.prompt_tokens)
            .max(against_mean(sent.request.planned_tokens, self.planned_tokens));
        let usual_us = size.max(1.0) * self.taken_us / self.requests;
        if sent.taken_us > HELD_UP * usual_us { sent.taken_us - usual_us } else { 0.0 }
    }

    /// The time from one request of a user to its next, when nothing holds it up.
    fn usual_cycle_us(&self) -> f64 {
        let span_us = self.last_end_us - self.first_arrival.map_or(0, SimTime::micros) as f64;
        // A session may have several requests in flight, and so be busy for longer than its span.
        ((self.users * span_us).max(self.taken_us) - self.held_us) / self.requests
    }
}

impl Sent {
    /// A request that is sent `later`. If this one waited to start, both start together. Otherwise
    /// it was slow throughout, and that one is as slow.
    fn omitted(&self, later: SimDuration, delay_us: f64) -> RequestRecord {
        let RequestRecord { first_token, end, .. } = self.request;
        let arrival = self.request.arrival + later;
        let (first_token, end) = match self.request.ttft() {
            Some(ttft) if 2.0 * (ttft.micros() as f64) < delay_us => (arrival + ttft, end + later),
            _ => (first_token.max(arrival), end.max(arrival)),
        };
        RequestRecord { arrival, first_token, end, ..self.request }
    }
}
