//! What a router believes about its endpoints, in columns.

use super::CacheInfo;
use crate::warp::journal::{Fixed, Journal, Scratch, UndoVec, rollback_fields};

/// The gauges that a scrape reads from an engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Load {
    pub waiting: u32,
    pub used_blocks: u32,
}

#[derive(Debug)]
pub struct Endpoints {
    /// Requests that this router has sent and not seen end.
    pub in_flight: Counts,
    /// As last scraped. The router never adjusts a scrape for its own dispatches.
    pub waiting: Counts,
    used_blocks: UndoVec<u32>,
    usable_blocks: Fixed<f64>,
}

rollback_fields!(Endpoints { in_flight, waiting, used_blocks, usable_blocks });

impl Endpoints {
    pub fn new(count: u32, cache: CacheInfo) -> Endpoints {
        let zeros = || UndoVec::from(vec![0; count as usize]);
        Endpoints {
            in_flight: Counts { values: zeros(), tally: Scratch::default() },
            waiting: Counts { values: zeros(), tally: Scratch::default() },
            used_blocks: zeros(),
            usable_blocks: Fixed::new(f64::from(cache.blocks - 1)),
        }
    }

    pub fn count(&self) -> usize {
        self.used_blocks.len()
    }

    /// The share of the KV cache in use, as last scraped.
    #[inline]
    pub fn kv_usage(&self, endpoint: u32) -> f64 {
        f64::from(self.used_blocks[endpoint as usize]) / *self.usable_blocks
    }

    pub fn set_load(&mut self, journal: &Journal, endpoint: u32, load: Load) {
        self.waiting.set(journal, endpoint, load.waiting);
        *self.used_blocks.edit(journal, endpoint as usize) = load.used_blocks;
    }

    /// Makes the columns' extremes readable. Called before each decision.
    pub fn prepare(&mut self) {
        self.in_flight.prepare();
        self.waiting.prepare();
    }
}

/// A count for each endpoint, whose least and greatest are known without a pass over them.
#[derive(Debug)]
pub struct Counts {
    values: UndoVec<u32>,
    tally: Scratch<Tally>,
}

rollback_fields!(Counts { values, tally });

#[derive(Default)]
struct Tally {
    /// How many endpoints have each value. Empty until it is built.
    endpoints_at: Vec<u32>,
    min: u32,
    max: u32,
}

impl Counts {
    #[inline]
    pub fn get(&self, endpoint: u32) -> u32 {
        self.values[endpoint as usize]
    }

    pub fn min(&self) -> u32 {
        self.tally.min
    }

    pub fn max(&self) -> u32 {
        self.tally.max
    }

    #[inline]
    pub fn add(&mut self, journal: &Journal, endpoint: u32, change: i32) {
        self.set(journal, endpoint, self.get(endpoint).saturating_add_signed(change));
    }

    #[inline]
    fn set(&mut self, journal: &Journal, endpoint: u32, value: u32) {
        let old = self.get(endpoint);
        if old != value {
            *self.values.edit(journal, endpoint as usize) = value;
            if !self.tally.endpoints_at.is_empty() {
                self.tally.enter(value);
                self.tally.leave(old);
            }
        }
    }

    #[inline]
    fn prepare(&mut self) {
        if self.tally.endpoints_at.is_empty() {
            self.tally.min = u32::MAX;
            self.values.iter().for_each(|&value| self.tally.enter(value));
        }
    }
}

impl Tally {
    fn enter(&mut self, value: u32) {
        if self.endpoints_at.len() <= value as usize {
            self.endpoints_at.resize(value as usize + 1, 0);
        }
        self.endpoints_at[value as usize] += 1;
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
    }

    fn leave(&mut self, value: u32) {
        self.endpoints_at[value as usize] -= 1;
        while self.endpoints_at[self.min as usize] == 0 {
            self.min += 1;
        }
        while self.endpoints_at[self.max as usize] == 0 {
            self.max -= 1;
        }
    }
}
