//! Flow control's ordering, fairness and usage-limit policies.

pub mod global_strict;
pub mod ordering;
pub mod priority_holdback;
pub mod program_aware;
pub mod reflective_ceiling;
pub mod round_robin;
pub mod static_limit;
