//! A run that serves another scenario's traffic, so that two fleets can be compared.

use super::{Run, RunOptions, Traffic, steady_loop};
use crate::spec::{Catalog, InputError, Registry, Scenario};

impl Run {
    /// As [`Run::assemble`], but the `workload` of `other` stands for the scenario's own.
    pub fn with_traffic_of(
        other: &Scenario,
        options: &RunOptions,
        traffic: &Traffic,
    ) -> Result<Run, InputError> {
        // Recorded traffic owes nothing to a scenario's `workload`.
        let Traffic::Synthetic(_) = traffic else { return Run::assemble(options, traffic) };
        let assemble = |options: &_, traffic: &_| Run::beside(other, options, traffic);
        steady_loop::assemble(options, traffic, assemble)
    }

    fn beside(
        other: &Scenario,
        options: &RunOptions,
        traffic: &Traffic,
    ) -> Result<Run, InputError> {
        let mut scenario = options.load_scenario()?;
        scenario.workload.clone_from(&other.workload);
        let catalog = Catalog::open(options.catalog.as_deref())?;
        let registry = Registry::open(options.registry.as_deref())?;
        let mut options = options.clone();
        traffic.complete(&mut options, &mut scenario, &catalog, &registry)?;
        let traffic = traffic.resolve(&options, other, &catalog, u32::MAX)?;
        let options = RunOptions { seed: Some(traffic.seed), horizon: traffic.horizon, ..options };
        let run = Run::serving(traffic.workload, &options, &scenario, &catalog, &registry)?;
        Ok(Run { has_default_length: traffic.has_default_length, ..run })
    }
}
