//! Addressed randomness: each (seed, purpose, entity) has a stream of its own.
//!
//! What one entity draws therefore never depends on what another has drawn, or on the order in
//! which they run.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// What a stream is for. The numbers are part of its key: changing one changes results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The gaps between a client's requests.
    Arrivals = 0,
    /// The lengths of a client's prompts and replies.
    Lengths = 1,
    /// When in each period a router scrapes an instance.
    ScrapePhase = 2,
    /// A router's choice among equal scores.
    TieBreak = 3,
    /// The lengths of one request of a script.
    ScriptedLengths = 16,
    /// When one request of a script arrives.
    ScriptedArrivals = 17,
    /// The order of a cycle of prompts.
    PromptOrder = 18,
    /// The lengths of one round of a session.
    RoundLengths = 19,
    /// The length of a prompt that is sent again and again.
    RepeatedPrompt = 20,
    /// The pause before one round of a replayed session.
    ThinkTime = 32,
    /// The order in which a trace's sessions are taken.
    CorpusOrder = 33,
    /// How far through its first session a lane of the agentic benchmark starts.
    JoiningTime = 34,
    /// How long a replica loads.
    Loading = 48,
    /// How long a node takes to come up.
    Provisioning = 49,
    /// How long an autoscaler's decision takes to have effect.
    Actuation = 50,
    /// How long a part of the fleet runs before it fails.
    Failures = 51,
}

/// The start of the stream at this address.
pub fn stream(seed: u64, purpose: Purpose, entity: u64) -> ChaCha8Rng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&(purpose as u64).to_le_bytes());
    key[16..24].copy_from_slice(&entity.to_le_bytes());
    ChaCha8Rng::from_seed(key)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::Rng;

    use super::*;

    #[test]
    fn the_key_is_the_address_in_little_endian() {
        let mut key = [0; 32];
        (key[0], key[1], key[8], key[16], key[23]) = (2, 1, 51, 7, 128);
        let mut found = stream(0x0102, Purpose::Failures, 1 << 63 | 7);
        assert_eq!(found.next_u64(), ChaCha8Rng::from_seed(key).next_u64());
    }

    #[test]
    fn every_part_of_the_address_selects_another_stream() {
        let first = |(seed, purpose, entity)| stream(seed, purpose, entity).next_u64();
        let addresses = [
            (0, Purpose::Arrivals, 0),
            (1, Purpose::Arrivals, 0),
            (0, Purpose::Arrivals, 1),
            (0, Purpose::Lengths, 0),
            (0, Purpose::ScrapePhase, 0),
            (0, Purpose::TieBreak, 0),
        ];
        assert_eq!(BTreeSet::from(addresses.map(first)).len(), addresses.len());
    }
}
