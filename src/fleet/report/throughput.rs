//! The work done within the measured window, which throughput and cost are figured from.
//!
//! A reply that the warm-up's end or the horizon cuts through counts with the part inside. One that
//! never reaches its client counts for nothing.

use fleetwarp_warp::SimTime;

use crate::processes::{Outcome, Remains, RequestRecord};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub responses: u64,
    /// A prompt counts when its first token comes.
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Work {
    /// Of a request that lies within the window.
    #[inline]
    pub fn of(request: &RequestRecord) -> Work {
        match request.outcome.is_completed() {
            true => Work {
                responses: 1,
                input_tokens: request.prompt_tokens.into(),
                output_tokens: request.output_tokens.into(),
            },
            false => Work::default(),
        }
    }

    /// Of a request that [`crosses_an_edge`] of the window from `start`.
    pub fn inside(request: &RequestRecord, start: SimTime, remains: &Remains) -> Work {
        let (input_tokens, early_tokens) = match request.first_token {
            SimTime::NEVER => (0, 0),
            first_token if first_token >= start => (request.prompt_tokens, 0),
            _ => (0, remains.tokens_in_warmup(request)),
        };
        Work {
            responses: request.outcome.is_completed().into(),
            input_tokens: input_tokens.into(),
            output_tokens: request.output_tokens.saturating_sub(early_tokens).into(),
        }
    }

    #[inline]
    pub fn add(&mut self, other: Work) {
        self.responses += other.responses;
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
    }
}

/// Whether a request was being served at `start` or at the horizon.
#[inline]
pub(super) fn crosses_an_edge(request: &RequestRecord, start: SimTime) -> bool {
    match request.outcome {
        Outcome::StillQueued | Outcome::StillRunning => request.reached_instance(),
        outcome => request.arrival < start && start <= request.end && outcome.is_completed(),
    }
}
