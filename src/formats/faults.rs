//! The `--faults` file: what fails and when, and how routers and clients respond.

use fleetwarp_base::bounded::{AtLeastOne, Int};
use fleetwarp_base::scalar::Duration;
use fleetwarp_base::{InputError, yaml};
use fleetwarp_fleet::faults::{FaultSpec, FaultsSpec, Onset, Retries, Unit, Which};
use fleetwarp_warp::{SimDuration, SimTime};
use serde::Deserialize;
use serde_yaml::Value;

use super::Source;

/// The newest `version` that this build reads.
const VERSION: u64 = 2;
/// A run ends when nothing has moved for a day, and every failure must be noticed before that.
const LONGEST_DETECTION: SimDuration = SimDuration::from_micros(12 * 3_600_000_000);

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

pub fn read(file: &Source) -> Result<FaultsSpec, InputError> {
    let origin = &file.origin;
    let document: Value = yaml::parse(origin, &file.text)?;
    if let Some(later) = document["version"].as_u64().filter(|version| *version > VERSION) {
        let problem = format!("the file is in format {later}, and this fleetwarp reads {VERSION}");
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
    let usual = FaultsSpec::none(origin);
    let detection_delay = keys.detection_delay.map_or(usual.detection_delay, |it| it.0);
    if detection_delay > LONGEST_DETECTION {
        return Err(InputError::new(origin, "detection_delay", "is over 12h", "lower it"));
    }
    Ok(FaultsSpec {
        origin: origin.clone(),
        faults: faults.collect::<Result<_, _>>()?,
        detection_delay,
        eviction_delay: keys.eviction_delay.map_or(usual.eviction_delay, |it| it.0),
        retries,
        loading_delay: keys.loading_delay.map(|it| it.0),
    })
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
        let which = which(&value).ok_or_else(|| {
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

fn which(value: &Value) -> Option<Which> {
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

impl RetryKeys {
    fn read(self) -> Retries {
        let usual = Retries::default();
        let first_wait = self.backoff.map_or(usual.first_wait, |it| it.0);
        Retries {
            limit: self.limit.map_or(usual.limit, |it| it.0 as u8),
            first_wait,
            longest_wait: self.max_backoff.map_or(first_wait.max(usual.longest_wait), |it| it.0),
        }
    }
}
