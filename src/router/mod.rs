//! llm-d's routing decisions, and the state that one router keeps to make them.
//!
//! A router never reads an engine. It knows the load that it last scraped, the requests that it
//! has itself sent and not seen end, and the prompts that it has itself sent to each endpoint.

mod config;
mod endpoints;
mod plugins;
mod prefix_index;
mod ranking;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use config::RouterConfig;
pub use endpoints::Load;

use crate::warp::journal::{Fixed, Journal, Scratch, rollback_fields};
use crate::workload::Request;
use crate::workload::random::{self, Purpose};
use endpoints::Endpoints;
use prefix_index::{PrefixIndex, PrefixMatch};
use rand::RngExt;
use ranking::Ranking;

/// The KV cache of each endpoint, as its metrics describe it.
#[derive(Clone, Copy, Debug)]
pub struct CacheInfo {
    pub block_size: u32,
    /// vLLM's `num_gpu_blocks`, which counts the null block.
    pub blocks: u32,
}

/// One router. Its endpoints are numbered from 0.
#[derive(Debug)]
pub struct Router {
    config: Fixed<Arc<RouterConfig>>,
    seed: Fixed<u64>,
    endpoints: Endpoints,
    /// One for each of the configuration's prefix producers.
    prefix_indexes: Box<[PrefixIndex]>,
    matches: Scratch<Vec<PrefixMatch>>,
    ranking: Scratch<Ranking>,
}

rollback_fields!(Router { config, seed, endpoints, prefix_indexes, matches, ranking });

impl Router {
    pub fn new(config: Arc<RouterConfig>, endpoints: u32, cache: CacheInfo, seed: u64) -> Router {
        let index = |settings| PrefixIndex::new(settings, endpoints, cache);
        Router {
            prefix_indexes: config.prefix_producers.iter().map(index).collect(),
            config: Fixed::new(config),
            seed: Fixed::new(seed),
            endpoints: Endpoints::new(endpoints, cache),
            matches: Scratch::default(),
            ranking: Scratch::default(),
        }
    }

    /// Picks the endpoint for `request` and notes that it was sent there.
    pub fn route(&mut self, journal: &Journal, request: &Request) -> u32 {
        let seed = *self.seed;
        let endpoint = match *self.best_endpoints(request) {
            [only] => only,
            ref tied => {
                let mut random = random::stream(seed, Purpose::TieBreak, request.id);
                tied[random.random_range(0..tied.len() as u32) as usize]
            }
        };
        for (index, blocks) in self.prefix_indexes.iter_mut().zip(self.matches.iter()) {
            index.insert(journal, endpoint, blocks);
        }
        self.endpoints.in_flight.add(journal, endpoint, 1);
        self.ranking.mark_changed(endpoint);
        endpoint
    }

    /// The endpoints that share the highest total score, in ascending order.
    fn best_endpoints(&mut self, request: &Request) -> &[u32] {
        self.endpoints.prepare();
        self.matches.resize_with(self.prefix_indexes.len(), PrefixMatch::default);
        for (index, found) in self.prefix_indexes.iter().zip(self.matches.iter_mut()) {
            index.look_up(&request.prompt, found);
        }
        self.ranking.best(&self.config, &self.endpoints, &self.matches)
    }

    /// Notes that a request sent to `endpoint` has ended, in whatever way.
    pub fn request_ended(&mut self, journal: &Journal, endpoint: u32) {
        self.endpoints.in_flight.add(journal, endpoint, -1);
        self.ranking.mark_changed(endpoint);
    }

    /// Takes a scrape of `endpoint`'s metrics.
    pub fn scraped(&mut self, journal: &Journal, endpoint: u32, load: Load) {
        self.endpoints.set_load(journal, endpoint, load);
        self.ranking.mark_changed(endpoint);
    }
}
