//! A client, once checked: what it sends, and when.

use std::ops::Range;
use std::sync::Arc;

use fleetwarp_warp::{SimDuration, SimTime};

use crate::spec::{Gaps, Lengths, RateCurve};

/// Every user holds memory for the whole run, so their number needs a bound.
pub const MAX_USERS: u32 = 1 << 22;

/// The labels that a sender's requests carry. Any may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Client {
    pub id: String,
    pub tenant_id: String,
    pub slo_class: String,
    pub model: String,
    /// A LoRA adapter. Empty is the base model.
    pub adapter: String,
    /// The name of the prefix that is its prompts' first segment.
    pub prefix_group: String,
    /// The phase that it sends in.
    pub phase: String,
    /// The TTFT that it asks of a gateway that dispatches by deadline.
    pub ttft_target: Option<SimDuration>,
    pub streaming: bool,
    /// Replaces the priority that its class has.
    pub rank: Option<i16>,
}

impl Client {
    /// The name under which results list its SLO class.
    pub fn class(&self) -> &str {
        if self.slo_class.is_empty() { "default" } else { &self.slo_class }
    }

    /// BLIS's rank of the SLO class. Higher is more urgent, and below 0 may be shed.
    pub fn priority(&self) -> i32 {
        if let Some(rank) = self.rank {
            return rank.into();
        }
        match self.slo_class.as_str() {
            "critical" => 4,
            "batch" => -1,
            "sheddable" => -2,
            "background" => -3,
            _ => 3,
        }
    }
}

/// A sender of requests: one of a spec's `clients`, or one member of a cohort.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientSpec {
    pub labels: Client,
    pub timing: Timing,
    pub prefix: Option<Prefix>,
    /// Stands for the name of the one prompt that follows the prefix, if it is always the same.
    pub repeated_prompt: Option<u64>,
    pub lengths: Arc<Lengths>,
    /// With these, each arrival starts a session.
    pub rounds: Option<Rounds>,
    pub timeout: Option<SimDuration>,
}

/// What decides when a client sends.
#[derive(Clone, Debug, PartialEq)]
pub enum Timing {
    Flow(Flow),
    /// Lists of windows, each ascending and without overlaps. The lists run side by side.
    Quotas(Vec<Arc<[Quota]>>),
    /// A single arrival, one gap after a time.
    Once(SimTime, Gaps),
    Closed(Users),
}

/// A renewal process that runs from time 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Flow {
    pub gaps: Gaps,
    /// Arrivals outside these are discarded. They ascend, and do not touch.
    pub windows: Option<Arc<[Range<SimTime>]>>,
    pub curve: Option<Arc<RateCurve>>,
}

/// A window with a set number of arrivals. Their gaps are scaled to fill it.
#[derive(Clone, Debug, PartialEq)]
pub struct Quota {
    pub span: Range<SimTime>,
    pub count: Count,
    pub gaps: Gaps,
    pub lengths: Arc<Lengths>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    PerSecond(f64),
    Exactly(u64),
}

/// Users who each wait for a reply, think, and send again. They start evenly over one think time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Users {
    pub count: u32,
    pub think_time: SimDuration,
}

/// The rounds of a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rounds {
    /// At least 1.
    pub count: u32,
    pub think_time: SimDuration,
    /// Whether a prompt repeats the earlier prompts and replies.
    pub accumulates: bool,
    /// Whether a round waits for the reply to the one before.
    pub closed_loop: bool,
}

/// The tokens that start every prompt of a prefix group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    /// Groups count from 0 in order of first mention.
    pub group: u32,
    /// At least 1.
    pub tokens: u32,
}

impl ClientSpec {
    /// The gaps of its renewal process, if it is one.
    pub fn gaps(&self) -> Option<Gaps> {
        if let Timing::Flow(flow) = &self.timing { Some(flow.gaps) } else { None }
    }

    pub fn users(&self) -> Option<Users> {
        if let Timing::Closed(users) = self.timing { Some(users) } else { None }
    }
}

impl Timing {
    pub fn steady(gaps: Gaps) -> Timing {
        Timing::Flow(Flow { gaps, windows: None, curve: None })
    }

    pub(super) fn scale(&mut self, factor: f64) {
        match self {
            Timing::Flow(Flow { gaps, .. }) | Timing::Once(_, gaps) => gaps.shorten(factor),
            Timing::Quotas(lanes) => {
                for quota in lanes.iter_mut().flat_map(Arc::make_mut) {
                    match &mut quota.count {
                        Count::PerSecond(rate) => *rate *= factor,
                        Count::Exactly(count) => *count = (*count as f64 * factor).round() as u64,
                    }
                }
            }
            Timing::Closed(users) => users.count = scaled_users(users.count, factor),
        }
    }

    /// Whether it stops without a cap or a horizon.
    pub fn ends(&self) -> bool {
        match self {
            Timing::Flow(flow) => {
                flow.windows.is_some() || flow.curve.as_ref().is_some_and(|curve| curve.ends())
            }
            Timing::Quotas(_) | Timing::Once(..) => true,
            Timing::Closed(_) => false,
        }
    }
}

/// At least one is left.
pub(super) fn scaled_users(count: u32, factor: f64) -> u32 {
    ((f64::from(count) * factor).round() as u32).max(1)
}

impl Quota {
    /// The window in a run that ends at `horizon`, and the mean number of its arrivals.
    pub fn until(&self, horizon: SimTime) -> (Range<SimTime>, f64) {
        match self.count {
            Count::Exactly(count) => (self.span.clone(), count as f64),
            Count::PerSecond(rate) => {
                let span = self.span.start..self.span.end.min(horizon);
                let arrivals = rate * (span.end - span.start).micros() as f64 / 1e6;
                (span, arrivals)
            }
        }
    }
}
