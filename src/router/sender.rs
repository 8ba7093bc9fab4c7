//! What a request's headers tell the router about who sent it.

use std::collections::BTreeSet;

use fleetwarp_workload::Client;

use super::spec::RouterSpec;

/// The flow of requests that name no tenant.
const DEFAULT_FLOW: &str = "default-flow";

/// One of the workload's clients.
pub struct Sender {
    pub client: Client,
    /// Higher is more urgent, and below 0 may be shed.
    pub priority: i32,
    /// The rank of its tenant's name, or `None` without one.
    pub tenant: Option<u32>,
    /// The rank that the default flow has among the tenants' names.
    pub default_flow: u32,
    /// The number by which engines know its LoRA adapter. The base model is 0.
    pub adapter: u32,
}

impl Sender {
    /// `adapter_of` is given a client's index.
    pub fn all(
        spec: &RouterSpec,
        clients: &[Client],
        adapter_of: impl Fn(u32) -> u32,
    ) -> Vec<Sender> {
        let tenants = clients.iter().map(|client| client.tenant_id.as_str());
        let flows = Vec::from_iter(tenants.chain([DEFAULT_FLOW]).collect::<BTreeSet<_>>());
        let rank = |name: &str| flows.partition_point(|flow| *flow < name) as u32;
        let sender = |(index, client): (u32, &Client)| Sender {
            client: client.clone(),
            priority: spec.priorities.of(&client.slo_class).unwrap_or(client.priority()),
            tenant: (!client.tenant_id.is_empty()).then(|| rank(&client.tenant_id)),
            default_flow: rank(DEFAULT_FLOW),
            adapter: adapter_of(index),
        };
        (0..).zip(clients).map(sender).collect()
    }
}

/// A header that simulated requests carry.
#[derive(Clone, Copy)]
pub enum Header {
    Objective,
    FairnessId,
}

impl Header {
    pub fn named(name: &str) -> Option<Header> {
        let name = name.to_ascii_lowercase();
        match name.strip_prefix("x-llm-d-").or(name.strip_prefix("x-gateway-"))? {
            "inference-objective" => Some(Header::Objective),
            "inference-fairness-id" => Some(Header::FairnessId),
            _ => None,
        }
    }

    pub fn value(self, sender: &Sender) -> Option<&str> {
        let value = match self {
            Header::Objective => &sender.client.slo_class,
            Header::FairnessId => &sender.client.tenant_id,
        };
        (!value.is_empty()).then_some(value)
    }
}
