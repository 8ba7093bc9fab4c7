//! The `router` block: how many routers there are, and where their configuration is.

use std::str::FromStr;

use serde::Deserialize;

use super::pool::MAX_INSTANCES;
use super::reader::Reader;
use crate::spec::bounded::Int;
use crate::spec::{InputError, Source};
use crate::warp::SimDuration;

const FLAGS: &str = "router.epp_flags";

/// llm-d's default scrape period, to which it also raises any shorter one.
const MIN_SCRAPE_PERIOD: SimDuration = SimDuration::from_micros(50_000);
const MAX_SCRAPE_PERIOD: SimDuration = SimDuration::from_micros(86_400_000_000);

/// The routers of a deployment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouterSetup {
    pub shards: Option<u32>,
    pub layout: Option<RouterLayout>,
    /// An EndpointPickerConfig.
    pub config: Option<Source>,
    /// How often a router samples each instance's load.
    pub scrape_period: SimDuration,
}

/// How router shards divide the fleet and the traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RouterLayout {
    /// A shard owns a slice of the fleet, and traffic is split evenly.
    Cells,
    /// Every shard sees every instance.
    Replicas,
    /// Cells, chosen by load.
    Hub,
}

impl FromStr for RouterLayout {
    type Err = String;

    fn from_str(name: &str) -> Result<RouterLayout, String> {
        serde_yaml::from_value(name.into()).map_err(|error| error.to_string())
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RouterKeys {
    shards: Option<Int<1, MAX_INSTANCES>>,
    layout: Option<RouterLayout>,
    endpoint_picker_config: Option<String>,
    epp_flags: Option<Vec<String>>,
}

impl RouterKeys {
    pub fn read(self, reader: &mut Reader) -> Result<RouterSetup, InputError> {
        let place = "router.endpoint_picker_config";
        let config = self.endpoint_picker_config.map(|path| reader.file(place, &path));
        let mut setup = RouterSetup {
            shards: self.shards.map(|shards| shards.0),
            layout: self.layout,
            config: config.transpose()?,
            scrape_period: MIN_SCRAPE_PERIOD,
        };
        for (name, value) in split_flags(reader, self.epp_flags.as_deref().unwrap_or_default())? {
            setup.apply_flag(reader, name, value)?;
        }
        Ok(setup)
    }
}

impl RouterSetup {
    fn apply_flag(
        &mut self,
        reader: &mut Reader,
        name: &str,
        value: &str,
    ) -> Result<(), InputError> {
        // Older routers spell `--config-file` as `-configFile`.
        match name.replace('-', "").to_lowercase().as_str() {
            "refreshmetricsinterval" => self.scrape_period = scrape_period(reader, name, value)?,
            "configfile" | "configtext" if self.config.is_some() => {
                let problem = format!("`{name}` gives the router a second configuration");
                return Err(reader.error(FLAGS, problem, "keep one"));
            }
            "configfile" => self.config = Some(reader.file(FLAGS, value)?),
            "configtext" => {
                let origin = format!("{}: {FLAGS}: {name}", reader.origin);
                self.config = Some(Source { origin, text: value.to_owned() });
            }
            _ => reader.warn(FLAGS, format!("`{name}` is not modelled")),
        }
        Ok(())
    }
}

/// Pairs flags with their values, in both the `--name=value` and the `--name value` form. Of a
/// repeated flag only the last is kept, as in the router.
fn split_flags<'a>(
    reader: &Reader,
    words: &'a [String],
) -> Result<Vec<(&'a str, &'a str)>, InputError> {
    let mut flags: Vec<(&str, &str)> = Vec::new();
    let mut words = words.iter().map(String::as_str).peekable();
    while let Some(word) = words.next() {
        if !word.starts_with('-') {
            let problem = format!("`{word}` is not a flag");
            return Err(reader.error(FLAGS, problem, "write it as `--name=value`"));
        }
        let (name, value) = word.split_once('=').unwrap_or_else(|| {
            (word, words.next_if(|next| !next.starts_with('-')).unwrap_or_default())
        });
        flags.retain(|(earlier, _)| *earlier != name);
        flags.push((name, value));
    }
    Ok(flags)
}

fn scrape_period(reader: &mut Reader, name: &str, value: &str) -> Result<SimDuration, InputError> {
    let micros = humantime::parse_duration(value).ok().and_then(|d| d.as_micros().try_into().ok());
    let period = micros.map(SimDuration::from_micros).filter(|period| *period <= MAX_SCRAPE_PERIOD);
    let period = period.ok_or_else(|| {
        let problem = format!("`{name}` is `{value}`, which is not a duration of up to a day");
        reader.error(FLAGS, problem, "write it like `100ms`")
    })?;
    if period < MIN_SCRAPE_PERIOD {
        reader.warn(FLAGS, format!("`{name}` is raised to 50ms, as llm-d raises it"));
    }
    Ok(period.max(MIN_SCRAPE_PERIOD))
}
