//! Merges a spec's clients into one stream of requests.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::random::{Purpose, stream};
use super::sample::Sampler;
use super::{Prompt, Request};
use crate::spec::InputError;
use crate::spec::workload::{ClientSpec, Gaps, WorkloadSpec};
use crate::warp::SimTime;

/// About 285 years. Later times would not survive as a JSON number, and leave no room for sums.
const END_OF_TIME_US: u64 = 1 << 53;

/// The requests of a spec's open-loop clients in arrival order, ties in client order.
pub struct Generator {
    spec: Arc<WorkloadSpec>,
    senders: Vec<Sender>,
    /// Every client's next arrival.
    upcoming: BinaryHeap<Reverse<Turn>>,
    next_id: u64,
    end_id: u64,
}

impl Generator {
    pub fn new(spec: Arc<WorkloadSpec>) -> Generator {
        let mut senders = Vec::with_capacity(spec.clients.len());
        let mut upcoming = BinaryHeap::with_capacity(spec.clients.len());
        for (index, client) in (0..).zip(&spec.clients) {
            let gaps = client.gaps().expect("a spec does not mix open and closed loops");
            let mut sender = Sender::new(spec.seed, index, gaps);
            upcoming.push(Reverse(Turn::new(sender.advance(), index)));
            senders.push(sender);
        }
        let end_id = spec.num_requests.unwrap_or(u64::MAX);
        Generator { spec, senders, upcoming, next_id: 0, end_id }
    }
}

impl Iterator for Generator {
    type Item = Result<Request, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut first = self.upcoming.peek_mut()?;
        let (arrival, index) = first.0.parts();
        if self.next_id == self.end_id || self.spec.horizon.is_some_and(|end| arrival >= end) {
            return None;
        }
        if arrival.micros() >= END_OF_TIME_US {
            self.end_id = self.next_id;
            let problem = format!("request {} would arrive after 285 years", self.next_id);
            let remedy = "raise the rate, send fewer requests or set a horizon";
            return Some(Err(InputError::new(&self.spec.origin, "", problem, remedy)));
        }
        let client = &self.spec.clients[index as usize];
        let sender = &mut self.senders[index as usize];
        first.0 = Turn::new(sender.advance(), index);
        let id = self.next_id;
        self.next_id += 1;
        Some(Ok(Request {
            id,
            arrival,
            deadline: client.timeout.map_or(SimTime::NEVER, |timeout| arrival + timeout),
            client: index,
            prompt: Prompt::after(client.prefix, sender.lengths.tokens(&client.input)),
            output_tokens: sender.lengths.tokens(&client.output).max(1),
            extra: None,
        }))
    }
}

/// The cap, or the mean count before the horizon if that is less.
pub fn expected_requests(spec: &WorkloadSpec) -> Option<u64> {
    let gaps = spec.clients.iter().filter_map(ClientSpec::gaps);
    let per_us: f64 = gaps.map(|gaps| 1.0 / gaps.mean_us()).sum();
    let before_horizon = spec.horizon.map(|end| (per_us * end.micros() as f64).round() as u64);
    spec.num_requests.into_iter().chain(before_horizon).min()
}

/// An arrival time and a client's index, packed so that comparing two needs no branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn(u128);

impl Turn {
    fn new(arrival: SimTime, client: u32) -> Turn {
        Turn(u128::from(arrival.micros()) << 64 | u128::from(client))
    }

    fn parts(self) -> (SimTime, u32) {
        (SimTime::from_micros((self.0 >> 64) as u64), self.0 as u32)
    }
}

/// One client's clock and random streams. With two streams, a change of rate keeps the lengths.
struct Sender {
    gaps: Gaps,
    clock_us: u64,
    /// The part of a microsecond not yet on the clock. Dropping it would raise the rate.
    carry_us: f64,
    arrivals: Sampler,
    lengths: Sampler,
}

impl Sender {
    fn new(seed: u64, index: u32, gaps: Gaps) -> Sender {
        Sender {
            gaps,
            clock_us: 0,
            // Starting at a half makes truncation round to the nearest microsecond.
            carry_us: 0.5,
            arrivals: Sampler::new(stream(seed, Purpose::Arrivals, index.into())),
            lengths: Sampler::new(stream(seed, Purpose::Lengths, index.into())),
        }
    }

    /// Moves the clock to the next arrival.
    fn advance(&mut self) -> SimTime {
        let elapsed_us = self.carry_us + self.arrivals.gap_us(self.gaps);
        let whole_us = elapsed_us as i64;
        self.carry_us = elapsed_us - whole_us as f64;
        self.clock_us = self.clock_us.saturating_add(whole_us as u64);
        SimTime::from_micros(self.clock_us)
    }
}
