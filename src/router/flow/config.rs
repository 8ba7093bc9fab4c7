//! Flow control's bands, limits and policies. They hold no state.

use std::sync::Arc;

use fleetwarp_warp::SimDuration;
use fleetwarp_workload::Turn;

use super::policy::{FairnessPolicy, FlowId, OrderingPolicy, UsageLimitPolicy};
use super::queues::Backlog;
use crate::sender::Sender;

pub struct FlowConfig {
    pub limit: Backlog,
    /// Highest priority first. Every sender's priority has one.
    pub bands: Vec<Band>,
    pub usage_limit: Arc<dyn UsageLimitPolicy>,
    /// With eviction on, how long the detector takes to show that a request has ended.
    pub eviction_grace: Option<SimDuration>,
    /// The scrape period, if saturation moves with the samples' ages.
    pub staleness_period: Option<SimDuration>,
    /// A session that names no tenant is a flow of its own.
    pub sessions_are_flows: bool,
}

pub struct Band {
    pub priority: i32,
    /// Otherwise it exists only while it is in use.
    pub is_permanent: bool,
    pub limit: Backlog,
    pub flow_limit: Backlog,
    pub ttl: Option<SimDuration>,
    pub ordering: Arc<dyn OrderingPolicy>,
    pub fairness: Arc<dyn FairnessPolicy>,
    /// The fairness policy's position among the configuration's plugins.
    pub fairness_plugin: usize,
}

impl FlowConfig {
    pub(super) fn band_of(&self, sender: &Sender) -> usize {
        self.bands.partition_point(|band| band.priority > sender.priority)
    }

    pub(super) fn flow_of(&self, sender: &Sender, turn: Option<Turn>) -> FlowId {
        match (sender.tenant, turn.filter(|_| self.sessions_are_flows)) {
            (Some(tenant), _) => tenant.into(),
            (None, Some(turn)) => (1 << u32::BITS) + turn.session(),
            (None, None) => sender.default_flow.into(),
        }
    }
}
