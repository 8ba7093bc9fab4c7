//! Prefers the endpoints that have a label equal to one of the request's headers.

use crate::plugins::prelude::*;
use crate::sender::Header;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Parameters {
    header_name: String,
    label_key: String,
}

struct HeaderLabelScorer {
    header: Option<Header>,
    label: String,
}

pub fn build(setup: &mut Setup) -> Built {
    let Parameters { header_name, label_key: label } = setup.parameters()?;
    let header = setup.header(&header_name, "every endpoint scores 0");
    Ok(vec![Role::Scorer(Arc::new(HeaderLabelScorer { header, label }))])
}

impl Scorer for HeaderLabelScorer {
    fn score(&self, decision: &Decision, _: &Memory, _: &EndpointSet, scores: &mut Scores) {
        let wanted = self.header.and_then(|header| header.value(decision.sender));
        if let Some((wanted, column)) = wanted.zip(decision.endpoints.label(&self.label)) {
            scores.set_all(column.map(|value| f64::from(value == Some(wanted))));
        }
    }
}
