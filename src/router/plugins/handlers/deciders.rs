//! Decide whether a request is prefilled, or encoded, away from its decode endpoint.

use crate::plugins::prelude::*;

struct Always;
struct WithMedia;

/// Disaggregates a prompt that is long enough, and too little of which is cached where it decodes.
struct ByUncachedTokens {
    producer: PrefixId,
    least_uncached: u32,
    least_prompt: u32,
}

pub fn always(setup: &mut Setup) -> Built {
    setup.no_parameters();
    Ok(vec![Role::Decider(Arc::new(Always))])
}

pub fn multimodal(setup: &mut Setup) -> Built {
    setup.no_parameters();
    Ok(vec![Role::Decider(Arc::new(WithMedia))])
}

pub fn prefix_based(setup: &mut Setup) -> Built {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase", default)]
    struct Parameters {
        non_cached_tokens: u32,
        prompt_tokens: u32,
        prefix_match_info_producer_name: Option<String>,
    }
    let parameters: Parameters = setup.parameters()?;
    if parameters.non_cached_tokens == 0 {
        setup.warn("`nonCachedTokens` is 0, so no request is disaggregated");
    }
    Ok(vec![Role::Decider(Arc::new(ByUncachedTokens {
        producer: setup.prefix_producer(parameters.prefix_match_info_producer_name.as_deref())?,
        least_uncached: parameters.non_cached_tokens,
        least_prompt: parameters.prompt_tokens,
    }))])
}

impl Decider for Always {
    fn disaggregates(&self, _: &Decision, _: u32) -> bool {
        true
    }
}

impl Decider for WithMedia {
    fn disaggregates(&self, decision: &Decision, _: u32) -> bool {
        crate::has_media(decision.request)
    }
}

impl Decider for ByUncachedTokens {
    fn disaggregates(&self, decision: &Decision, decode_endpoint: u32) -> bool {
        let (found, tokens) = (decision.prefix(self.producer), decision.request.prompt.tokens());
        let uncached = tokens.saturating_sub(found.cached_tokens(decode_endpoint));
        found.total_blocks > 0
            && tokens >= self.least_prompt
            && (1..=uncached).contains(&self.least_uncached)
    }
}
