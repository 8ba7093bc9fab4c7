//! A spec's clients.

use std::collections::HashMap;

use serde::Deserialize;

use super::arrival::{ArrivalKeys, Gaps};
use super::flags::DEFAULT_TIMEOUT;
use super::place::Place;
use super::scalar::{Real, Text, Whole};
use super::tokens::{DistributionKeys, TOKENS, TokenDistribution};
use crate::spec::InputError;
use crate::warp::SimDuration;

const SLO_CLASSES: &[&str] = &["critical", "standard", "batch", "sheddable", "background"];
const DEFAULT_PREFIX_TOKENS: u32 = 50;
/// Every user holds memory for the whole run, so their number needs a bound.
pub const MAX_USERS: u32 = 1 << 22;

/// The labels that a sender's requests carry. Any may be empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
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
}

impl Client {
    /// BLIS's rank of the SLO class. Higher is more urgent, and below 0 may be shed.
    #[allow(dead_code)]
    pub fn priority(&self) -> i32 {
        match self.slo_class.as_str() {
            "critical" => 4,
            "batch" => -1,
            "sheddable" => -2,
            "background" => -3,
            _ => 3,
        }
    }
}

/// A sender of requests.
#[derive(Clone, Debug, PartialEq)]
pub struct ClientSpec {
    pub labels: Client,
    pub pace: Pace,
    pub prefix: Option<Prefix>,
    /// The prompt's length after the prefix.
    pub input: TokenDistribution,
    pub output: TokenDistribution,
    pub timeout: Option<SimDuration>,
}

/// What decides when a client sends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// The clock alone.
    Open(Gaps),
    Closed(Users),
}

/// Users who each wait for a reply, think, and send again. They start evenly over one think time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Users {
    pub count: u32,
    pub think_time: SimDuration,
}

impl ClientSpec {
    /// `None` for a closed loop.
    pub fn gaps(&self) -> Option<Gaps> {
        match self.pace {
            Pace::Open(gaps) => Some(gaps),
            Pace::Closed(_) => None,
        }
    }
}

/// The tokens that start every prompt of a prefix group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix {
    /// Groups count from 0 in order of first mention.
    pub group: u32,
    /// At least 1.
    pub tokens: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a client: a map of its keys")]
pub struct ClientKeys {
    #[serde(default)]
    id: Text,
    #[serde(default)]
    tenant_id: Text,
    #[serde(default)]
    slo_class: Text,
    #[serde(default)]
    model: Text,
    #[serde(default)]
    adapter: Text,
    #[serde(default)]
    slo_target_us: Whole,
    streaming: Option<bool>,
    rate_fraction: Option<Real>,
    arrival: Option<ArrivalKeys>,
    #[serde(default)]
    concurrency: Whole,
    #[serde(default)]
    think_time_us: Whole,
    input_distribution: DistributionKeys,
    output_distribution: DistributionKeys,
    #[serde(default)]
    prefix_group: Text,
    #[serde(default)]
    prefix_length: Whole,
    timeout: Option<Whole>,
    // As in BLIS, this is checked and has no effect on a run.
    #[serde(rename = "network")]
    _network: Option<NetworkKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `rtt_ms` and `bandwidth_mbps`")]
struct NetworkKeys {
    #[serde(rename = "rtt_ms")]
    _rtt_ms: Option<Real>,
    #[serde(rename = "bandwidth_mbps")]
    _bandwidth_mbps: Option<Real>,
}

/// Checks the list at `place`, and shares `rate` requests a second among open-loop clients.
pub fn validate(
    clients: &[ClientKeys],
    rate: impl FnOnce() -> Result<f64, InputError>,
    place: &Place,
) -> Result<Vec<ClientSpec>, InputError> {
    if clients.is_empty() {
        return Err(place.error("is missing or empty", "list at least one client"));
    }
    let classes_named = clients.iter().any(|client| !client.slo_class.0.is_empty());
    for (index, client) in clients.iter().enumerate().filter(|_| classes_named) {
        client.check_class(&place.index(index))?;
    }
    let paces = match clients.iter().any(|client| client.concurrency.0 > 0) {
        true => closed_paces(clients, place)?,
        false => open_paces(clients, rate()?, place)?,
    };
    let mut groups = HashMap::new();
    let validated = clients.iter().zip(paces).enumerate().map(|(index, (client, pace))| {
        let place = place.index(index);
        let prefix = client.prefix(&mut groups, &place)?;
        client.validate(pace, prefix, &place)
    });
    validated.collect()
}

fn open_paces(clients: &[ClientKeys], rate: f64, list: &Place) -> Result<Vec<Pace>, InputError> {
    let places = || (0..).map(|index| list.index(index));
    let weights = clients.iter().zip(places()).map(|(client, place)| client.weight(&place));
    let weights: Vec<f64> = weights.collect::<Result<_, _>>()?;
    let total_weight: f64 = weights.iter().sum();
    let paces = clients.iter().zip(weights).zip(places()).map(|((client, weight), place)| {
        if client.think_time_us.0 > 0 {
            place.key("think_time_us").warn("has no effect without `concurrency`");
        }
        let place = place.key("arrival");
        let missing = || place.error("is missing", "give one, such as `{process: poisson}`");
        let arrival = client.arrival.as_ref().ok_or_else(missing)?;
        arrival.validate(rate * (weight / total_weight), &place).map(Pace::Open)
    });
    paces.collect()
}

fn closed_paces(clients: &[ClientKeys], list: &Place) -> Result<Vec<Pace>, InputError> {
    let mut room = MAX_USERS;
    let paces = clients.iter().enumerate().map(|(index, client)| {
        let users = client.users(room, &list.index(index))?;
        room -= users.count;
        Ok(Pace::Closed(users))
    });
    paces.collect()
}

impl ClientKeys {
    pub fn rename_version_1_class(&mut self, place: &Place) {
        let class = &mut self.slo_class.0;
        let renamed = match class.as_str() {
            "realtime" => "critical",
            "interactive" => "standard",
            _ => return,
        };
        place.key("slo_class").warn(format!("`{class}` is a version 1 name, read as `{renamed}`"));
        *class = renamed.to_owned();
    }

