//! Keeps the pods that have certain labels.

use crate::Endpoint;
use crate::plugins::prelude::*;
use crate::spec::Selector;

struct LabelFilter<Test>(Test);

pub fn selector(setup: &mut Setup) -> Built {
    let selector: Selector = setup.parameters()?;
    by_labels(move |endpoint| selector.matches(&endpoint.labels))
}

pub fn by_label(setup: &mut Setup) -> Built {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct Parameters {
        label: String,
        #[serde(default)]
        valid_values: Vec<String>,
        #[serde(default)]
        allows_no_label: bool,
    }
    let Parameters { label, valid_values, allows_no_label } = setup.parameters()?;
    if valid_values.is_empty() && !allows_no_label {
        return Err(setup.error("validValues", "is empty, so no pod can pass", "list a value"));
    }
    by_labels(move |endpoint| {
        endpoint.labels.get(&label).map_or(allows_no_label, |value| valid_values.contains(value))
    })
}

pub(super) fn by_labels(test: impl Fn(&Endpoint) -> bool + Send + Sync + 'static) -> Built {
    Ok(vec![Role::EndpointFilter(Arc::new(LabelFilter(test)))])
}

impl<Test: Fn(&Endpoint) -> bool + Send + Sync> EndpointFilter for LabelFilter<Test> {
    fn keeps(&self, endpoints: &Endpoints, endpoint: u32) -> bool {
        self.0(endpoints.get(endpoint))
    }

    fn reads_only_labels(&self) -> bool {
        true
    }
}
