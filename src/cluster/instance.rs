//! An instance: one vLLM engine, stepped in simulated time.
//!
//! A step's results are announced when the step starts, stamped with its end. No router can hear
//! of a dispatch's effect for at least a step, and that slack is what lets workers run apart.

use std::sync::Arc;

use super::message::{End, Ticket};
use super::scrape::{Published, ScrapeTimers};
use super::{Context, Fleet, FleetMessage, Record};
use crate::engine::{Admission, Ending, Engine, Host, Job};
use crate::pricing::BatchShape;
use crate::router::Load;
use crate::warp::journal::{Fixed, Journal, Undo, rollback_fields};
use crate::warp::{SimDuration, SimTime, digest};
use crate::workload::Request;

/// Filling and draining the queue of batches takes a few steps of no length, never this many.
const MAX_INSTANT_STEPS: u32 = 64;
/// Sets the draws of acceptance apart from other hashes of the seed and a request.
const ACCEPTANCE_STREAM: u64 = u64::from_le_bytes(*b"accepted");

#[derive(Debug)]
pub struct Instance {
    fleet: Fixed<Arc<Fleet>>,
    timers: Fixed<ScrapeTimers>,
    state: Undo<State>,
    engine: Engine<Ticket>,
}

rollback_fields!(Instance { fleet, timers, state, engine });

#[derive(Clone, Copy, Debug, Default)]
struct State {
    /// The end of the last step that was announced.
    free_at: SimTime,
    step_is_due: bool,
    published: Published,
    steps: u64,
    /// The queue's length, summed over the steps.
    queued: u64,
}

impl Instance {
    pub fn new(fleet: &Arc<Fleet>, instance: u32) -> Instance {
        Instance {
            fleet: Fixed::new(Arc::clone(fleet)),
            timers: Fixed::new(ScrapeTimers::new(fleet, instance)),
            state: Undo::default(),
            engine: Engine::new(Arc::clone(&fleet.engine)),
        }
    }

    pub fn accept(
        &mut self,
        slot: u32,
        request: &Request,
        journal: &Journal,
        context: &mut Context<'_>,
    ) {
        let ticket = Ticket { id: request.id, slot, shard: context.sender().0 };
        let length = u64::from(request.prompt.tokens()) + u64::from(request.output_tokens);
        if length > self.fleet.engine.max_model_len.into() {
            let (now, end) = (context.now(), End::Refused);
            let mut announcer = Announcer { fleet: &self.fleet, context };
            return announcer.answer(ticket, now, FleetMessage::Ended { ticket, tokens: 0, end });
        }
        let job = Job {
            tag: ticket,
            prompt: request.prompt.clone(),
            output_content: request.output_content(),
            output_tokens: request.output_tokens,
            max_tokens: request.output_tokens,
            priority: 0,
            abort_at: request.deadline + self.fleet.network_latency,
        };
        self.engine.add(journal, job);
        if !self.state.step_is_due {
            self.state.edit(journal).step_is_due = true;
            context.send(context.me(), self.state.free_at.max(context.now()), FleetMessage::Step);
        }
    }

    pub fn step(&mut self, journal: &Journal, context: &mut Context<'_>) {
        let now = context.now();
        let mut announcer = Announcer { fleet: &self.fleet, context };
        let mut steps = 0..MAX_INSTANT_STEPS;
        let end = loop {
            let end = self.engine.step(journal, now, &mut announcer);
            if end > now || !self.engine.has_work() {
                break end;
            }
            if steps.next().is_none() {
                return context.fail("an engine has requests but schedules none".to_owned());
            }
        };

        let (gauges, state) = (self.engine.gauges(), self.state.edit(journal));
        (state.free_at, state.step_is_due) = (end, self.engine.has_work());
        state.steps += 1;
        state.queued += u64::from(gauges.waiting);
        let mut next_end = SimTime::NEVER;
        if state.step_is_due {
            context.send(context.me(), end, FleetMessage::Step);
            // After an empty batch the engine goes straight on, to a batch not yet scheduled.
            let length = self.engine.next_step_duration().filter(|it| *it > SimDuration::ZERO);
            next_end = length.map_or(next_end, |length| end + length);
        }
        let load = Load { waiting: gauges.waiting, used_blocks: gauges.used_blocks };
        let from = end.max(now + self.fleet.shortest_step);
        state.published.update(load, (from, next_end), &self.timers, &self.fleet, context);
    }

