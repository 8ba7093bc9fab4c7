//! The `InferencePool` that a router serves, and the objects that refer to it.

use std::collections::BTreeSet;

use fleetwarp_base::InputError;
use fleetwarp_router::spec::{Labels, PodSelection, Selector};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::EppFlags;
use super::bundle::{Bundle, Manifest};

const MAX_PORTS: usize = 8;
pub const CHOOSE_POOL: &str = "choose one with `‹epp_flag›=--pool-name=NAME`";

/// The router's pool. Its manifest may be missing, and then its name too.
pub struct ServedPool<'a> {
    bundle: &'a Bundle,
    manifest: Option<&'a Manifest>,
    name: Option<&'a str>,
    namespace: Option<&'a str>,
}

#[derive(Deserialize)]
struct PoolRef {
    name: String,
}

impl<'a> ServedPool<'a> {
    pub fn find(bundle: &'a Bundle, flags: &'a EppFlags) -> Result<ServedPool<'a>, InputError> {
        let (name, namespace) = (flags.pool_name.as_deref(), flags.pool_namespace.as_deref());
        let pools: Vec<&Manifest> = bundle.all("InferencePool").collect();
        let mut wanted = (pools.iter().copied())
            .filter(|pool| name.is_none_or(|name| name == pool.name()) && pool.is_in(namespace));
        let manifest = wanted.next();
        if let Some((first, other)) = manifest
            .and_then(|first| Some((first, wanted.find(|other| other.name() != first.name())?)))
        {
            let problem = format!("a router serves one pool, and `{}` is another", first.name());
            return Err(other.error("", problem, CHOOSE_POOL));
        }
        if let (None, Some(pool)) = (manifest, pools.first()) {
            let problem = "is not the pool that `--pool-name` and `--pool-namespace` name";
            return Err(pool.error("metadata", problem, "make them agree"));
        }
        Ok(ServedPool {
            bundle,
            manifest,
            name: name.or(manifest.map(Manifest::name)),
            namespace: namespace.or(manifest.and_then(Manifest::namespace)),
        })
    }

    pub fn pods(&self) -> Result<Option<PodSelection>, InputError> {
        let Some(pool) = self.manifest else { return Ok(None) };
        let path = "spec.selector";
        // In `v1alpha2` the labels stand directly under the key.
        let selector = match pool.at(path)["matchLabels"].is_null() {
            true => pool.read::<Labels>(path)?.map(Selector::from),
            false => pool.read(path)?,
        };
        Ok(Some(PodSelection {
            origin: format!("{}: {path}", pool.origin),
            selector: selector.ok_or_else(|| pool.error(path, "is missing", "add the key"))?,
            ports: count_ports(pool, "spec.targetPorts")?,
        }))
    }

    /// The objects of `kind` that refer to this pool. Any other draws a warning.
    pub fn members(
        &self,
        kind: &'static str,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<&'a Manifest>, InputError> {
        let mut members = Vec::new();
        // While the pool has no name: the pools that every object so far refers to.
        let mut candidates: Option<BTreeSet<String>> = self.name.map(|it| [it.to_owned()].into());
        for object in self.bundle.all(kind) {
            let pools = referred_pools(object)?;
            let common = candidates.as_ref().map_or(pools.clone(), |known| known & &pools);
            if object.is_in(self.namespace) && !common.is_empty() {
                candidates = Some(common);
            } else if !(object.is_in(self.namespace) && self.is_selected_by(object)?) {
                if self.name.is_none() && !pools.is_empty() && candidates.is_some() {
                    let problem = format!("refers to another pool than an earlier {kind} does");
                    return Err(object.error("spec", problem, CHOOSE_POOL));
                }
                let warning = "has no effect: it does not refer to the router's pool";
                warnings.push(format!("{}: {warning}", object.origin));
                continue;
            }
            members.push(object);
        }
        Ok(members)
    }

    fn is_selected_by(&self, object: &Manifest) -> Result<bool, InputError> {
        let Some(selector) = object.read::<Selector>("spec.poolSelector")? else {
            return Ok(false);
        };
        self.manifest.map_or(Ok(true), |pool| Ok(selector.matches(&pool.labels()?)))
    }
}

fn referred_pools(object: &Manifest) -> Result<BTreeSet<String>, InputError> {
    let (one, several) = (object.read("spec.poolRef")?, object.list::<PoolRef>("spec.poolRefs")?);
    Ok(several.into_iter().chain(one).map(|pool| pool.name).collect())
}

pub fn count_ports(object: &Manifest, path: &str) -> Result<Option<usize>, InputError> {
    match object.read::<Vec<IgnoredAny>>(path)?.map(|ports| ports.len()) {
        Some(count) if !(1..=MAX_PORTS).contains(&count) => {
            Err(object.error(path, format!("has {count} ports"), format!("give 1 to {MAX_PORTS}")))
        }
        count => Ok(count),
    }
}
