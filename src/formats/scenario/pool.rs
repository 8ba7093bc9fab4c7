//! The `pools` list: identical instances, what they do and how each is laid out over GPUs.

use serde::Deserialize;

use super::cluster::{Cluster, MAX_NODES};
use super::engine_keys::{EngineKeys, StatedEngine};
use super::parallel::Parallel;
use super::reader::Reader;
use super::replicas::MAX_INSTANCES;
use crate::base::InputError;
use crate::base::bounded::{Amount, Int};
use crate::fleet::offload::OffloadSpec;
use crate::formats::catalog::QuantizationMethod;
use crate::formats::offload::OffloadKeys;
use crate::router::spec::{Labels, ROLE_LABEL, check_label};

/// Each pool is priced on its own, which takes time.
const MAX_POOLS: usize = 16;
/// The connectors whose decoder pulls the KV once it has room.
const PULLING_CONNECTORS: [&str; 3] = ["NixlConnector", "NixlPullConnector", "MultiConnector"];

/// Identical instances.
#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    /// The pool's key path, for messages.
    pub place: String,
    /// As stated, or else its role, with its index if others have that role too.
    pub name: String,
    pub role: Role,
    pub nodes: u32,
    /// The number of instances, each a whole data-parallel group. They fit on the pool's GPUs.
    pub replicas: u32,
    pub parallel: Parallel,
    /// Its chip and that chip's price, which are the cluster's unless it states its own.
    pub hardware: String,
    pub gpu_hour_usd: Option<f64>,
    pub offload: Option<OffloadSpec>,
    /// Its pods' labels, as stated.
    pub labels: Labels,
    pub(super) engine: StatedEngine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Colocated,
    Prefill,
    Decode,
}

impl Pool {
    /// The GPUs that one instance occupies.
    pub fn gpus_per_instance(&self) -> u32 {
        self.parallel.gpus()
    }

    pub fn quantization(&self) -> Option<&QuantizationMethod> {
        self.engine.quantization.as_ref()
    }

    pub fn max_loras(&self) -> Option<u32> {
        self.engine.keys.max_loras.stated()
    }
}

