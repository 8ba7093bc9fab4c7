//! What the planning commands make of fleets that scale or fail.

use super::Setup;
use crate::base::InputError;
use crate::fleet::faults::{FaultSpec, FaultsSpec, Onset, Unit, Which};
use crate::fleet::run::Run;
use crate::formats::Source;
use crate::warp::SimTime;

impl Setup {
    /// The same fleet, but `racks` fail `at` that time and stay down. Steady traffic moves the time
    /// into its window.
    pub fn with_racks_down(mut self, racks: Vec<u32>, at: SimTime) -> Setup {
        self.options.changes.added_faults = vec![FaultSpec {
            place: "--rack-down".to_owned(),
            onset: Onset::At(at),
            duration: None,
            unit: Unit::Rack,
            which: Which::Numbered(racks),
            slowdown: None,
        }];
        self
    }

    /// Whether a run of any length will do. An autoscaler and the user's faults have times of their
    /// own, as a trace does.
    pub(super) fn is_steady(&self, run: &Run) -> bool {
        let has_faults =
            run.has_faults() && self.own_faults().is_ok_and(|spec| !spec.faults.is_empty());
        run.is_steady() && !run.is_elastic() && !has_faults
    }

    pub(super) fn loses_racks(&self) -> bool {
        !self.options.changes.added_faults.is_empty()
    }

    pub(super) fn move_rack_failure(&mut self, to: SimTime) {
        self.options.changes.added_faults.iter_mut().for_each(|it| it.onset = Onset::At(to));
    }

    /// Refuses a fleet whose size is not the user's to choose, or whose faults suit only one size.
    pub fn check_resizable(&self) -> Result<(), InputError> {
        let spec = self.own_faults()?;
        let is_numbered = |it: &&FaultSpec| {
            it.unit != Unit::RouterShard && matches!(&it.which, Which::Numbered(all) if *all != [0])
        };
        if let Some(fault) = spec.faults.iter().find(is_numbered) {
            let problem = format!("names a {} that a smaller fleet may not have", fault.unit.key());
            return Err(InputError::new(&spec.origin, &fault.place, problem, "write `any` or 0"));
        }
        // Any other error is the first probe's to report.
        let is_steady = self.steady_within(&self.least_window(), &[]).is_some();
        if !is_steady && Run::assemble(&self.options, &self.traffic).is_ok_and(|it| it.is_elastic())
        {
            let problem = "an autoscaler or `node_pools` decides the size of this fleet";
            let remedy = "leave them out to size a fixed fleet, or tune them with `search`";
            return Err(InputError::new(&self.options.scenario, "", problem, remedy));
        }
        Ok(())
    }

    /// A warning for each fault that is due after `last_arrival`.
    pub(super) fn late_faults(&self, last_arrival: SimTime) -> Result<Vec<String>, InputError> {
        let FaultsSpec { origin, faults, .. } = self.own_faults()?;
        let late =
            faults.iter().filter(|it| matches!(it.onset, Onset::At(at) if at > last_arrival));
        let warning = "comes after the last request, so the targets are judged without it";
        Ok(late.map(|fault| format!("{origin}: {}: {warning}", fault.place)).collect())
    }

    /// Those of `--faults`, or else of the scenario.
    fn own_faults(&self) -> Result<FaultsSpec, InputError> {
        let file = match &self.options.changes.faults {
            Some(path) => Some(Source::read(path)?),
            None => self.scenario()?.change_files.faults,
        };
        file.as_ref().map_or_else(|| Ok(FaultsSpec::none("")), crate::formats::faults::read)
    }
}
