//! Which coefficients go into each row's prediction.

use super::{Experiment, Experiments};
use crate::formats::Registry;
use crate::pricing::PricedPool;

impl Experiments {
    /// Their names, for each row in order. A row that cannot be priced has none.
    pub fn coefficients(&self, registry: &Registry) -> Vec<Vec<String>> {
        let names = |run: &Experiment| {
            let pools = run.under(registry).into_iter().flat_map(|it| it.service.pools);
            let pools = pools.filter_map(|pool| PricedPool::build(&pool.deployment).ok());
            pools.flat_map(|pool| pool.coefficients).map(|(name, ..)| name).collect()
        };
        let of_row =
            |row: &Result<(usize, _), _>| row.as_ref().map(|(run, _)| names(&self.runs[*run])).ok();
        self.rows.iter().map(|row| of_row(row).unwrap_or_default()).collect()
    }
}
