//! A router shard: routes its share of the requests and decides their outcomes.

use std::sync::Arc;

use super::clients::Clients;
use super::message::{End, Ticket};
use super::{Context, Fleet, Outcome, Placement, Record, RequestRecord};
use crate::router::{Load, Router};
use crate::warp::journal::{Fixed, Journal, UndoSlab, rollback_fields};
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
    clients: Clients,
}

rollback_fields!(RouterShard { fleet, first_instance, router, open, clients });

impl RouterShard {
    pub fn new(fleet: &Arc<Fleet>, shard: u32) -> RouterShard {
        let instances = fleet.topology.instances_of(shard);
        let endpoints = instances.len() as u32;
        RouterShard {
            fleet: Fixed::new(Arc::clone(fleet)),
            first_instance: Fixed::new(instances.start),
            router: Router::new(
                Arc::clone(&fleet.router),
                endpoints,
                fleet.pool_of(instances.start).cache(),
                fleet.seed,
            ),
            open: UndoSlab::default(),
            clients: Clients::new(fleet, shard),
        }
    }

    pub fn dispatch(&mut self, request: &Request, journal: &Journal, context: &mut Context<'_>) {
        self.clients.arrived(request, journal, context);
        let instance = *self.first_instance + self.router.route(journal, request);
        let record = RequestRecord {
            id: request.id,
            arrival: request.arrival,
            scheduled: SimTime::NEVER,
            first_token: SimTime::NEVER,
            end: request.deadline,
            decode: SimDuration::ZERO,
            turn: request.turn(),
            instance,
            client: request.client,
            prompt_tokens: request.prompt.tokens(),
            planned_tokens: request.output_tokens,
            output_tokens: 0,
            outcome: Outcome::StillQueued,
        };
        let slot = self.open.insert(journal, record);
        self.fleet.dispatch(Placement { instance, prefiller: None }, slot, request, context);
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
            false => self.fleet.network_latency + self.fleet.shortest_step,
        }
    }

    pub fn scraped(&mut self, instance: u32, load: Load, journal: &Journal) {
        self.router.scraped(journal, instance - *self.first_instance, load);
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
        self.router.request_ended(journal, request.instance - *self.first_instance);
        let (deadline, now) = (request.end, context.now());
        let last_token = now + self.fleet.host.first_token();
        let finished = now + self.fleet.host.completion(tokens);
        (request.outcome, request.end) = match end {
            End::Refused if now <= deadline => (Outcome::DroppedUnservable, now),
            End::Stopped if finished <= deadline => (Outcome::Completed, finished),
            End::LengthCapped if finished <= deadline => (Outcome::LengthCapped, finished),
            _ => (Outcome::TimedOut, deadline),
        };
        request.output_tokens = tokens;
        if request.outcome.is_completed() {
            request.decode = last_token - request.first_token;
        }
        context.record(Record::Request(request));
        self.clients.ended(&request, &self.fleet, journal, context);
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
        self.open.iter().map(|(_, &request)| match request.end < self.fleet.horizon {
            true => RequestRecord { outcome: Outcome::TimedOut, ..request },
            false => RequestRecord { end: self.fleet.horizon, ..request },
        })
    }
}
