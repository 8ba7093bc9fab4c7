//! llm-d's router as it is deployed: its `EndpointPickerConfig`, its flags and the manifests that
//! it watches. A plugin's parameters are handed on unparsed.

mod bundle;
mod flags;
mod flow_control;
mod helm;
mod hub;
mod inference_pool;
mod inputs;
mod objectives;
mod older;
mod picker_config;
mod rewrites;
mod scalars;
mod selector;
#[cfg(test)]
mod tests;
mod wiring_blocks;

use std::fmt::Display;
use std::str::FromStr;

use serde::Deserialize;

pub use flags::{ConfigFlag, EppFlags};
pub use flow_control::{BandSpec, FlowControlSpec};
pub use inference_pool::PodSelection;
pub use inputs::{Fallback, RouterInputs, built_in_config};
pub use picker_config::{PluginSpec, ProfileSpec};
pub use rewrites::ModelRewrites;
pub use scalars::GoDuration;
pub use selector::{HOSTNAME_LABEL, Labels, ROLE_LABEL, Selector, check_label};

use crate::base::InputError;
use crate::warp::SimDuration;
use objectives::Priorities;

/// All that decides how a router behaves.
#[derive(Clone, Debug, Default)]
pub struct RouterSpec {
    /// Where the `EndpointPickerConfig` stands, for messages.
    pub origin: String,
    /// Whether it was taken because no router was named.
    pub is_default: bool,
    pub warnings: Vec<String>,
    /// Follows the routers that read `llm-d.ai/v1`, and not v0.10, where they differ.
    pub later: bool,
    /// Their names are unique.
    pub plugins: Vec<PluginSpec>,
    /// Their names are unique.
    pub scheduling_profiles: Vec<ProfileSpec>,
    pub saturation_detector: Option<String>,
    /// Present if its feature gate is on.
    pub flow_control: Option<FlowControlSpec>,
    /// The only parser is the one that passes requests through unread.
    pub prompt_unseen: bool,
    /// `--allow-experimental-plugins`, or `None` if the router's flags are not all known.
    pub allow_experimental: Option<bool>,
    pub scrape_period: SimDuration,
    /// The replicas that take traffic: 1 under leader election.
    pub active_replicas: u32,
    pub pods: Option<PodSelection>,
    /// Each `Node` manifest's labels, in order.
    pub nodes: Vec<Labels>,
    pub rewrites: ModelRewrites,
    pub priorities: Priorities,
}

/// Which router's rules apply where they differ, named for the `apiVersion` that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rules {
    V1alpha1,
    V1,
}

impl FromStr for Rules {
    type Err = String;

    fn from_str(name: &str) -> Result<Rules, String> {
        serde_yaml::from_value(name.into()).map_err(|error| error.to_string())
    }
}

impl RouterSpec {
    /// Reads one file, of any form that [`RouterInputs`] takes, with no flags beside it.
    #[cfg(test)]
    pub fn parse(origin: &str, text: &str) -> Result<RouterSpec, InputError> {
        let configs = vec![super::Source { origin: origin.to_owned(), text: text.to_owned() }];
        RouterInputs { configs, ..RouterInputs::default() }.read()
    }

    /// The name of a built-in configuration, or else where it stands.
    pub fn name(&self) -> &str {
        let name =
            self.origin.strip_prefix("built-in routers/").and_then(|it| it.strip_suffix(".yaml"));
        name.unwrap_or(&self.origin)
    }

    /// The priority of a class's requests for `model`, or `None` if no objectives were stated.
    pub fn priority(&self, slo_class: &str, model: &str) -> Option<i32> {
        self.priorities.of(slo_class, model)
    }

    /// Whether some plugin may read the labels that say where a pod runs.
    pub fn reads_places(&self) -> bool {
        self.plugins.iter().any(|it| it.kind.contains("topology") || it.kind.contains("label"))
    }

    fn error(&self, place: &str, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(&self.origin, place, problem, remedy)
    }

    fn warn(&mut self, place: &str, warning: impl Display) {
        self.warnings.push(format!("{}: {place}: {warning}", self.origin));
    }
}
