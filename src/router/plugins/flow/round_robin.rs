//! Serves a band's flows in turn.

use crate::plugins::prelude::*;

/// Its memory holds the flow that each band served last.
struct RoundRobin;

pub fn build(setup: &mut Setup) -> Built {
    setup.no_parameters();
    Ok(vec![Role::Fairness(Arc::new(RoundRobin))])
}

fn key(priority: i32) -> u64 {
    priority.cast_unsigned().into()
}

impl FairnessPolicy for RoundRobin {
    fn pick(&self, band: &BandQueues, _: SimTime, memory: &Memory) -> FlowId {
        let next = memory.get(key(band.priority)).map_or(0, |last| last.value + 1);
        let mut heads = band.heads_from(next).chain(band.heads_from(0));
        heads.next().unwrap_or_else(|| band.best()).flow
    }

    fn released(&self, priority: i32, flow: FlowId, memory: &mut MemoryMut) {
        memory.set(key(priority), flow);
    }
}
