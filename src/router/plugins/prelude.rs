//! What a plugin's file imports.

pub use std::sync::Arc;

pub use serde::Deserialize;
pub use serde::de::IgnoredAny;

pub use super::{Built, Role};
pub use crate::base::InputError;
pub use crate::router::Route;
pub use crate::router::decision::Decision;
pub use crate::router::endpoints::{EndpointSet, Endpoints, Stage};
pub use crate::router::flow::{
    BandQueues, Entrant, FairnessPolicy, FlowId, Head, OrderingPolicy, Service, Standing, Usage,
    UsageLimitPolicy,
};
pub use crate::router::memory::{Memory, MemoryMut};
pub use crate::router::policy::*;
pub use crate::router::prefix::PrefixId;
pub use crate::router::ranking::Ranked;
pub use crate::router::scores::Scores;
pub use crate::router::spec::GoDuration;
pub use crate::router::tokens::LedgerId;
pub use crate::router::wiring::Setup;
pub use crate::warp::{SimDuration, SimTime};
