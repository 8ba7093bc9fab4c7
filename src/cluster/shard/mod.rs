//! A router shard: routes its share of the requests and decides their outcomes.

mod endpoints;
mod gateway;
mod overload;

use std::sync::Arc;

use super::clients::Clients;
use super::decisions::Tracer;
use super::hub::CellGauges;
use super::message::{End, Ticket};
use super::{Context, Fleet, FleetMessage, Outcome, Record, RequestRecord};
use crate::router::{Router, Sent};
use crate::warp::journal::{Fixed, Journal, Undo, UndoSlab, rollback_fields};
use crate::warp::{SimDuration, SimTime};
use crate::workload::Request;
use crate::workload::script::Cue;

#[derive(Debug)]
pub struct RouterShard {
    fleet: Fixed<Arc<Fleet>>,
    /// The instance that is the router's endpoint 0.
    first_instance: Fixed<u32>,
    router: Router,
    open: UndoSlab<RequestRecord>,
    pub(super) clients: Clients,
    /// How many ticks in a row have left requests waiting for nothing but the next tick.
    held_ticks: Undo<u32>,
    gauges: Option<CellGauges>,
    pub(super) tracer: Option<Tracer>,
}

rollback_fields!(RouterShard {
    fleet,
    first_instance,
    router,
    open,
    clients,
    held_ticks,
    gauges,
    tracer
});

impl RouterShard {
    pub fn new(fleet: &Arc<Fleet>, shard: u32) -> RouterShard {
        let instances = fleet.topology.instances_of(shard);
        let endpoints = endpoints::describe(fleet, shard);
        RouterShard {
            fleet: Fixed::new(Arc::clone(fleet)),
            first_instance: Fixed::new(instances.start),
            router: Router::new(Arc::clone(&fleet.router), endpoints, fleet.seed),
            open: UndoSlab::default(),
            clients: Clients::new(fleet, shard),
            held_ticks: Undo::default(),
            gauges: CellGauges::new(fleet, shard),
            tracer: None,
        }
    }

    /// A session's next request sets out. Behind a hub it takes as long as if it passed through.
    pub fn due(&self, request: &Request, context: &mut Context<'_>) {
        let time = context.now() + self.fleet.approach;
        context.send(context.me(), time, FleetMessage::Arrival(request.clone()));
    }

    pub fn cued(&mut self, cue: &Cue, journal: &Journal, context: &mut Context<'_>) {
        self.clients.cued(cue, &self.fleet, journal, context);
    }

    #[inline]
    pub fn prefetch(&self, ticket: Ticket) {
        self.open.prefetch(ticket.slot);
    }

    pub fn lookahead(&self) -> SimDuration {
        // Shards pass a script's requests and their ends to each other without delay.
        match self.fleet.script.is_some() && self.fleet.topology.shards() > 1 {
            true => SimDuration::ZERO,
            false if self.fleet.hub.is_some() => self.fleet.hub_lead(),
            false => self.fleet.network_latency + self.fleet.shortest_step,
        }
    }

    pub fn first_token(
        &mut self,
        ticket: Ticket,
        scheduled: SimTime,
        journal: &Journal,
        context: &mut Context<'_>,
    ) {
        if !self.is_open(ticket, context) {
            return;
        }
        let seen = context.now() + self.fleet.host.first_token();
        let request = self.open.edit(journal, ticket.slot);
        if seen <= request.end {
            (request.scheduled, request.first_token) = (scheduled, seen);
            request.outcome = Outcome::StillRunning;
        }
        self.router.first_token(journal, self.sent(&self.open[ticket.slot]));
        self.watch_backlog(journal, context);
    }

    pub fn close(
        &mut self,
        ticket: Ticket,
        tokens: u32,
        end: End,
        journal: &Journal,
        context: &mut Context<'_>,
    ) {
        if !self.is_open(ticket, context) {
            return;
        }
        let mut request = self.open.remove(journal, ticket.slot);
        let (deadline, now) = (request.end, context.now());
        let is_evicted = self.router.ended(journal, now, self.sent(&request), tokens);
        let last_token = now + self.fleet.host.first_token();
        let finished = now + self.fleet.host.completion(tokens);
        (request.outcome, request.end) = match end {
            End::Refused if now <= deadline => (Outcome::DroppedUnservable, now),
            End::Aborted if is_evicted && now <= deadline => (Outcome::GatewayEvicted, now),
            End::Stopped if finished <= deadline => (Outcome::Completed, finished),
            End::LengthCapped if finished <= deadline => (Outcome::LengthCapped, finished),
            _ => (Outcome::TimedOut, deadline),
        };
        request.output_tokens = tokens;
        if request.outcome.is_completed() {
            request.decode = last_token - request.first_token;
        }
        self.conclude(request, journal, context);
        self.watch_backlog(journal, context);
    }

    /// Every request that ends passes here once.
    #[inline]
    fn conclude(&mut self, request: RequestRecord, journal: &Journal, context: &mut Context<'_>) {
        context.record(Record::Request(request));
        if let Some(tracer) = &mut self.tracer {
            tracer.ended((request.id, request.outcome), journal, context);
        }
        self.clients.ended(&request, &self.fleet, journal, context);
    }

    #[inline]
    fn sent(&self, request: &RequestRecord) -> Sent {
        let RequestRecord { id, client, turn, prompt_tokens, instance, .. } = *request;
        Sent { request: id, client, turn, prompt_tokens, primary: self.endpoint(instance) }
    }

    /// False only under speculation, for the answer to a dispatch that has been undone.
    fn is_open(&self, ticket: Ticket, context: &mut Context<'_>) -> bool {
        let is_open = self.open.get(ticket.slot).is_some_and(|request| request.id == ticket.id);
        if !is_open {
            context.fail(format!("request_{} was answered but is not open", ticket.id));
        }
        is_open
    }

    /// The requests still open when the run ended.
    pub fn unfinished(&self) -> impl Iterator<Item = RequestRecord> {
        let dispatched =
            self.open.iter().map(|(_, &request)| match request.end < self.fleet.horizon {
                true => RequestRecord { outcome: Outcome::TimedOut, ..request },
                false => RequestRecord { end: self.fleet.horizon, ..request },
            });
        dispatched.chain(self.still_waiting())
    }
}
