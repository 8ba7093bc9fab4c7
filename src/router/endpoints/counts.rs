//! A column of counts.

use fleetwarp_warp::journal::{Journal, Scratch, UndoVec, rollback_fields};

use super::EndpointSet;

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
    pub(super) fn zeros(endpoints: usize) -> Counts {
        Counts { values: vec![0; endpoints].into(), tally: Scratch::default() }
    }

    #[inline]
    pub fn get(&self, endpoint: u32) -> u32 {
        self.values[endpoint as usize]
    }

    /// The least and the greatest count of some endpoints.
    #[inline]
    pub fn extremes(&self, among: &EndpointSet) -> [u32; 2] {
        if among.is_everyone() {
            return [self.tally.min, self.tally.max];
        }
        let counts = among.ranges().flat_map(|range| &self.values[range]);
        counts.fold([u32::MAX, 0], |[least, most], &count| [least.min(count), most.max(count)])
    }

    #[inline]
    pub(super) fn add(&mut self, journal: &Journal, endpoint: u32, change: i32) {
        self.set(journal, endpoint, self.get(endpoint).saturating_add_signed(change));
    }

    #[inline]
    pub(super) fn set(&mut self, journal: &Journal, endpoint: u32, value: u32) {
        if self.get(endpoint) != value {
            self.change(journal, endpoint, value);
        }
    }

    fn change(&mut self, journal: &Journal, endpoint: u32, value: u32) {
        let old = std::mem::replace(self.values.edit(journal, endpoint as usize), value);
        if !self.tally.endpoints_at.is_empty() {
            self.tally.enter(value);
            self.tally.leave(old);
        }
    }

    #[inline]
    pub(super) fn prepare(&mut self) {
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
