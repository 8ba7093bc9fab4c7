//! How many instances each pool has, from the command line or the file.

use super::Pool;
use super::pool::Role;
use super::reader::Reader;
use crate::base::InputError;

/// Every engine holds memory for the whole run, so their number needs a bound.
pub const MAX_INSTANCES: u32 = 1 << 18;

/// The counts on the command line, which win over `pools[].replicas`.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstanceCounts {
    pub total: Option<u32>,
    pub prefill: Option<u32>,
    pub decode: Option<u32>,
}

impl InstanceCounts {
    /// Replaces the file's counts, and checks that each pool holds its instances.
    pub(super) fn apply(
        self,
        reader: &Reader,
        pools: &mut [Pool],
        gpus_per_node: u32,
    ) -> Result<(), InputError> {
        let is_alone = pools.len() == 1;
        let [prefill, decode] =
            [("--prefill-instances", self.prefill), ("--decode-instances", self.decode)];
        if let Some((flag, _)) = [prefill, decode].into_iter().find(|(_, count)| count.is_some())
            && pools[0].role == Role::Colocated
        {
            let problem = format!("{} has no prefill and decode pools", reader.origin);
            return Err(InputError::new(flag, "", problem, "give it both, or use --num-instances"));
        }
        for pool in pools.iter_mut() {
            let (flag, typed) = match pool.role {
                Role::Colocated => ("--num-instances", self.total.filter(|_| is_alone)),
                Role::Prefill => prefill,
                Role::Decode => decode,
            };
            pool.replicas = typed.unwrap_or(pool.replicas);
            if let Some((problem, remedy)) = misfit(reader, pool, gpus_per_node)? {
                return Err(match typed {
                    Some(_) => InputError::new(flag, "", problem, remedy),
                    None => reader.error(&format!("{}.replicas", pool.place), problem, remedy),
                });
            }
        }
        let sum: u32 = pools.iter().map(|pool| pool.replicas).sum();
        let Some(total) = self.total.filter(|total| *total != sum) else { return Ok(()) };
        let remedy = match pools[0].role {
            Role::Colocated => "leave it out, and set each pool's `replicas`",
            _ => "leave it out, and give --prefill-instances and --decode-instances",
        };
        Err(InputError::new(
            "--num-instances",
            "",
            format!("is {total}, but the pools have {sum} in all"),
            remedy,
        ))
    }
}

/// What is wrong with a pool's count, and the remedy. An error if no count would do.
fn misfit(
    reader: &Reader,
    pool: &Pool,
    per_node: u32,
) -> Result<Option<(String, String)>, InputError> {
    let Pool { ref place, nodes, replicas: wanted, parallel, .. } = *pool;
    let size = parallel.gpus();
    // An instance that fits on a node is never split across two.
    let room = match parallel.nodes_spanned(per_node) {
        1 => nodes * (per_node / size),
        spanned => nodes / spanned,
    };
    let more_nodes = format!("raise `cluster.nodes` and `{place}.nodes`");
    if room == 0 {
        let problem =
            format!("one instance needs {size} GPUs, but the pool has {}", nodes * per_node);
        let remedy = format!("lower it, or {more_nodes}");
        return Err(reader.error(&format!("{place}.parallel.tp"), problem, remedy));
    }
    let most = MAX_INSTANCES / parallel.dp;
    Ok(if !(1..=most).contains(&wanted) {
        Some((format!("{wanted} is out of range"), format!("give 1 to {most} instances")))
    } else if wanted > room {
        let gpus = format!("{} GPUs ({nodes} x {per_node})", nodes * per_node);
        let problem = format!("{wanted} instances of {size} GPUs do not fit on the pool's {gpus}");
        Some((problem, format!("ask for at most {room}, or {more_nodes} in {}", reader.origin)))
    } else {
        None
    })
}
