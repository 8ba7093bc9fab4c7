//! Runs a fleet for its requests alone, without the totals and histograms of a report.

use fleetwarp_warp::{EventKey, Executor, Ledger, OutsideError, RunError, Simulation, Stream};

use super::Run;
use crate::processes::{Record, RequestRecord};

impl Run {
    /// Runs on this thread, and shows `visit` each request that ends, in commit order.
    pub fn for_each_request(
        &self,
        visit: &mut (dyn FnMut(RequestRecord) + Send),
    ) -> Result<(), RunError> {
        let requests = self.workload.requests().map_err(OutsideError::from)?;
        let simulation = Simulation {
            processes: self.fleet.processes(),
            inputs: &mut self.fleet.inputs(requests, &|_| ()),
            read_ahead: None,
            until: self.fleet.horizon,
            new_ledger: &|| RequestsOnly,
            stream: &mut Visitor(visit),
        };
        simulation.run(&Executor::Sequential).map(drop)
    }
}

struct RequestsOnly;

impl Ledger<Record> for RequestsOnly {
    type Row = RequestRecord;

    fn commit(&mut self, _: &EventKey, record: &Record) -> Option<RequestRecord> {
        if let Record::Request(request) = record { Some(*request) } else { None }
    }
}

struct Visitor<F>(F);

impl<F: FnMut(RequestRecord) + Send> Stream<RequestRecord> for Visitor<F> {
    fn row(&mut self, request: RequestRecord) -> Result<(), OutsideError> {
        (self.0)(request);
        Ok(())
    }
}
