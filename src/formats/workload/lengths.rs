//! What a client's prompts and replies are made of.

use serde::Deserialize;

use super::place::Place;
use super::tokens::{DistributionKeys, TokenDistribution, TokenShape};
use crate::base::InputError;

/// The most images, or clips, in one prompt. Each takes a draw.
const MAX_ITEMS: u32 = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Lengths {
    /// The prompt's text after the prefix.
    pub input: TokenDistribution,
    pub output: TokenDistribution,
    pub media: Vec<Medium>,
    /// The percentage of a reply that is reasoning.
    pub reasoning: Option<TokenDistribution>,
}

/// The images, the audio or the video of a prompt.
#[derive(Clone, Debug, PartialEq)]
pub struct Medium {
    /// Its place in that list of three.
    pub kind: usize,
    pub items: TokenDistribution,
    pub tokens_an_item: TokenDistribution,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map of distributions, such as `text_distribution`")]
pub struct MultimodalKeys {
    text_distribution: Option<DistributionKeys>,
    image_distribution: Option<DistributionKeys>,
    image_count_distribution: Option<DistributionKeys>,
    audio_distribution: Option<DistributionKeys>,
    audio_count_distribution: Option<DistributionKeys>,
    video_distribution: Option<DistributionKeys>,
    video_count_distribution: Option<DistributionKeys>,
}

impl Lengths {
    pub fn text(input: TokenDistribution, output: TokenDistribution) -> Lengths {
        Lengths { input, output, media: Vec::new(), reasoning: None }
    }
}

impl MultimodalKeys {
    pub fn text(&self, place: &Place) -> Result<TokenDistribution, InputError> {
        match &self.text_distribution {
            Some(text) => text.validate(&place.key("text_distribution")),
            None => Ok(TokenDistribution::new(TokenShape::Constant(0), 0, 0)),
        }
    }

    pub fn media(&self, place: &Place) -> Result<Vec<Medium>, InputError> {
        let kinds = [
            ("image", &self.image_distribution, &self.image_count_distribution),
            ("audio", &self.audio_distribution, &self.audio_count_distribution),
            ("video", &self.video_distribution, &self.video_count_distribution),
        ];
        let mut media = Vec::new();
        for (kind, (name, tokens, items)) in kinds.into_iter().enumerate() {
            let keys = [format!("{name}_distribution"), format!("{name}_count_distribution")];
            match (tokens, items) {
                (Some(tokens), Some(items)) => {
                    let mut items = items.validate(&place.key(&keys[1]))?;
                    place.key(&keys[1]).within(items.min.into(), 0.0..=MAX_ITEMS.into())?;
                    items.max = items.max.min(MAX_ITEMS);
                    let tokens_an_item = tokens.validate(&place.key(&keys[0]))?;
                    media.push(Medium { kind, items, tokens_an_item });
                }
                (None, None) => {}
                _ => {
                    place.warn(format!("has no {name}: that needs `{}` and `{}`", keys[0], keys[1]))
                }
            }
        }
        Ok(media)
    }
}
