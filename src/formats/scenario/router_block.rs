//! The `router` block: how many routers there are, and where their configuration is.

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::Int;
use fleetwarp_fleet::scenario::{MAX_INSTANCES, RouterLayout};
use fleetwarp_router::spec::Rules;
use serde::Deserialize;

use super::reader::Reader;
use crate::Source;
use crate::router::{ConfigFlag, EppFlags, RouterInputs};

const FLAGS: &str = "router.epp_flags";

/// The routers of a deployment.
#[derive(Clone, Debug)]
pub struct RouterSetup {
    pub shards: Option<u32>,
    pub layout: Option<RouterLayout>,
    pub inputs: RouterInputs,
    pub hub_config: Option<Source>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RouterKeys {
    shards: Option<Int<1, MAX_INSTANCES>>,
    layout: Option<RouterLayout>,
    endpoint_picker_config: Option<Paths>,
    epp_flags: Option<Vec<String>>,
    manifests: Option<Paths>,
    rules: Option<Rules>,
    hub_config: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
pub(super) enum Paths {
    One(String),
    Several(Vec<String>),
}

impl RouterKeys {
    pub fn read(self, reader: &mut Reader) -> Result<RouterSetup, InputError> {
        let mut inputs = RouterInputs {
            configs: files(reader, "router.endpoint_picker_config", self.endpoint_picker_config)?,
            manifests: files(reader, "router.manifests", self.manifests)?,
            rules: self.rules,
            ..RouterInputs::default()
        };
        read_flags(reader, &self.epp_flags.unwrap_or_default(), &mut inputs)?;
        let shards = self.shards.map(|shards| shards.0);
        let hub_config = self.hub_config.map(|path| reader.file("router.hub_config", &path));
        Ok(RouterSetup { shards, layout: self.layout, inputs, hub_config: hub_config.transpose()? })
    }
}

pub(super) fn files(
    reader: &Reader,
    place: &str,
    paths: Option<Paths>,
) -> Result<Vec<Source>, InputError> {
    let paths = match paths {
        None => Vec::new(),
        Some(Paths::One(path)) => vec![path],
        Some(Paths::Several(paths)) => paths,
    };
    paths.iter().map(|path| reader.file(place, path)).collect()
}

fn read_flags(
    reader: &mut Reader,
    words: &[String],
    inputs: &mut RouterInputs,
) -> Result<(), InputError> {
    let mut flags = EppFlags::typed(&reader.origin.to_string(), FLAGS, words)?;
    flags.complete = !words.is_empty();
    reader.warnings.append(&mut flags.warnings);
    if flags.config.is_some() && !inputs.configs.is_empty() {
        let problem = "gives the router a second configuration";
        return Err(reader.error(
            FLAGS,
            problem,
            "list its file under `router.manifests`, or keep one",
        ));
    }
    if let Some(ConfigFlag::File { path, .. }) = &flags.config {
        match reader.file(FLAGS, path) {
            Ok(file) => (inputs.configs, flags.config) = (vec![file], None),
            Err(error) if inputs.manifests.is_empty() => return Err(error),
            // The path is one inside the router's container.
            Err(_) => {}
        }
    }
    inputs.flags = flags;
    Ok(())
}
