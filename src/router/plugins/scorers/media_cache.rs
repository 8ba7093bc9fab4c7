//! Prefers the endpoints that have seen a request's media. Text scores 0 everywhere.

use crate::plugins::prelude::*;

struct MediaCacheScorer;

pub fn build(setup: &mut Setup) -> Built {
    setup.refuse_media("simulated media have no identity to match");
    Ok(vec![Role::Scorer(Arc::new(MediaCacheScorer))])
}

impl Scorer for MediaCacheScorer {
    fn score(&self, _: &Decision, _: &Memory, _: &EndpointSet, _: &mut Scores) {}
}