impl Role {
    /// The value of its pods' role label.
    pub fn label(self) -> &'static str {
        if self == Role::Colocated { "prefill-decode" } else { self.name() }
    }

    pub fn name(self) -> &'static str {
        match self {
            Role::Colocated => "colocated",
            Role::Prefill => "prefill",
            Role::Decode => "decode",
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PoolKeys {
    name: Option<String>,
    role: Role,
    nodes: Int<1, MAX_NODES>,
    replicas: Option<Int<1, MAX_INSTANCES>>,
    parallel: Parallel,
    engine: Option<EngineKeys>,
    hardware: Option<String>,
    gpu_hour_usd: Option<Amount>,
    labels: Option<Labels>,
    offload: Option<OffloadKeys>,
    pd_transfer: Option<TransferKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TransferKeys {
    connector: Option<String>,
}

/// `offload` and `transfer` are the deployment's blocks.
pub(super) fn read(
    reader: &mut Reader,
    pools: Vec<PoolKeys>,
    cluster: &Cluster,
    offload: Option<OffloadKeys>,
    transfer: Option<TransferKeys>,
) -> Result<Vec<Pool>, InputError> {
    check_roles(reader, &pools)?;
    check_nodes(reader, &pools, cluster)?;
    if let Some(transfer) = transfer {
        transfer.check(reader, "pd_transfer", pools[0].role)?;
    }
    let offload = offload.map(|keys| keys.read(&reader.origin, "offload", &cluster.storage));
    let offload = offload.transpose()?.flatten();
    let names = names(reader, &pools)?;
    let read = |(index, (pool, name)): (usize, (PoolKeys, String))| {
        pool.read(reader, format!("pools[{index}]"), name, cluster, offload.as_ref())
    };
    pools.into_iter().zip(names).enumerate().map(read).collect()
}

fn names(reader: &Reader, pools: &[PoolKeys]) -> Result<Vec<String>, InputError> {
    let mut names = Vec::new();
    for (index, pool) in pools.iter().enumerate() {
        let role = pool.role.name();
        let is_alone = pools.iter().filter(|other| other.role == pool.role).count() == 1;
        let usual = if is_alone { role.to_owned() } else { format!("{role}-{index}") };
        let name = pool.name.clone().unwrap_or(usual);
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it);
        if !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(is_plain)
            || names.contains(&name)
        {
            let remedy = "give each pool a name of its own, in letters, digits, `-`, `_` and `.`";
            return Err(reader.error(&format!("pools[{index}].name"), "cannot be used", remedy));
        }
        names.push(name);
    }
    Ok(names)
}

fn check_roles(reader: &Reader, pools: &[PoolKeys]) -> Result<(), InputError> {
    let remedy = "give pools with `role: colocated`, or one with `prefill` and one with `decode`";
    let roles: Vec<Role> = pools.iter().map(|pool| pool.role).collect();
    match roles[..] {
        [] => Err(reader.error("pools", "is empty", remedy)),
        [Role::Prefill, Role::Decode] | [Role::Decode, Role::Prefill] => Ok(()),
        _ if roles.len() > MAX_POOLS => {
            Err(reader.error("pools", "is too long", format!("give at most {MAX_POOLS}")))
        }
        _ => match roles.iter().rposition(|role| *role != Role::Colocated) {
            Some(index) => {
                let problem = format!("`{}` does not go with the other pools", roles[index].name());
                Err(reader.error(&format!("pools[{index}].role"), problem, remedy))
            }
            None => Ok(()),
        },
    }
}

fn check_nodes(reader: &Reader, pools: &[PoolKeys], cluster: &Cluster) -> Result<(), InputError> {
    let (nodes, last): (u32, _) = (pools.iter().map(|pool| pool.nodes.0).sum(), pools.len() - 1);
    if nodes == cluster.nodes {
        return Ok(());
    }
    let stated = if last == 0 { "is" } else { "brings the pools' nodes to" };
    let problem = format!("{stated} {nodes}, but `cluster.nodes` is {}", cluster.nodes);
    Err(reader.error(&format!("pools[{last}].nodes"), problem, "make the two equal"))
}

impl PoolKeys {
    fn read(
        self,
        reader: &mut Reader,
        place: String,
        name: String,
        cluster: &Cluster,
        shared_offload: Option<&OffloadSpec>,
    ) -> Result<Pool, InputError> {
        self.parallel.check(reader, &place, cluster.gpus_per_node)?;
        if let Some(transfer) = self.pd_transfer {
            transfer.check(reader, &format!("{place}.pd_transfer"), self.role)?;
        }
        let hardware = self.hardware.unwrap_or_else(|| cluster.hardware.clone());
        // The cluster's price is that of its own chip.
        let usual_price = cluster.gpu_hour_usd.filter(|_| hardware == cluster.hardware);
        Ok(Pool {
            name,
            role: self.role,
            labels: checked_labels(reader, &place, self.role, self.labels.unwrap_or_default())?,
            nodes: self.nodes.0,
            replicas: self.replicas.unwrap_or_default().0,
            parallel: self.parallel,
            hardware,
            gpu_hour_usd: self.gpu_hour_usd.map(|price| price.0).or(usual_price),
            offload: match self.offload {
                Some(keys) => {
                    keys.read(&reader.origin, &format!("{place}.offload"), &cluster.storage)?
                }
                None => shared_offload.cloned(),
            },
            engine: self.engine.unwrap_or_default().read(reader, &format!("{place}.engine."))?,
            place,
        })
    }
}

fn checked_labels(
    reader: &Reader,
    pool: &str,
    role: Role,
    labels: Labels,
) -> Result<Labels, InputError> {
    let place = format!("{pool}.labels");
    for (key, value) in &labels {
        check_label(key, value).map_err(|problem| reader.error(&place, problem, "correct it"))?;
        if key == ROLE_LABEL && value != role.label() {
            let problem =
                format!("the pool's role makes `{key}` `{}`, not `{value}`", role.label());
            return Err(reader.error(&place, problem, "remove the label"));
        }
    }
    Ok(labels)
}

impl TransferKeys {
    fn check(self, reader: &mut Reader, place: &str, role: Role) -> Result<(), InputError> {
        if role == Role::Colocated {
            return Err(reader.error(
                place,
                "needs a prefill and a decode pool",
                "add them, or remove the key",
            ));
        }
        if let Some(name) =
            self.connector.filter(|name| !PULLING_CONNECTORS.contains(&name.as_str()))
        {
            reader.warn(
                &format!("{place}.connector"),
                format!("`{name}` is simulated as NixlConnector"),
            );
        }
        Ok(())
    }
}
