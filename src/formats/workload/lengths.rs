//! The keys of a prompt with images, audio or video.

use fleetwarp_base::InputError;
use fleetwarp_workload::spec::{Medium, TokenDistribution, TokenShape};
use serde::Deserialize;

use super::place::Place;
use super::tokens::DistributionKeys;

/// The most images, or clips, in one prompt. Each takes a draw.
const MAX_ITEMS: u32 = 10_000;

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
