//! A scenario file: what is served on which cluster, and how the engines and routers are set up.

mod acceptance_profiles;
mod changes;
mod cluster;
mod defaults;
mod documents;
mod engine;
mod engine_keys;
mod engine_listing;
mod features;
mod overrides;
mod parallel;
mod pool;
mod reader;
mod replicas;
mod router_block;
mod speculation;
#[cfg(test)]
mod tests;
mod unmodelled;

use std::fmt::Display;
use std::path::Path;

use serde::Deserialize;
use serde_yaml::Value;

pub use acceptance_profiles::{Thinking, WorkloadAcceptance};
pub use cluster::Cluster;
pub use defaults::Basis;
pub use documents::ScenarioDocuments;
pub use engine::{EngineSettings, GraphMode, SchedulingPolicy};
pub use engine_listing::{Origin, Setting};
pub use features::{DcpBackend, DispatchBackend};
pub use parallel::{Balancing, Parallel};
pub use pool::{Pool, Role};
pub use replicas::{InstanceCounts, MAX_INSTANCES};
pub use router_block::{RouterLayout, RouterSetup};
pub use speculation::Drafter;

use super::catalog::ModelFiles;
use super::offload::OffloadKeys;
use super::release::Release;
use super::source::{LookupError, Source};
use crate::base::{InputError, yaml};
use acceptance_profiles::ProfileChoice;
use changes::{AutoscalingKeys, ChangeFiles};
use cluster::ClusterKeys;
use defaults::{NEWEST, OLDEST};
use features::{ExpertSkew, RoutingKeys};
use overrides::Overrides;
use pool::{PoolKeys, TransferKeys};
use reader::Reader;
use router_block::RouterKeys;
use speculation::{Acceptance, AcceptanceKeys};

/// The newest `format_version` that this build reads.
const FORMAT_VERSION: u64 = 1;

/// The vLLM release whose scheduler the engine follows, and that of a scenario which names none.
const ENGINE_VERSION: &str = "0.32.0";

/// Which scenario to load, and what the command line changes in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ScenarioRequest<'a> {
    /// A path, a file in `folder`, or the name of a built-in scenario.
    pub scenario: &'a str,
    /// The value of `--scenarios`.
    pub folder: Option<&'a Path>,
    /// The values of `--set`, each `PATH=VALUE`.
    pub overrides: &'a [String],
    pub instances: InstanceCounts,
}

/// A Scenario and its Deployment, checked as far as they can be without the catalog.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The file's name, for messages.
    pub origin: String,
    pub name: String,
    /// A name in the catalog, or that of the folder which holds `model_config`.
    pub model: String,
    /// The Hugging Face config that `model` gave the path of.
    pub model_config: Option<ModelFiles>,
    /// The engine's release, by which defaults and coefficients are chosen.
    pub release: Release,
    /// The registry sets to apply, in order, or `None` for the usual ones.
    pub coefficients: Option<Vec<String>>,
    pub cluster: Cluster,
    /// Colocated pools, or one that prefills and one that decodes.
    pub pools: Vec<Pool>,
    pub router: RouterSetup,
    pub workload: Option<ScenarioWorkload>,
    pub change_files: ChangeFiles,
    /// How unevenly expert-parallel ranks are loaded, if not evenly.
    pub expert_skew: Option<ExpertSkew>,
    acceptance: Option<Acceptance>,
    profile_choice: ProfileChoice,
    /// One line for each key that is accepted but not modelled.
    pub warnings: Vec<String>,
    overrides: Overrides,
}

