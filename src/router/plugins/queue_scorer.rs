//! Prefers the endpoints with the shortest scraped queue.

use super::{Endpoints, InputError, LoadScorer, Parameters, Plugin, Scale};

struct QueueScorer;

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    parameters.expect_none()?;
    Ok(Plugin::LoadScorer(Box::new(QueueScorer)))
}

impl LoadScorer for QueueScorer {
    fn score(&self, endpoints: &Endpoints, endpoint: u32) -> f64 {
        let [shortest, longest] = self.scale(endpoints);
        if shortest == longest {
            return 1.0;
        }
        f64::from(longest - endpoints.waiting.get(endpoint)) / f64::from(longest - shortest)
    }

    fn scale(&self, endpoints: &Endpoints) -> Scale {
        [endpoints.waiting.min(), endpoints.waiting.max()]
    }
}
