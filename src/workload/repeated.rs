//! Prompts that are sent again and again, and so can hit a cache whole.

use super::random::{Purpose, stream};
use super::sample::Sampler;
use super::spec::{Lengths, Prefix};
use super::{ContentId, Prompt, Segment};

/// Sets these contents apart from the prefix groups' and, with the bit above clear, the sessions'.
const REPEATED_CONTENT: u64 = 1 << 62;

/// The prompt called `name`. Its length is addressed by that name, so it is the same every time.
pub fn prompt(seed: u64, name: u64, lengths: &Lengths, prefix: Option<Prefix>) -> Prompt {
    let tokens = Sampler::new(stream(seed, Purpose::RepeatedPrompt, name)).tokens(&lengths.input);
    let mut prompt = Prompt::after(prefix, tokens);
    if let tokens @ 1.. = std::mem::take(&mut prompt.anonymous_tokens) {
        prompt.named.push(Segment { content: ContentId(REPEATED_CONTENT | name >> 2), tokens });
    }
    prompt
}
