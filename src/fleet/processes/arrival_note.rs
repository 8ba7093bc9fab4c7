//! Notes each request as it arrives, since its record does not keep what a replay needs of it.

use fleetwarp_warp::SimTime;
use fleetwarp_workload::trace::Line;
use fleetwarp_workload::{Request, Turn};

use super::{Context, FleetProcess};

/// Sets these notes apart from those that are text.
const MARK: u8 = 0;

/// Has the routers among `processes` note every arrival of the coming execution.
pub fn note_arrivals(processes: &mut [FleetProcess]) {
    for process in processes {
        if let FleetProcess::Shard(shard) = process {
            shard.clients.note_arrivals();
        }
    }
}

#[cold]
pub(super) fn note_arrival(request: &Request, context: &mut Context<'_>) {
    let extra = request.extra.as_deref().cloned().unwrap_or_default();
    let line = Line {
        id: request.id,
        client: request.client,
        input_tokens: request.prompt.tokens(),
        output_tokens: request.output_tokens,
        media_tokens: extra.media_tokens,
        reason_percent: extra.reason_percent,
        deadline_us: if request.deadline == SimTime::NEVER { 0 } else { request.deadline.micros() },
        arrival_us: request.arrival.micros(),
        send_us: request.arrival.micros(),
        prompt_content: request.prompt.named.to_vec(),
        reply_content: extra.output_content.map(|content| content.0),
        ..Line::default()
    };
    let bytes = postcard::to_extend(&(extra.turn, line), vec![MARK]);
    context.note(bytes.expect("a line has a known length").into());
}

/// The request's turn, and its line with the whole prompt as input. `None` for another note.
pub fn read_arrival_note(note: &[u8]) -> Option<(Option<Turn>, Line)> {
    postcard::from_bytes(note.strip_prefix(&[MARK])?).ok()
}
