//! What the planning commands make of fleets that scale or fail.

use fleetwarp_base::InputError;
use fleetwarp_fleet::faults::{FaultSpec, Onset, Unit, Which};
use fleetwarp_fleet::run::Run;
use fleetwarp_fleet::scenario::Scenario;
use fleetwarp_warp::SimTime;

use super::window::Window;

/// `racks` fail `at` that time and stay down. Steady traffic moves the time into its window.
pub fn rack_outage(racks: Vec<u32>, at: SimTime) -> FaultSpec {
    FaultSpec {
        place: "‹rack_down›".to_owned(),
        onset: Onset::At(at),
        duration: None,
        unit: Unit::Rack,
        which: Which::Numbered(racks),
        slowdown: None,
    }
}

/// Refuses a fleet whose size is not the user's to choose, or whose faults suit only one size.
pub fn check_resizable(scenario: &Scenario) -> Result<(), InputError> {
    let is_numbered = |it: &&FaultSpec| {
        it.unit != Unit::RouterShard && matches!(&it.which, Which::Numbered(all) if *all != [0])
    };
    if let Some(spec) = &scenario.faults
        && let Some(fault) = spec.faults.iter().find(is_numbered)
    {
        let problem = format!("names a {} that a smaller fleet may not have", fault.unit.key());
        return Err(InputError::new(&spec.origin, &fault.place, problem, "write `any` or 0"));
    }
    // Any other error is the first probe's to report.
    let is_steady = Window::least_for(scenario).steady_run(scenario, &[]).is_some();
    if !is_steady && Run::new(scenario).is_ok_and(|run| run.is_elastic()) {
        let problem = "an autoscaler or `node_pools` decides the size of this fleet";
        let remedy = "leave them out to size a fixed fleet, or tune them with `search`";
        return Err(InputError::new(&scenario.source, "", problem, remedy));
    }
    Ok(())
}

/// A warning for each fault that is due after `last_arrival`.
pub(super) fn late_faults(
    scenario: &Scenario,
    last_arrival: SimTime,
) -> impl Iterator<Item = String> {
    let faults =
        scenario.faults.iter().flat_map(|spec| spec.faults.iter().map(|it| (&spec.origin, it)));
    let late = faults.filter(move |(_, it)| matches!(it.onset, Onset::At(at) if at > last_arrival));
    let warning = "comes after the last request, so the targets are judged without it";
    late.map(move |(origin, fault)| format!("{origin}: {}: {warning}", fault.place))
}
