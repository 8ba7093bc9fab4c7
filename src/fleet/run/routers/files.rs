//! Lays the command line's router files and flags over the scenario's.

use std::path::{Path, PathBuf};

use super::RouterOptions;
use crate::base::InputError;
use crate::formats::inputs::consulted;
use crate::formats::router::{ConfigFlag, EppFlags, Fallback, RouterInputs, built_in_config};
use crate::formats::{RouterLayout, Scenario, Source};
use crate::router::spec::RouterSpec;

pub struct Specs {
    /// Each shard's.
    pub spec: RouterSpec,
    pub hub: Option<RouterSpec>,
}

impl Specs {
    pub fn read(options: &RouterOptions, scenario: &Scenario) -> Result<Specs, InputError> {
        let inputs = inputs(options, scenario)?;
        let mut spec = inputs.clone().read()?;
        let named = options.hub_config.as_deref().map(Source::read).transpose()?;
        let named = named.or_else(|| scenario.router.hub_config.clone());
        let is_sharded = options.shards.or(scenario.router.shards).is_some_and(|shards| shards > 1);
        let has_hub = match options.layout.or(scenario.router.layout) {
            Some(layout) => layout == RouterLayout::Hub,
            None => named.is_some() || (spec.is_for_a_hub() && is_sharded),
        };
        if !has_hub {
            if let Some(file) = named {
                spec.warnings
                    .push(format!("{}: has no effect: the layout is not `hub`", file.origin));
            }
            if spec.is_for_a_hub() {
                let warning = "is a hub's, so each instance stands for a cluster; for cells behind \
                               a hub, add --router-layout hub and --router-shards";
                spec.warnings.push(format!("{}: {warning}", spec.origin));
            }
            return Ok(Specs { spec, hub: None });
        }
        if named.is_none() && spec.is_for_a_hub() {
            let cells = without_hub_config(inputs, scenario)?;
            return Ok(Specs { spec: cells, hub: Some(spec.into_hub()?) });
        }
        let (configs, fallback) = (named.into_iter().collect(), Fallback::Hub);
        let hub = RouterInputs { configs, fallback, ..RouterInputs::default() }.read()?;
        Ok(Specs { spec, hub: Some(hub.into_hub()?) })
    }
}

fn inputs(options: &RouterOptions, scenario: &Scenario) -> Result<RouterInputs, InputError> {
    let mut inputs = scenario.router.inputs.clone();
    let mut flags = EppFlags::typed("--epp-flag", "", &options.epp_flags)?;
    let built_in = |path: &Path| {
        path.to_str().filter(|_| !consulted(path).is_file()).and_then(built_in_config)
    };
    let read = |path: &PathBuf| built_in(path).map_or_else(|| Source::read(path), Ok);
    let mut configs = options.configs.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    if let Some(ConfigFlag::File { path, .. }) = &flags.config
        && configs.is_empty()
        && consulted(Path::new(path)).is_file()
    {
        configs.push(Source::read(Path::new(path))?);
        flags.config = None;
    }
    if !configs.is_empty() || matches!(flags.config, Some(ConfigFlag::Text(_))) {
        (inputs.configs, inputs.flags.config) = (configs, None);
    }
    inputs.manifests.extend(read_all(&options.manifests)?);
    inputs.flags = inputs.flags.then(flags);
    inputs.rules = options.rules.or(inputs.rules);
    if scenario.is_disaggregated() {
        inputs.fallback = Fallback::Disaggregated;
    }
    Ok(inputs)
}

/// The cells' router, when the configuration in `inputs` has turned out to be the hub's: the
/// scenario's own, unless that is the very one.
fn without_hub_config(
    mut inputs: RouterInputs,
    scenario: &Scenario,
) -> Result<RouterSpec, InputError> {
    let own = &scenario.router.inputs;
    (inputs.configs, inputs.flags.config) = (own.configs.clone(), own.flags.config.clone());
    let spec = inputs.clone().read()?;
    if !spec.is_for_a_hub() {
        return Ok(spec);
    }
    (inputs.configs, inputs.flags.config) = (Vec::new(), None);
    inputs.read()
}

fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>, InputError> {
    paths.iter().map(|path| Source::read(path)).collect()
}
