//! The `--faults` file: what fails and when, and how routers and clients respond.

use serde::Deserialize;
use serde_yaml::Value;

use super::Source;
use super::workload::scalar::Duration;
use crate::base::bounded::{AtLeastOne, Int};
use crate::base::{InputError, yaml};
use crate::warp::{SimDuration, SimTime, digest};

/// The newest `version` that this build reads.
const VERSION: u64 = 2;
const SECOND: u64 = 1_000_000;
/// Kubernetes marks a silent node unreachable after 50 s, and its pods tolerate that for 300 s.
const EVICTION_DELAY_S: u64 = 350;
/// A run ends when nothing has moved for a day, and every failure must be noticed before that.
const LONGEST_DETECTION: SimDuration = SimDuration::from_micros(12 * 3_600 * SECOND);

#[derive(Clone, Debug)]
pub struct FaultsSpec {
    pub origin: String,
    pub faults: Vec<FaultSpec>,
    /// From a failure until routers know of it.
    pub detection_delay: SimDuration,
    /// From the failure of a node until its replicas are placed on others.
    pub eviction_delay: SimDuration,
    pub retries: Retries,
    /// From the end of a fault until its instances serve.
    pub loading_delay: Option<SimDuration>,
}

#[derive(Clone, Debug)]
pub struct FaultSpec {
    /// Its key path, for messages.
    pub place: String,
    pub onset: Onset,
    /// `None` is for good.
    pub duration: Option<SimDuration>,
    pub unit: Unit,
    pub which: Which,
    /// Steps take this many times as long, and nothing stops.
    pub slowdown: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onset {
    At(SimTime),
    /// Each unit runs for an exponentially distributed time with this mean before each failure.
    Mtbf(SimDuration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Instance,
    Node,
    Rack,
    RouterShard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Which {
    /// In ascending order, and at least one.
    Numbered(Vec<u32>),
    Any,
    All,
}

/// How clients send a lost request again.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    pub limit: u8,
    first_wait: SimDuration,
    longest_wait: SimDuration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with the key `faults`")]
struct Keys {
    #[serde(rename = "version")]
    _version: Option<Int<1, { VERSION as u32 }>>,
    faults: Vec<FaultKeys>,
    detection_delay: Option<Duration>,
    eviction_delay: Option<Duration>,
    retries: Option<RetryKeys>,
    loading_delay: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a fault, such as {at: 30s, node: 0}")]
struct FaultKeys {
    at: Option<Duration>,
    mtbf: Option<Duration>,
    duration: Option<Duration>,
    instance: Option<Value>,
    node: Option<Value>,
    rack: Option<Value>,
    router_shard: Option<Value>,
    slowdown: Option<AtLeastOne>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map, such as {limit: 3}")]
struct RetryKeys {
    limit: Option<Int<0, 100>>,
    backoff: Option<Duration>,
    max_backoff: Option<Duration>,
}

impl FaultsSpec {
    /// No faults, and the default responses.
    pub fn none(origin: &str) -> FaultsSpec {
        let file = Source { origin: origin.to_owned(), text: "faults: []".to_owned() };
        FaultsSpec::read(&file).expect("the defaults are valid")
    }

    pub fn read(file: &Source) -> Result<FaultsSpec, InputError> {
        let origin = &file.origin;
        let document: Value = yaml::parse(origin, &file.text)?;
        if let Some(later) = document["version"].as_u64().filter(|version| *version > VERSION) {
            let problem =
                format!("the file is in format {later}, and this fleetwarp reads {VERSION}");
            return Err(InputError::new(origin, "version", problem, "upgrade fleetwarp"));
        }
        let keys: Keys = yaml::decode(origin, "", document)?;
        let faults = keys.faults.into_iter().enumerate();
        let faults = faults.map(|(index, fault)| fault.read(origin, format!("faults[{index}]")));
        let retries = keys.retries.unwrap_or_default().read();
        if retries.longest_wait < retries.first_wait {
            let place = "retries.max_backoff";
            return Err(InputError::new(origin, place, "is below `backoff`", "raise it"));
        }
        let detection_delay = or_seconds(keys.detection_delay, 5);
        if detection_delay > LONGEST_DETECTION {
            return Err(InputError::new(origin, "detection_delay", "is over 12h", "lower it"));
        }
        Ok(FaultsSpec {
            origin: origin.clone(),
            faults: faults.collect::<Result<_, _>>()?,
            detection_delay,
            eviction_delay: or_seconds(keys.eviction_delay, EVICTION_DELAY_S),
            retries,
            loading_delay: keys.loading_delay.map(|it| it.0),
        })
    }
}

fn or_seconds(stated: Option<Duration>, seconds: u64) -> SimDuration {
    stated.map_or(SimDuration::from_micros(seconds * SECOND), |it| it.0)
}

impl FaultKeys {
    fn read(self, origin: &str, place: String) -> Result<FaultSpec, InputError> {
        let error = |key: &str, problem: &str, remedy: &str| {
            InputError::new(origin, format!("{place}{key}"), problem, remedy)
        };
        let onset = match (self.at, self.mtbf) {
            (Some(at), None) => Onset::At(SimTime::ZERO + at.0),
            (None, Some(mean)) => Onset::Mtbf(mean.0),
            _ => return Err(error("", "needs exactly one time", "give `at` or `mtbf`")),
        };
        let units = [Unit::Instance, Unit::Node, Unit::Rack, Unit::RouterShard];
        let values = [self.instance, self.node, self.rack, self.router_shard];
        let mut named = units.into_iter().zip(values).filter_map(|(unit, it)| Some((unit, it?)));
        let (Some((unit, value)), None) = (named.next(), named.next()) else {
            let remedy = "give `instance`, `node`, `rack` or `router_shard`";
            return Err(error("", "needs exactly one target", remedy));
        };
        let which = Which::of(&value).ok_or_else(|| {
            let remedy = "give a number from 0, a list of them, `any` or `all`";
            error(&format!(".{}", unit.key()), "names no target", remedy)
        })?;
        let duration = self.duration.map(|it| it.0);
        if duration == Some(SimDuration::ZERO) {
            return Err(error(".duration", "is zero", "raise it, or remove it to fail for good"));
        }
        if unit == Unit::RouterShard && self.slowdown.is_some() {
            return Err(error(".slowdown", "a router cannot run slow", "remove it"));
        }
        Ok(FaultSpec {
            onset,
            duration,
            unit,
            which,
            slowdown: self.slowdown.map(|it| it.0),
            place,
        })
    }
}

impl Unit {
    pub fn key(self) -> &'static str {
        match self {
            Unit::Instance => "instance",
            Unit::Node => "node",
            Unit::Rack => "rack",
            Unit::RouterShard => "router_shard",
        }
    }
}

impl Which {
    fn of(value: &Value) -> Option<Which> {
        let listed = match value {
            Value::String(word) if word == "any" => return Some(Which::Any),
            Value::String(word) if word == "all" => return Some(Which::All),
            Value::Sequence(list) => list.as_slice(),
            single => std::slice::from_ref(single),
        };
        let numbers = listed.iter().map(|it| u32::try_from(it.as_u64()?).ok());
        let mut numbers: Vec<u32> = numbers.collect::<Option<_>>()?;
        numbers.sort_unstable();
        numbers.dedup();
        (!numbers.is_empty()).then_some(Which::Numbered(numbers))
    }
}

impl RetryKeys {
    fn read(self) -> Retries {
        let first_wait = or_seconds(self.backoff, 1);
        let usual_longest = first_wait.max(SimDuration::from_micros(30 * SECOND));
        Retries {
            limit: self.limit.map_or(3, |it| it.0 as u8),
            first_wait,
            longest_wait: self.max_backoff.map_or(usual_longest, |it| it.0),
        }
    }
}

impl Default for Retries {
    fn default() -> Retries {
        RetryKeys::default().read()
    }
}

impl Retries {
    /// The wait before retry number `retry`, from 1. Its ceiling doubles each time, up to the
    /// longest. Each request waits from half of that to all of it, so retries do not come at once.
    pub fn backoff(&self, seed: u64, request: u64, retry: u8) -> SimDuration {
        let doubling = 2u64.saturating_pow(retry.saturating_sub(1).into());
        let ceiling =
            self.first_wait.micros().saturating_mul(doubling).min(self.longest_wait.micros());
        let jitter =
            (u128::from(digest::of((seed, request, retry))) * u128::from(ceiling / 2)) >> 64;
        SimDuration::from_micros(ceiling - jitter as u64)
    }
}
