//! The threads that render and tokenise an instance's prompts, where requests queue for them.
//!
//! A group holds a request back by sending it to itself, for when a thread will have finished it.

use std::ops::Range;

use super::Group;
use crate::cluster::message::Ticket;
use crate::cluster::{Context, Fleet, FleetMessage, Pool};
use crate::warp::SimTime;
use crate::warp::journal::{Fixed, Journal, UndoVec, rollback_fields};

/// How many prompts an instance prepares at once.
#[derive(Clone, Copy, Debug)]
pub struct FrontEnd {
    /// `None` is vLLM's default: one for each data-parallel rank behind the instance.
    pub api_servers: Option<u32>,
    /// Each server's threads, at least 1.
    pub workers: u32,
}

/// The servers of an instance take requests from one socket, so their threads share one queue.
#[derive(Debug)]
pub(super) struct Renderers {
    per_instance: Fixed<usize>,
    /// When each thread is next free, instance by instance.
    free_at: UndoVec<SimTime>,
}

rollback_fields!(Renderers { per_instance, free_at });

impl Renderers {
    pub fn new(fleet: &Fleet, pool: &Pool) -> Option<Box<Renderers>> {
        let FrontEnd { api_servers, workers } = fleet.front_end?;
        let per_instance = api_servers.unwrap_or(pool.ranks_per_instance) * workers;
        let mut free_at = UndoVec::default();
        for _ in 0..pool.ranks / pool.ranks_per_instance * per_instance {
            free_at.push(&Journal::off(), SimTime::ZERO);
        }
        Some(Box::new(Renderers { per_instance: Fixed::new(per_instance as usize), free_at }))
    }

    pub fn clear(&mut self, journal: &Journal) {
        (0..self.free_at.len()).for_each(|it| *self.free_at.edit(journal, it) = SimTime::ZERO);
    }

    fn threads(&self, member: u32) -> Range<usize> {
        member as usize * *self.per_instance..(member as usize + 1) * *self.per_instance
    }
}

impl Group {
    /// Queues a request that has just come from outside, and says whether `message` was one. An
    /// abort waits for all that is queued, so that it never overtakes its request.
    pub(super) fn hold(
        &mut self,
        message: &FleetMessage,
        journal: &Journal,
        context: &mut Context<'_>,
    ) -> bool {
        let Some(renderers) = self.renderers.as_mut().filter(|_| context.sender() != context.me())
        else {
            return false;
        };
        let first = self.seat.first_instance;
        let (instance, request, held) = match *message {
            FleetMessage::Dispatch { member, slot, ref request } => {
                let ticket = Ticket { id: request.id, slot, shard: context.sender().0 };
                let held = Box::new((member.into(), ticket, request.clone()));
                (first + u32::from(member), Some(request), FleetMessage::Rendered(held))
            }
            FleetMessage::Prefill(ref order) => {
                let instance = order.placement.prefiller.unwrap_or(order.placement.instance);
                (instance, Some(&order.request), FleetMessage::Prefill(order.clone()))
            }
            FleetMessage::Decode(ref handover) => {
                let (order, held) = (&handover.order, FleetMessage::Decode(handover.clone()));
                (order.placement.instance, Some(&order.request), held)
            }
            FleetMessage::Abort { ticket, placement, prompt_tokens } => {
                let held = FleetMessage::Abort { ticket, placement, prompt_tokens };
                (placement.prefiller.unwrap_or(placement.instance), None, held)
            }
            _ => return false,
        };
        let threads = renderers.threads(instance - first);
        let ready = match request {
            Some(request) => {
                let thread = threads.min_by_key(|&thread| renderers.free_at[thread]);
                let free_at = renderers.free_at.edit(journal, thread.expect("there is a thread"));
                *free_at = context.now().max(*free_at)
                    + self.fleet.host.admission(request.prompt.tokens());
                *free_at
            }
            None => threads.map(|thread| renderers.free_at[thread]).fold(context.now(), Ord::max),
        };
        context.send(context.me(), ready, held);
        true
    }
}
