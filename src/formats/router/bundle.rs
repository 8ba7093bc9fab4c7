//! Sorts the documents of a router's files by what they are.

use std::fmt::Display;

use fleetwarp_base::InputError;
use fleetwarp_base::yaml::{self, text_of};
use fleetwarp_router::spec::{HOSTNAME_LABEL, IS_DROPPED, KIND, Labels};
use serde::de::DeserializeOwned;
use serde_yaml::Value;

use super::{EppFlags, flags, helm};
use crate::Source;

const WATCHED: [&str; 4] = ["InferencePool", "InferenceObjective", "InferenceModelRewrite", "Node"];

#[derive(Default)]
pub struct Bundle {
    pub configs: Vec<FoundConfig>,
    pub routers: Vec<DeployedRouter>,
    /// The objects of the kinds in [`WATCHED`].
    pub manifests: Vec<Manifest>,
    /// Each file of Helm values, merged over those before it.
    pub values: Option<Manifest>,
    pub warnings: Vec<String>,
}

/// An `EndpointPickerConfig` that the router may or may not be told to use.
pub struct FoundConfig {
    /// Its file's name inside the router's container, where that is known.
    pub name: Option<String>,
    pub origin: String,
    /// The document, or the text that holds it.
    pub body: Value,
}

pub struct DeployedRouter {
    pub origin: String,
    pub flags: EppFlags,
    pub replicas: u32,
}

pub struct Manifest {
    /// The file and the object, for messages.
    pub origin: String,
    pub body: Value,
}

impl Bundle {
    pub fn of(files: &[Source]) -> Result<Bundle, InputError> {
        let mut bundle = Bundle::default();
        for Source { origin, text } in files {
            let (documents, before) = (yaml::documents(origin, text)?, bundle.objects());
            let has_values = documents.iter().any(helm::are_values);
            documents.into_iter().try_for_each(|document| bundle.add(origin, document))?;
            if bundle.objects() == before && !has_values {
                bundle.warnings.push(format!("{origin}: holds nothing that a router reads"));
            }
        }
        Ok(bundle)
    }

    fn objects(&self) -> usize {
        self.configs.len() + self.routers.len() + self.manifests.len()
    }

    pub fn has_no_router(&self) -> bool {
        self.configs.is_empty() && self.routers.is_empty() && self.values.is_none()
    }

    /// Adds `over`, whose configurations and routers take the place of these.
    pub fn overlay(&mut self, over: Bundle) {
        if !over.configs.is_empty() || over.values.is_some() {
            self.configs = over.configs;
        }
        if !over.routers.is_empty() || over.values.is_some() {
            self.routers = over.routers;
        }
        self.manifests.extend(over.manifests);
        self.warnings.extend(over.warnings);
        over.values.into_iter().for_each(|values| self.overlay_values(values));
    }

    pub fn all(&self, kind: &'static str) -> impl Iterator<Item = &Manifest> {
        self.manifests.iter().filter(move |manifest| manifest.body["kind"] == kind)
    }

    pub fn nodes(&self) -> Result<Vec<Labels>, InputError> {
        let labels = |node: &Manifest| {
            let mut labels = node.labels()?;
            labels.entry(HOSTNAME_LABEL.to_owned()).or_insert_with(|| node.name().to_owned());
            Ok(labels)
        };
        self.all("Node").map(labels).collect()
    }

    fn add(&mut self, file: &str, body: Value) -> Result<(), InputError> {
        let Some(kind) = body["kind"].as_str().map(str::to_owned) else {
            return self.add_values(file, body);
        };
        if kind == KIND {
            self.configs.push(FoundConfig { name: None, origin: file.to_owned(), body });
            return Ok(());
        }
        let name = body["metadata"]["name"].as_str().unwrap_or_default();
        let manifest = Manifest { origin: format!("{file}: {kind} `{name}`"), body };
        match kind.as_str() {
            "ConfigMap" => self.configs.extend(manifest.configs_at("data")),
            "Deployment" | "StatefulSet" => self.routers.extend(manifest.router()?),
            "InferenceModel" => {
                let remedy = "give an `InferenceObjective` for its `criticality`, and an \
                              `InferenceModelRewrite` for its `targetModels`";
                return Err(manifest.error("kind", IS_DROPPED, remedy));
            }
            _ if crate::keda::KINDS.contains(&kind.as_str()) => {
                let warning = "is not read here; to autoscale, give the file to ‹scaled_object›";
                self.warnings.push(format!("{}: {warning}", manifest.origin));
            }
            _ if kind.ends_with("List") => {
                for item in manifest.list("items")? {
                    self.add(file, item)?;
                }
            }
            _ if WATCHED.contains(&kind.as_str()) => self.manifests.push(manifest),
            _ if manifest.at("apiVersion").as_str().is_some_and(is_the_routers_group) => {
                self.warnings.push(format!("{}: the kind is not modelled", manifest.origin));
            }
            _ => {}
        }
        Ok(())
    }