/// The traffic that a scenario brings with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ScenarioWorkload {
    /// A workload spec.
    Spec(Source),
    /// The name of a preset in the catalog.
    Shape(String),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioKeys {
    name: String,
    model: String,
    engine_version: Option<Version>,
    engine: Option<EngineRelease>,
    coefficients: Option<Vec<String>>,
    cluster: ClusterKeys,
    workload: Option<WorkloadKeys>,
    autoscaling: Option<AutoscalingKeys>,
    faults: Option<String>,
    acceptance: Option<AcceptanceKeys>,
    routing: Option<RoutingKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EngineRelease {
    #[serde(rename = "kind")]
    _kind: EngineKind,
    version: Option<Version>,
}

/// A release as it is written. YAML takes `0.36` for a number unless it is quoted.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Version(String);

impl TryFrom<Value> for Version {
    type Error = String;

    fn try_from(value: Value) -> Result<Version, String> {
        let text = match value {
            Value::String(text) => return Ok(Version(text)),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        };
        match text.split_once('.') {
            Some((_, minor)) if minor.len() == 2 => Ok(Version(text)),
            Some(_) => {
                Err(format!("a number cannot tell {text} from {text}0, so add the last `.0`"))
            }
            None => Err(format!("expected a release such as {ENGINE_VERSION}")),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum EngineKind {
    Vllm,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WorkloadKeys {
    spec: Option<String>,
    shape: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeploymentKeys {
    #[serde(rename = "name")]
    _name: String,
    pools: Vec<PoolKeys>,
    pd_transfer: Option<TransferKeys>,
    offload: Option<OffloadKeys>,
    router: Option<RouterKeys>,
}

impl Scenario {
    /// Finds, reads and checks the scenario that `request` names.
    pub fn load(request: &ScenarioRequest) -> Result<Scenario, InputError> {
        let (mut reader, text) = Reader::open(request)?;
        let scenario = Scenario::read(&mut reader, &text, request);
        scenario.map_err(|error| reader.overrides.blame(error))
    }

    /// Reads a scenario that has no file. Its paths start from the working directory.
    pub fn parse(source: Source) -> Result<Scenario, InputError> {
        Scenario::read(&mut Reader::detached(source.origin), &source.text, &Default::default())
    }

    pub fn is_disaggregated(&self) -> bool {
        self.pools[0].role != Role::Colocated
    }

    /// An error about the key at `place`, charged to the file or to the `--set` that gave it.
    pub fn error(&self, place: &str, problem: impl Display, remedy: impl Display) -> InputError {
        self.overrides.blame(InputError::new(&self.origin, place, problem, remedy))
    }

    pub(super) fn lookup_error(&self, place: &str, error: LookupError, flag: &str) -> InputError {
        match error {
            LookupError::Invalid(error) => error,
            unknown => self.overrides.blame(unknown.asked_at(&self.origin, place, flag)),
        }
    }

    fn read(
        reader: &mut Reader,
        text: &str,
        request: &ScenarioRequest,
    ) -> Result<Self, InputError> {
        let [mut scenario, mut deployment] = split_documents(reader, text)?;
        for setting in request.overrides {
            reader.overrides.apply(setting, &mut scenario, &mut deployment)?;
        }
        check_format_version(reader, &mut scenario)?;
        unmodelled::screen(reader, &mut scenario, &mut deployment)?;
        let keys: ScenarioKeys = yaml::decode(&reader.origin, "", scenario)?;
        let deployment: DeploymentKeys = yaml::decode(&reader.origin, "", deployment)?;

        keys.check_names(reader)?;
        let release = read_release(reader, keys.engine_version, keys.engine)?;
        let cluster = keys.cluster.read(reader)?;
        let mut pools = pool::read(
            reader,
            deployment.pools,
            &cluster,
            deployment.offload,
            deployment.pd_transfer,
        )?;
        request.instances.apply(reader, &mut pools, cluster.gpus_per_node)?;
        let (model, model_config) = read_model(reader, keys.model)?;
        let (acceptance, profile_choice) = keys.acceptance.unwrap_or_default().read(reader)?;
        Ok(Scenario {
            origin: reader.origin.clone(),
            name: keys.name,
            model,
            model_config,
            release,
            expert_skew: keys.routing.and_then(RoutingKeys::skew),
            acceptance,
            profile_choice,
            coefficients: keys.coefficients,
            pools,
            cluster,
            router: deployment.router.unwrap_or_default().read(reader)?,
            workload: keys.workload.map(|workload| workload.read(reader)).transpose()?,
            change_files: ChangeFiles::read(reader, keys.autoscaling, keys.faults)?,
            warnings: std::mem::take(&mut reader.warnings),
            overrides: reader.overrides.clone(),
        })
    }
}

impl ScenarioKeys {
    fn check_names(&self, reader: &Reader) -> Result<(), InputError> {
        if self.name.is_empty() {
            return Err(reader.error("name", "is empty", "give the scenario a label"));
        }
        if self.coefficients.as_ref().is_some_and(Vec::is_empty) {
            return Err(reader.error("coefficients", "is empty", "list a set, or remove the key"));
        }
        Ok(())
    }
}

impl WorkloadKeys {
    fn read(self, reader: &Reader) -> Result<ScenarioWorkload, InputError> {
        match (self.spec, self.shape) {
            (Some(path), None) => reader.file("workload.spec", &path).map(ScenarioWorkload::Spec),
            (None, Some(name)) => Ok(ScenarioWorkload::Shape(name)),
            _ => Err(reader.error("workload", "needs exactly one key", "give `spec` or `shape`")),
        }
    }
}

/// The model's name, and its config if `model` is the path of one.
fn read_model(reader: &Reader, model: String) -> Result<(String, Option<ModelFiles>), InputError> {
    if !model.to_lowercase().ends_with(".json") {
        return Ok((model, None));
    }
    let config = ModelFiles::in_folder(&reader.folder_with("model", &model)?, &model)?;
    let folder = Path::new(&model).parent().and_then(Path::file_name);
    let folder = folder.filter(|_| model.ends_with("config.json"));
    let name = folder.map(|name| name.to_string_lossy().into_owned());
    Ok((name.unwrap_or(model), Some(config)))
}

/// The Scenario and the Deployment, without their `kind`.
fn split_documents(reader: &Reader, text: &str) -> Result<[Value; 2], InputError> {
    let remedy = "write a `kind: Scenario` document, `---`, then a `kind: Deployment` document";
    let mut documents = yaml::documents(&reader.origin, text)?;
    // A later format may have other documents, and its version explains that best.
    if let Some(first) = documents.first() {
        check_format_version(reader, &mut first.clone())?;
    }
    for (document, kind) in documents.iter_mut().zip(["Scenario", "Deployment"]) {
        if take(document, "kind").is_none_or(|stated| stated != kind) {
            return Err(reader.error("kind", format!("expected `{kind}`"), remedy));
        }
    }
    documents.try_into().map_err(|found: Vec<Value>| {
        reader.error("", format!("should hold 2 YAML documents, not {}", found.len()), remedy)
    })
}

fn check_format_version(reader: &Reader, scenario: &mut Value) -> Result<(), InputError> {
    let key = "format_version";
    match take(scenario, key).map(|version| version.as_u64()) {
        None | Some(Some(1..=FORMAT_VERSION)) => Ok(()),
        Some(Some(later @ 1..)) => Err(reader.error(
            key,
            format!("the file is in format {later}, and this fleetwarp reads {FORMAT_VERSION}"),
            "upgrade fleetwarp",
        )),
        Some(_) => Err(reader.error(key, "is not a version", format!("write {FORMAT_VERSION}"))),
    }
}

fn read_release(
    reader: &mut Reader,
    flat: Option<Version>,
    release: Option<EngineRelease>,
) -> Result<Release, InputError> {
    let nested = release.and_then(|release| release.version);
    let place = if flat.is_some() { "engine_version" } else { "engine.version" };
    let version = reader.either("", ("engine_version", flat), ("engine.version", nested))?;
    let version = version.map(|Version(text)| text);
    let stated = version.as_deref().and_then(Release::parse).filter(|it| it.series().is_some());
    let stand_in = match stated.as_ref().and_then(Release::series) {
        Some(series) => Some(series.clamp(OLDEST, NEWEST))
            .filter(|nearest| *nearest != series)
            .map(|(major, minor)| format!("{major}.{minor}")),
        // A build that is known only by a name, such as `nightly`, is taken to be a current one.
        None => Some(ENGINE_VERSION.to_owned()),
    };
    if let (Some(version), Some(stand_in)) = (version, stand_in) {
        reader.warn(
            place,
            format!("vLLM {version} is not known, and gets the defaults of {stand_in}"),
        );
    }
    Ok(stated.or(Release::parse(ENGINE_VERSION)).expect("our own version is a release"))
}

/// Removes `key` from a map and returns its value. A null counts as no value.
fn take(map: &mut Value, key: &str) -> Option<Value> {
    map.as_mapping_mut()?.shift_remove(key).filter(|value| !value.is_null())
}
