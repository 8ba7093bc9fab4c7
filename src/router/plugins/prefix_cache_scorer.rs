//! Prefers the endpoints that the router believes to hold the most of the prompt.

use serde::Deserialize;

use super::{InputError, Parameters, Plugin, PrefixMatch, PrefixScorer};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct PrefixCacheScorer {
    prefix_match_info_producer_name: Option<String>,
    match_length_weight: f64,
    match_length_scale_tokens: u32,
}

impl Default for PrefixCacheScorer {
    fn default() -> Self {
        PrefixCacheScorer {
            prefix_match_info_producer_name: None,
            match_length_weight: 0.0,
            match_length_scale_tokens: 8192,
        }
    }
}

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    let scorer: PrefixCacheScorer = parameters.decode()?;
    if !(0.0..=1.0).contains(&scorer.match_length_weight) {
        let problem = format!("is {}", scorer.match_length_weight);
        return Err(parameters.error("parameters.matchLengthWeight", problem, "give 0 to 1"));
    }
    if scorer.match_length_scale_tokens == 0 {
        return Err(parameters.error(
            "parameters.matchLengthScaleTokens",
            "is 0",
            "give at least 1",
        ));
    }
    Ok(Plugin::PrefixScorer(Box::new(scorer)))
}

impl PrefixScorer for PrefixCacheScorer {
    fn score(&self, found: &PrefixMatch, matched_blocks: u32) -> f64 {
        let share = f64::from(matched_blocks) / f64::from(found.total_blocks);
        let tokens = f64::from(matched_blocks) * f64::from(found.block_size);
        let length = (tokens / f64::from(self.match_length_scale_tokens)).min(1.0);
        (1.0 - self.match_length_weight) * share + self.match_length_weight * length * length
    }

    fn producer(&self) -> Option<&str> {
        self.prefix_match_info_producer_name.as_deref()
    }
}