    fn add_values(&mut self, file: &str, body: Value) -> Result<(), InputError> {
        if !helm::are_values(&body) {
            let remedy =
                format!("give an {KIND}, Kubernetes manifests or the router's Helm values");
            return Err(InputError::new(file, "kind", "is missing", remedy));
        }
        self.overlay_values(Manifest { origin: file.to_owned(), body });
        Ok(())
    }

    fn overlay_values(&mut self, over: Manifest) {
        match &mut self.values {
            None => self.values = Some(over),
            Some(values) => {
                values.origin = format!("{} + {}", values.origin, over.origin);
                helm::overlay(&mut values.body, over.body);
            }
        }
    }
}

fn is_the_routers_group(api_version: &str) -> bool {
    ["llm-d.ai/", "inference.networking."].iter().any(|group| api_version.starts_with(group))
}

impl Manifest {
    pub fn name(&self) -> &str {
        self.at("metadata.name").as_str().unwrap_or_default()
    }

    /// An object without a namespace goes to whichever one it is applied in.
    pub fn is_in(&self, namespace: Option<&str>) -> bool {
        self.namespace().zip(namespace).is_none_or(|(own, wanted)| own == wanted)
    }

    pub fn namespace(&self) -> Option<&str> {
        self.at("metadata.namespace").as_str()
    }

    pub fn labels(&self) -> Result<Labels, InputError> {
        self.read("metadata.labels").map(Option::unwrap_or_default)
    }

    /// The value at a dotted path, or null.
    pub fn at(&self, path: &str) -> &Value {
        path.split('.').fold(&self.body, |value, key| &value[key])
    }

    pub fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, InputError> {
        yaml::decode(&self.origin, path, self.at(path).clone())
    }

    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, InputError> {
        self.read(path).map(Option::unwrap_or_default)
    }

    pub fn error(&self, path: &str, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(&self.origin, path, problem, remedy)
    }

    /// The configurations in a map of file names to texts.
    pub fn configs_at(&self, path: &str) -> Vec<FoundConfig> {
        let files = self.at(path).as_mapping().into_iter().flatten();
        let config = |(name, body): (&Value, &Value)| {
            let name = name.as_str()?;
            let origin = format!("{}: {path}[{name}]", self.origin);
            (body.as_str().is_some_and(|text| text.contains(KIND)) || body["kind"] == KIND)
                .then(|| FoundConfig { name: Some(name.to_owned()), origin, body: body.clone() })
        };
        files.filter_map(config).collect()
    }

    /// The router that a workload runs, if it runs one.
    fn router(&self) -> Result<Option<DeployedRouter>, InputError> {
        let path = "spec.template.spec.containers";
        for (index, container) in self.at(path).as_sequence().into_iter().flatten().enumerate() {
            let words = ["command", "args"].map(|key| container[key].as_sequence());
            let words = words.into_iter().flatten().flatten().filter_map(text_of);
            let words: Vec<String> = words.skip_while(|word| !word.starts_with('-')).collect();
            if flags::are_a_routers(&words) || container["name"] == "epp" {
                let flags =
                    EppFlags::deployed(&self.origin, &format!("{path}[{index}].args"), &words)?;
                return Ok(Some(DeployedRouter {
                    origin: self.origin.clone(),
                    flags: EppFlags { complete: true, ..flags },
                    replicas: self.read("spec.replicas")?.unwrap_or(1),
                }));
            }
        }
        Ok(None)
    }
}
