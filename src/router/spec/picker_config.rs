//! The `EndpointPickerConfig` document, read as strictly as llm-d reads it.

use fleetwarp_base::{InputError, yaml};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_yaml::{Mapping, Value};

use super::flow_control::FlowControlKeys;
use super::scalars::truth;
use super::wiring_blocks::{DataLayerKeys, RefKeys, RequestHandlerKeys};
use super::{RouterSpec, Rules, older};

pub const KIND: &str = "EndpointPickerConfig";

const VERSIONS: [(&str, Rules); 3] = [
    ("llm-d.ai/v1", Rules::V1),
    ("llm-d.ai/v1alpha1", Rules::V1alpha1),
    ("inference.networking.x-k8s.io/v1alpha1", Rules::V1alpha1),
];
/// Gates that change no decision.
const INERT_GATES: [&str; 4] =
    ["haPopulateNonLeaderDatastore", "dataLayer", "prepareDataPlugins", "enableLegacyMetrics"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ConfigKeys {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    kind: String,
    feature_gates: Option<Vec<String>>,
    plugins: Option<Vec<PluginSpec>>,
    scheduling_profiles: Option<Vec<ProfileSpec>>,
    flow_control: Option<FlowControlKeys>,
    data_layer: Option<DataLayerKeys>,
    request_handler: Option<RequestHandlerKeys>,
    #[serde(rename = "metrics")]
    _metrics: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginSpec {
    #[serde(rename = "type")]
    pub kind: String,
    pub(super) name: Option<String>,
    pub parameters: Option<Mapping>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileSpec {
    pub name: String,
    #[serde(default)]
    pub plugins: Vec<PluginRef>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PluginRef {
    pub plugin_ref: String,
    pub weight: Option<f64>,
}

impl PluginSpec {
    pub fn name(&self) -> &str {
        self.name.as_deref().filter(|name| !name.is_empty()).unwrap_or(&self.kind)
    }
}

/// Go reads a key without a value as if it were not there.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Sequence(items) => items.iter_mut().for_each(drop_nulls),
        Value::Mapping(keys) => keys.retain(|_, value| {
            drop_nulls(value);
            !value.is_null()
        }),
        _ => {}
    }
}

/// Whether a feature gate, `name` or `name=false`, turns flow control on or off.
pub fn flow_control_gate(gate: &str) -> Result<Option<bool>, String> {
    let (name, value) = gate.split_once('=').unwrap_or((gate, "true"));
    let on = truth(value.trim()).ok_or_else(|| format!("`{value}` is neither true nor false"))?;
    match name.trim() {
        "flowControl" => Ok(Some(on)),
        "dynamicPD" if on => Err("the feature gate `dynamicPD` is not simulated".to_owned()),
        name if name == "dynamicPD" || INERT_GATES.contains(&name) => Ok(None),
        name => Err(format!("`{name}` is not a feature gate, as `flowControl` is")),
    }
}

impl RouterSpec {
    /// Takes what `document` sets. `gate` is what the flags say of flow control, and it wins.
    pub fn configure(&mut self, mut document: Value, gate: Option<bool>) -> Result<(), InputError> {
        drop_nulls(&mut document);
        self.later = self.rules_of(&document)? == Rules::V1;
        let moved = older::take_moved_keys(self, &mut document)?;
        let keys: ConfigKeys = yaml::decode(&self.origin, "", document)?;
        if keys.kind != KIND {
            return Err(self.error("kind", format!("is not `{KIND}`"), "correct it"));
        }
        self.plugins = keys.plugins.unwrap_or_default();
        self.scheduling_profiles = keys.scheduling_profiles.unwrap_or_default();
        self.check_names()?;
        older::translate_plugins(self)?;

        let mut flow_control = keys.flow_control.unwrap_or_default();
        self.saturation_detector = flow_control.saturation_detector.take().and_then(RefKeys::name);
        let mut handler = keys.request_handler.unwrap_or_default();
        moved.apply(self, &mut handler);
        let stated = self.gate_of(&keys.feature_gates.unwrap_or_default())?;
        if gate.unwrap_or(stated) {
            self.flow_control = Some(flow_control.read(self)?);
        } else if flow_control != FlowControlKeys::default() {
            self.warn("flowControl", "has no effect without `featureGates: [flowControl]`");
        }
        keys.data_layer.unwrap_or_default().apply(self)?;
        handler.apply(self)
    }

    /// The plugin that the reference at `place` names.
    pub(super) fn declared(&self, place: &str, name: &str) -> Result<&PluginSpec, InputError> {
        let plugin = self.plugins.iter().find(|plugin| plugin.name() == name);
        plugin.ok_or_else(|| self.undeclared(place, name))
    }

    pub(crate) fn undeclared(&self, place: &str, name: &str) -> InputError {
        let remedy = "declare it under `plugins` or correct the name";
        self.error(place, format!("no plugin is named `{name}`"), remedy)
    }

    fn rules_of(&self, document: &Value) -> Result<Rules, InputError> {
        let stated = document["apiVersion"].as_str();
        let known = VERSIONS.iter().find(|(name, _)| Some(*name) == stated);
        known.map(|&(_, rules)| rules).ok_or_else(|| {
            let problem = stated.map_or("is missing".into(), |it| format!("`{it}` is not known"));
            let names = VERSIONS.map(|(name, _)| format!("`{name}`")).join(", ");
            self.error("apiVersion", problem, format!("use one of {names}"))
        })
    }

    fn gate_of(&self, gates: &[String]) -> Result<bool, InputError> {
        gates.iter().enumerate().try_fold(false, |on, (index, gate)| {
            let place = format!("featureGates[{index}]");
            let stated = flow_control_gate(gate)
                .map_err(|problem| self.error(&place, problem, "correct or remove it"))?;
            Ok(stated.unwrap_or(on))
        })
    }

    fn check_names(&self) -> Result<(), InputError> {
        let plugins: Vec<&str> = self.plugins.iter().map(PluginSpec::name).collect();
        let profiles = self.scheduling_profiles.iter().map(|profile| profile.name.as_str());
        for (key, names) in [("plugins", plugins), ("schedulingProfiles", profiles.collect())] {
            for (index, name) in names.iter().enumerate() {
                let problem = match *name {
                    "" => "has no name".to_owned(),
                    _ if names[..index].contains(name) => format!("the name `{name}` is taken"),
                    _ => continue,
                };
                let place = format!("{key}[{index}]");
                return Err(self.error(&place, problem, "give it its own `name`"));
            }
        }
        Ok(())
    }
}
