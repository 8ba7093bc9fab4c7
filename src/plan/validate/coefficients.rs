//! Which coefficients go into each row's prediction.

use super::{Experiment, Experiments};
use crate::formats::{Catalog, Registry};
use crate::pricing::PricedPool;

impl Experiments {
    /// Their names, for each row in order. A row that cannot be priced has none.
    pub fn coefficients(&self, catalog: &Catalog, registry: &Registry) -> Vec<Vec<String>> {
        let names = |Experiment { scenario, .. }: &Experiment| {
            let price = |pool| PricedPool::build(scenario, pool, catalog, registry).ok();
            let pools = (0..scenario.pools.len()).filter_map(price);
            pools.flat_map(|pool| pool.coefficients).map(|(name, ..)| name).collect()
        };
        let of_row =
            |row: &Result<(usize, _), _>| row.as_ref().map(|(run, _)| names(&self.runs[*run])).ok();
        self.rows.iter().map(|row| of_row(row).unwrap_or_default()).collect()
    }
}
