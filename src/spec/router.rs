//! llm-d's `EndpointPickerConfig`. A plugin's parameters are handed on unparsed.

use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::{InputError, yaml};

const BASELINE_VERSIONS: [&str; 2] =
    ["llm-d.ai/v1alpha1", "inference.networking.x-k8s.io/v1alpha1"];
const LATER_VERSION: &str = "llm-d.ai/v1";
const UNSUPPORTED_KEYS: [&str; 7] = [
    "featureGates",
    "flowControl",
    "dataLayer",
    "requestHandler",
    "saturationDetector",
    "parser",
    "metrics",
];

/// What llm-d's router runs when it is given no file.
const DEFAULT: &str = "
apiVersion: llm-d.ai/v1alpha1
kind: EndpointPickerConfig
plugins: [{type: queue-scorer}, {type: kv-cache-utilization-scorer}, {type: prefix-cache-scorer}]
schedulingProfiles:
  - name: default
    plugins:
      - {pluginRef: queue-scorer, weight: 2}
      - {pluginRef: kv-cache-utilization-scorer, weight: 2}
      - {pluginRef: prefix-cache-scorer, weight: 3}
";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RouterSpec {
    #[serde(skip)]
    pub origin: String,
    #[serde(skip)]
    pub warnings: Vec<String>,
    api_version: String,
    #[serde(default)]
    pub plugins: Vec<PluginSpec>,
    #[serde(default)]
    pub scheduling_profiles: Vec<ProfileSpec>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginSpec {
    #[serde(rename = "type")]
    pub kind: String,
    name: Option<String>,
    #[serde(default)]
    pub parameters: Option<Mapping>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileSpec {
    pub name: String,
    #[serde(default)]
    pub plugins: Vec<PluginRef>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PluginRef {
    pub plugin_ref: String,
    pub weight: Option<f64>,
}

impl PluginSpec {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.kind)
    }
}

impl RouterSpec {
    pub fn built_in() -> Result<RouterSpec, InputError> {
        RouterSpec::parse("the router's default configuration", DEFAULT)
    }

    pub fn parse(origin: &str, text: &str) -> Result<RouterSpec, InputError> {
        let mut document: Mapping = yaml::parse(&origin, text)?;
        if document.remove("kind").as_ref().and_then(Value::as_str) != Some("EndpointPickerConfig")
        {
            let remedy = "give a file that holds only the router's EndpointPickerConfig";
            return Err(InputError::new(origin, "kind", "is not `EndpointPickerConfig`", remedy));
        }
        if let Some(key) = UNSUPPORTED_KEYS.iter().find(|key| document.contains_key(key)) {
            return Err(InputError::new(origin, key, "is not simulated yet", "remove the key"));
        }
        let mut spec: RouterSpec = yaml::decode(&origin, "", document.into())?;
        spec.origin = origin.to_owned();
        if spec.api_version == LATER_VERSION {
            spec.warnings.push(format!(
                "{origin}: apiVersion: `{LATER_VERSION}` is simulated as router v0.10, which has \
                 no saturation filter and breaks ties at random"
            ));
        } else if !BASELINE_VERSIONS.contains(&spec.api_version.as_str()) {
            let problem = format!("`{}` is not known", spec.api_version);
            let remedy = format!("use `{}` or `{LATER_VERSION}`", BASELINE_VERSIONS[0]);
            return Err(InputError::new(origin, "apiVersion", problem, remedy));
        }
        Ok(spec)
    }
}
