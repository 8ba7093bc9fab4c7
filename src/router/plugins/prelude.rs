//! What a plugin's file imports.

pub use std::sync::Arc;

pub use serde::Deserialize;
pub use serde::de::IgnoredAny;

pub use super::{Built, Role};
pub use crate::Route;
pub use crate::decision::Decision;
pub use crate::endpoints::{EndpointSet, Endpoints, Stage};
pub use crate::flow::{
    BandQueues, Entrant, FairnessPolicy, FlowId, Head, OrderingPolicy, Service, Standing, Usage,
    UsageLimitPolicy,
};
pub use crate::memory::{Memory, MemoryMut};
pub use crate::policy::*;
pub use crate::prefix::PrefixId;
pub use crate::ranking::Ranked;
pub use crate::scores::Scores;
pub use crate::spec::GoDuration;
pub use crate::tokens::LedgerId;
pub use crate::wiring::Setup;
pub use fleetwarp_base::InputError;
pub use fleetwarp_warp::{SimDuration, SimTime};
