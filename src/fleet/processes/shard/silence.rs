//! Attempts that will get no answer, because an instance or the router has ended.

use fleetwarp_warp::journal::Journal;

use super::RouterShard;
use crate::processes::message::Ticket;
use crate::processes::{Context, FleetMessage};

impl RouterShard {
    /// Called when a part of the fleet has ended.
    pub(super) fn watch_deadlines(&self, context: &mut Context<'_>) {
        self.open.iter().for_each(|(slot, _)| self.watch_deadline(slot, context));
    }

    /// If nothing will answer an open request, its client may give up before the loss is noticed.
    #[inline]
    pub(super) fn watch_deadline(&self, slot: u32, context: &mut Context<'_>) {
        let (changes, request, now) = (self.changes(), &self.open[slot], context.now());
        if request.end < now + changes.plan.detection_delay
            && changes.is_cut(self.route_of(request))
        {
            let ticket = Ticket { id: request.attempt_id(), slot, shard: context.me().0 };
            context.send(context.me(), request.end.max(now), FleetMessage::Deadline { ticket });
        }
    }

    pub(super) fn pass_deadline(
        &mut self,
        ticket: Ticket,
        journal: &Journal,
        context: &mut Context<'_>,
    ) {
        let open = self.open.get(ticket.slot).filter(|request| request.attempt_id() == ticket.id);
        if let Some(route) = open.map(|request| self.route_of(request)) {
            self.lose(ticket.slot, route, journal, context);
            self.left(route, journal, context);
            self.watch_backlog(journal, context);
        }
    }
}
