//! Keeps the pods whose role label lets them do one stage of a request.

use super::label::by_labels;
use crate::plugins::prelude::*;

pub fn decode(setup: &mut Setup) -> Built {
    serving(setup, Stage::Decode)
}

pub fn prefill(setup: &mut Setup) -> Built {
    serving(setup, Stage::Prefill)
}

pub fn encode(setup: &mut Setup) -> Built {
    serving(setup, Stage::Encode)
}

fn serving(setup: &mut Setup, stage: Stage) -> Built {
    setup.no_parameters();
    by_labels(move |endpoint| endpoint.serves(stage))
}