    fn weight(&self, place: &Place) -> Result<f64, InputError> {
        let place = place.key("rate_fraction");
        let missing = || place.error("is missing", "give it, or `concurrency` for a closed loop");
        place.within(self.rate_fraction.ok_or_else(missing)?.0, 1e-15..=1e15)
    }

    fn users(&self, most: u32, client: &Place) -> Result<Users, InputError> {
        let place = client.key("concurrency");
        if self.concurrency.0 == 0 {
            let problem = "is missing, and open and closed loops cannot share a spec yet";
            return Err(place.error(problem, "give it to every client, or to none"));
        }
        if self.rate_fraction.is_some_and(|weight| weight.0 != 0.0) {
            return Err(place.error("cannot be combined with `rate_fraction`", "keep one"));
        }
        Ok(Users {
            count: place.within(self.concurrency.0 as f64, 1.0..=most.into())? as u32,
            think_time: SimDuration::from_micros(self.think_time_us.0),
        })
    }

    fn check_class(&self, place: &Place) -> Result<(), InputError> {
        let problem = match self.slo_class.0.as_str() {
            class if SLO_CLASSES.contains(&class) => return Ok(()),
            "" => "is missing, though another client names a class".to_owned(),
            class => format!("`{class}` is not an SLO class"),
        };
        Err(place.key("slo_class").error(problem, format!("use one of {}", SLO_CLASSES.join(", "))))
    }

    fn prefix<'a>(
        &'a self,
        groups: &mut HashMap<&'a str, Prefix>,
        place: &Place,
    ) -> Result<Option<Prefix>, InputError> {
        let place = place.key("prefix_length");
        let asked = place.within(self.prefix_length.0 as f64, TOKENS)? as u32;
        let name = self.prefix_group.0.as_str();
        if name.is_empty() {
            if asked > 0 {
                place.warn("has no effect without `prefix_group`");
            }
            return Ok(None);
        }
        let tokens = if asked > 0 { asked } else { DEFAULT_PREFIX_TOKENS };
        let first = Prefix { group: groups.len() as u32, tokens };
        let prefix = *groups.entry(name).or_insert(first);
        if asked > 0 && asked != prefix.tokens {
            let fixed = prefix.tokens;
            place.warn(format!("has no effect: the first client of `{name}` set it to {fixed}"));
        }
        Ok(Some(prefix))
    }

    fn validate(
        &self,
        pace: Pace,
        prefix: Option<Prefix>,
        place: &Place,
    ) -> Result<ClientSpec, InputError> {
        let (input_place, output_place) =
            (place.key("input_distribution"), place.key("output_distribution"));
        let input = self.input_distribution.validate(&input_place)?;
        let output = self.output_distribution.validate(&output_place)?;
        if input.min == 0 && prefix.is_none() {
            input_place.warn("a prompt of 0 tokens is sent as 1 token");
        }
        if output.min == 0 {
            output_place.warn("a reply of 0 tokens is generated as 1 token");
        }
        Ok(ClientSpec {
            labels: Client {
                id: self.id.0.clone(),
                tenant_id: self.tenant_id.0.clone(),
                slo_class: self.slo_class.0.clone(),
                model: self.model.0.clone(),
                adapter: self.adapter.0.clone(),
                prefix_group: self.prefix_group.0.clone(),
                phase: String::new(),
                ttft_target: Some(SimDuration::from_micros(self.slo_target_us.0))
                    .filter(|target| *target > SimDuration::ZERO),
                streaming: self.streaming.unwrap_or(false),
            },
            pace,
            prefix,
            input,
            output,
            timeout: match self.timeout {
                None => matches!(pace, Pace::Closed(_)).then_some(DEFAULT_TIMEOUT),
                Some(Whole(micros)) => (micros > 0).then_some(SimDuration::from_micros(micros)),
            },
        })
    }
}
