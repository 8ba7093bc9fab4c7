mod backlog;
mod benchmark_shape;
mod connected;
mod properties;
mod timing;

use std::sync::Arc;

use fleetwarp_pricing::{BatchShape, KvGroup, PrefillChunk};
use fleetwarp_workload::{ContentId, Prompt, Segment};

use super::*;

/// A job that shares nothing and declares the length of its output.
fn anonymous_job(tag: u32, prompt_tokens: u32, output_tokens: u32) -> Job<u32> {
    Job {
        tag,
        prompt: Prompt { named: Default::default(), anonymous_tokens: prompt_tokens },
        output_content: None,
        output_tokens,
        max_tokens: output_tokens,
        priority: 0,
        abort_at: SimTime::NEVER,
        leg: Leg::Whole,
        adapter: 0,
    }
}

fn segment(content: u64, tokens: u32) -> Segment {
    Segment { content: ContentId(content), tokens }
}

/// A call to the host. Times are in microseconds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Call {
    Priced {
        decodes: (u32, u32, u64),
        prefills: Vec<(u32, u32)>,
    },
    /// Follows `Priced` if there are caps.
    Capped(Vec<u64>),
    /// Follows `Priced` if a prefill samples.
    SamplingPrefills {
        count: u32,
        context: u64,
    },
    Admitted(u32, Admission),
    Preempted(u32),
    FirstToken {
        tag: u32,
        at: u64,
        first_scheduled: u64,
    },
    Gaps {
        gap: u64,
        count: u32,
    },
    Ended {
        tag: u32,
        at: u64,
        emitted: u32,
        why: Ending,
    },
    Prefilled(u32, Handle),
    ReadRemote {
        tag: u32,
        handle: Handle,
        tokens: u32,
    },
    Scheduled {
        tag: u32,
        place: u64,
        tokens: u32,
        drafts: u32,
    },
    Emitted {
        tag: u32,
        tokens: u32,
    },
}

/// Lists its calls. A batch takes 100 microseconds, and one more for each token.
#[derive(Default)]
struct Spy<const OBSERVES: bool>(Vec<Call>);

impl<const OBSERVES: bool> Host<u32> for Spy<OBSERVES> {
    const OBSERVES_REQUESTS: bool = OBSERVES;

    fn price(&mut self, batch: &BatchShape) -> SimDuration {
        let chunk = |chunk: &PrefillChunk| (chunk.scheduled, chunk.computed);
        self.0.push(Call::Priced {
            decodes: (batch.decodes, batch.decode_tokens, batch.decode_context),
            prefills: batch.prefills.iter().map(chunk).collect(),
        });
        if !batch.capped_decode_context.is_empty() {
            self.0.push(Call::Capped(batch.capped_decode_context.to_vec()));
        }
        let (count, context) = (batch.sampling_prefills, batch.sampling_prefill_context);
        if (count, context) != (0, 0) {
            self.0.push(Call::SamplingPrefills { count, context });
        }
        let prefill_tokens: u32 = batch.prefills.iter().map(|chunk| chunk.scheduled).sum();
        SimDuration::from_micros((100 + batch.decode_tokens + prefill_tokens).into())
    }

    fn accepted_drafts(&mut self, tag: u32, emitted: u32, drafts: u32) -> u32 {
        (tag + emitted) % (drafts + 1)
    }

    fn admitted(&mut self, tag: u32, admission: Admission) {
        self.0.push(Call::Admitted(tag, admission));
    }

    fn preempted(&mut self, tag: u32) {
        self.0.push(Call::Preempted(tag));
    }

    fn first_token(&mut self, tag: u32, at: SimTime, first_scheduled: SimTime) {
        let (at, first_scheduled) = (at.micros(), first_scheduled.micros());
        self.0.push(Call::FirstToken { tag, at, first_scheduled });
    }

    fn token_gaps(&mut self, gap: SimDuration, count: u32) {
        self.0.push(Call::Gaps { gap: gap.micros(), count });
    }

    fn ended(&mut self, tag: u32, at: SimTime, emitted: u32, why: Ending) {
        self.0.push(Call::Ended { tag, at: at.micros(), emitted, why });
    }

    fn prefilled(&mut self, tag: u32, _: SimTime, _: SimTime, blocks: Handle) {
        self.0.push(Call::Prefilled(tag, blocks));
    }

    fn read_remote(&mut self, tag: u32, RemoteRead { handle, tokens, .. }: RemoteRead) {
        self.0.push(Call::ReadRemote { tag, handle, tokens });
    }

    fn scheduled(&mut self, tag: u32, place: u64, tokens: u32, drafts: u32) {
        self.0.push(Call::Scheduled { tag, place, tokens, drafts });
    }

    fn emitted(&mut self, tag: u32, tokens: u32) {
        self.0.push(Call::Emitted { tag, tokens });
    }
}

fn engine_with(config: &EngineConfig) -> Engine<u32> {
    Engine::new(Arc::new(config.clone()))
}