    pub fn lookahead(&self) -> SimDuration {
        self.fleet.network_latency + self.fleet.host.admission(0)
    }

    pub fn running(&self) -> u32 {
        self.engine.gauges().running
    }

    pub fn mean_queue_length(&self) -> f64 {
        self.state.queued as f64 / self.state.steps.max(1) as f64
    }
}

/// How many drafts a request accepts after `emitted` tokens. `rates[i]` is the chance of more than
/// `i`. The draw is a hash of its address, so it does not depend on where or how often it is made.
#[inline]
fn draw_accepted(rates: &[f64], seed: u64, request: u64, emitted: u32) -> u32 {
    let bits = digest::of((ACCEPTANCE_STREAM, seed, request, emitted)) >> 32;
    let uniform = f64::from(bits as u32) / (1u64 << 32) as f64;
    rates.iter().map(|rate| u32::from(uniform < *rate)).sum()
}

/// Turns what an engine does into messages and records.
struct Announcer<'a, 'c> {
    fleet: &'a Fleet,
    context: &'a mut Context<'c>,
}

impl Announcer<'_, '_> {
    fn answer(&mut self, ticket: Ticket, at: SimTime, message: FleetMessage) {
        let router = self.fleet.topology.shard_process(ticket.shard);
        // This holds back only a refusal or an abort, which no step has to finish for.
        let at = at.max(self.context.now() + self.fleet.shortest_step);
        self.context.send(router, at + self.fleet.network_latency, message);
    }
}

impl Host<Ticket> for Announcer<'_, '_> {
    #[inline]
    fn price(&mut self, batch: &BatchShape) -> SimDuration {
        self.fleet.steps.price(batch)
    }

    #[inline]
    fn accepted_drafts(&mut self, ticket: Ticket, emitted: u32, _: u32) -> u32 {
        let rates = self.fleet.engine.speculation.as_ref().map_or(&[][..], |it| &it.acceptance);
        draw_accepted(rates, self.fleet.seed, ticket.id, emitted)
    }

    fn admitted(&mut self, _: Ticket, admission: Admission) {
        // As in vLLM's own hit rate, a preempted request that finds its own blocks does not count.
        if !admission.resumed {
            let Admission { hit_tokens, looked_up_tokens: tokens, .. } = admission;
            self.context.record(Record::CacheLookup { hit_tokens, tokens });
        }
    }

    fn preempted(&mut self, _: Ticket) {
        self.context.record(Record::Preemption);
    }

    fn first_token(&mut self, ticket: Ticket, at: SimTime, scheduled: SimTime) {
        self.answer(ticket, at, FleetMessage::FirstToken { ticket, scheduled });
    }

    #[inline]
    fn token_gaps(&mut self, gap: SimDuration, count: u32) {
        self.context.record(Record::TokenGaps { gap, count });
    }

    fn ended(&mut self, ticket: Ticket, at: SimTime, tokens: u32, why: Ending) {
        let end = match why {
            Ending::Stopped => End::Stopped,
            Ending::LengthCapped => End::LengthCapped,
            Ending::Aborted => End::Aborted,
        };
        self.answer(ticket, at, FleetMessage::Ended { ticket, tokens, end });
    }
}

#[cfg(test)]
mod tests {
    use super::draw_accepted;

    #[test]
    fn drafts_are_accepted_at_their_rates_and_independently() {
        let (rates, chances) = ([0.8, 0.5, 0.1], [0.2, 0.3, 0.4, 0.1]);
        for (seeds, requests, tokens) in [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 2), (0, 0, 4)] {
            let mut pairs = [[0.0; 4]; 4];
            for (request, emitted) in (0..1000).flat_map(|id| (1..=200).map(move |n| (id, n))) {
                let one = draw_accepted(&rates, 42, request, emitted);
                let next = draw_accepted(&rates, 42 + seeds, request + requests, emitted + tokens);
                pairs[one as usize][next as usize] += 1.0 / 200_000.0;
            }
            for (one, next) in (0..16).map(|cell| (cell / 4, cell % 4)) {
                let error: f64 = pairs[one][next] - chances[one] * chances[next];
                assert!(error.abs() < 0.004, "{seeds} {requests} {tokens}: {pairs:?}");
            }
        }
    }
}
