//! What a scripted sender's requests look like.

use std::sync::Arc;

use fleetwarp_warp::{SimDuration, SimTime};
use rand::seq::SliceRandom;

use crate::random::{Purpose, stream};
use crate::sample::Sampler;
use crate::spec::{ClientSpec, Lengths, Prefix};
use crate::{ContentId, Prompt, Request, Segment, repeated};

/// A sender's requests are numbered below this many bits of a stream's address.
const TURN_BITS: u32 = 40;

#[derive(Clone, Debug, PartialEq)]
pub struct Sender {
    pub prompts: Prompts,
    pub lengths: Arc<Lengths>,
    pub timeout: Option<SimDuration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Prompts {
    /// After the prefix, every prompt is new.
    Fresh(Option<Prefix>),
    /// After the prefix comes the prompt of this name.
    Repeated(Option<Prefix>, u64),
    Cycled(PromptCycle),
}

/// Prompts in groups that share a prefix, shuffled once and then sent round and round.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptCycle {
    prefix_tokens: u32,
    groups: u32,
    /// Whether the part after the prefix comes round again too.
    repeats: bool,
    /// Prompt `n` belongs to group `n % groups`.
    order: Vec<u32>,
}

impl From<&ClientSpec> for Sender {
    fn from(client: &ClientSpec) -> Sender {
        let lengths = Arc::clone(&client.lengths);
        let prompts = match client.repeated_prompt {
            Some(name) => Prompts::Repeated(client.prefix, name),
            None => Prompts::Fresh(client.prefix),
        };
        Sender { prompts, lengths, timeout: client.timeout }
    }
}

impl Sender {
    /// The request that sender number `client` makes on its `turn`, counted from 0.
    pub(super) fn request(
        &self,
        seed: u64,
        (client, turn): (u32, u64),
        id: u64,
        arrival: SimTime,
    ) -> Request {
        let draw = |turn: u64, prefix| {
            let address = u64::from(client) << TURN_BITS | turn;
            Sampler::new(stream(seed, Purpose::ScriptedLengths, address))
                .request(&self.lengths, prefix)
        };
        match &self.prompts {
            Prompts::Fresh(prefix) => draw(turn, *prefix).sent(id, client, arrival, self.timeout),
            &Prompts::Repeated(prefix, name) => {
                let prompt = repeated::prompt(seed, name, &self.lengths, prefix);
                Request { prompt, ..draw(turn, None).sent(id, client, arrival, self.timeout) }
            }
            Prompts::Cycled(cycle) => {
                let (own, place) = (draw(turn, None), turn % cycle.order.len() as u64);
                // A prompt that comes round again has the length that it had the first time.
                let again = cycle.repeats && place < turn;
                let tokens = if again { draw(place, None).input_tokens } else { own.input_tokens };
                let prompt = cycle.prompt(cycle.order[place as usize], tokens);
                Request { prompt, ..own.sent(id, client, arrival, self.timeout) }
            }
        }
    }
}

impl PromptCycle {
    /// Without `per_group`, only the prefixes repeat. The counts are at least 1.
    pub fn new(seed: u64, prefix_tokens: u32, groups: u32, per_group: Option<u32>) -> PromptCycle {
        let mut order: Vec<u32> = (0..groups * per_group.unwrap_or(1)).collect();
        order.shuffle(&mut stream(seed, Purpose::PromptOrder, 0));
        PromptCycle { prefix_tokens, groups, repeats: per_group.is_some(), order }
    }

    fn prompt(&self, number: u32, tokens: u32) -> Prompt {
        let prefix = Prefix { group: number % self.groups, tokens: self.prefix_tokens };
        let mut prompt = Prompt::after(Some(prefix).filter(|prefix| prefix.tokens > 0), tokens);
        if self.repeats && prompt.anonymous_tokens > 0 {
            let content = ContentId(u64::from(self.groups) + u64::from(number));
            let tokens = std::mem::take(&mut prompt.anonymous_tokens);
            prompt.named.push(Segment { content, tokens });
        }
        prompt
    }
}
