//! KV offload tiers, from a scenario's `offload` block or from BLIS's `--kv-offload-config` file.

use fleetwarp_base::bounded::{Int, MAX_TOKENS, Positive};
use fleetwarp_base::{InputError, yaml};
use fleetwarp_fleet::offload::{Capacity, Chunk, HOST_MEMORY, OffloadSpec, THREADS, TierSpec};
use serde::Deserialize;

use super::Source;

const MAX_THREADS: u32 = 1 << 16;
const MAX_TIERS: usize = 8;

/// A scenario's block.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OffloadKeys {
    tiers: Vec<TierKeys>,
    eviction_policy: Option<String>,
    #[serde(rename = "spec")]
    _spec: Option<OffloadingSpec>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct TierKeys {
    tier: String,
    bytes: Positive,
}

/// The tiers say all that this does.
#[derive(Clone, Deserialize)]
enum OffloadingSpec {
    #[serde(rename = "CPUOffloadingSpec")]
    Cpu,
    #[serde(rename = "TieringOffloadingSpec")]
    Tiering,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    kv_offload: FileKeys,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FileKeys {
    cpu_bytes_to_use: Positive,
    block_size: Option<Int<1, MAX_TOKENS>>,
    blocks_per_chunk: Option<Int<1, MAX_TOKENS>>,
    tokens_per_hash: Option<Int<1, MAX_TOKENS>>,
    eviction_policy: Option<String>,
    offload_prompt_only: Option<bool>,
    #[serde(rename = "self_describing_kv_events")]
    _self_describing_kv_events: Option<bool>,
    /// Both values store every chunk.
    #[serde(rename = "store_threshold")]
    _store_threshold: Option<Int<0, 1>>,
    #[serde(default)]
    secondary_tiers: Vec<SecondaryKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecondaryKeys {
    #[serde(rename = "type")]
    _kind: SecondaryKind,
    #[serde(rename = "root_dir")]
    _root_dir: Option<String>,
    direct_io: Option<bool>,
    n_read_threads: Option<Int<1, MAX_THREADS>>,
    n_write_threads: Option<Int<1, MAX_THREADS>>,
    locality: Option<Locality>,
    #[serde(rename = "enable_kv_events")]
    _enable_kv_events: Option<bool>,
    device_class: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum SecondaryKind {
    Fs,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Locality {
    #[serde(alias = "")]
    Local,
    Remote,
}

/// Reads a `--kv-offload-config` file.
pub fn read(source: &Source, warnings: &mut Vec<String>) -> Result<OffloadSpec, InputError> {
    let (origin, File { kv_offload: keys }) =
        (&source.origin, yaml::parse(&source.origin, &source.text)?);
    check_policy(origin, "kv_offload", keys.eviction_policy.as_deref())?;
    let chunk = match (keys.block_size, keys.blocks_per_chunk) {
        (Some(tokens), None) => Chunk::Tokens(tokens.0),
        (None, blocks) => Chunk::Blocks(blocks.unwrap_or_default().0),
        (Some(_), Some(_)) => {
            let problem = "is also stated as `blocks_per_chunk`";
            return Err(InputError::new(origin, "kv_offload.block_size", problem, "keep one"));
        }
    };
    let mut warn = |place: &str, reason: &str| {
        warnings.push(format!("{origin}: {place}: is not modelled: {reason}"))
    };
    if keys.tokens_per_hash.is_some() {
        warn("kv_offload.tokens_per_hash", "a hit is a whole number of chunks");
    }
    let capacity = Capacity::GpuBytes(keys.cpu_bytes_to_use.0);
    let mut tiers =
        vec![TierSpec::new("kv_offload.cpu_bytes_to_use".to_owned(), HOST_MEMORY, capacity)];
    for (index, tier) in keys.secondary_tiers.into_iter().enumerate() {
        let place = format!("kv_offload.secondary_tiers[{index}]");
        if tier.direct_io == Some(false) {
            warn(&format!("{place}.direct_io"), "a device has one set of figures");
        }
        if tier.locality == Some(Locality::Remote) {
            warn(&format!("{place}.locality"), "each engine reads only what it wrote");
        }
        tiers.push(TierSpec {
            read_threads: tier.n_read_threads.map_or(THREADS, |threads| threads.0),
            write_threads: tier.n_write_threads.map_or(THREADS, |threads| threads.0),
            ..TierSpec::new(
                format!("{place}.device_class"),
                &tier.device_class,
                Capacity::Unlimited,
            )
        });
    }
    let is_prompt_only = keys.offload_prompt_only.unwrap_or(true);
    checked(OffloadSpec { origin: origin.clone(), tiers, chunk, is_prompt_only })
}

fn checked(spec: OffloadSpec) -> Result<OffloadSpec, InputError> {
    match spec.tiers.get(MAX_TIERS) {
        Some(tier) => {
            let remedy = format!("list at most {MAX_TIERS}");
            Err(InputError::new(&spec.origin, &tier.place, "is one tier too many", remedy))
        }
        None => Ok(spec),
    }
}

impl OffloadKeys {
    /// `None` for a block without tiers. `on_hand` is the cluster's storage, if it lists any.
    pub fn read(
        self,
        origin: &str,
        place: &str,
        on_hand: &[String],
    ) -> Result<Option<OffloadSpec>, InputError> {
        check_policy(origin, place, self.eviction_policy.as_deref())?;
        let mut tiers = Vec::<TierSpec>::new();
        for (index, TierKeys { tier, bytes }) in self.tiers.into_iter().enumerate() {
            let place = format!("{place}.tiers[{index}]");
            let error = |problem: &str, remedy| {
                Err(InputError::new(
                    origin,
                    format!("{place}.tier"),
                    format!("`{tier}` {problem}"),
                    remedy,
                ))
            };
            if tiers.iter().any(|other| other.class == tier) {
                return error("is listed twice", "keep one");
            }
            if !on_hand.is_empty() && !on_hand.contains(&tier) {
                return error("is not in `cluster.storage`", "add it there");
            }
            tiers.push(TierSpec::new(place, &tier, Capacity::EngineBytes(bytes.0)));
        }
        (!tiers.is_empty()).then(|| checked(OffloadSpec::of_tiers(origin, tiers))).transpose()
    }
}

fn check_policy(origin: &str, place: &str, policy: Option<&str>) -> Result<(), InputError> {
    match policy {
        None | Some("lru" | "") => Ok(()),
        Some(other) => {
            let problem = format!("eviction by `{other}` cannot be simulated");
            Err(InputError::new(origin, format!("{place}.eviction_policy"), problem, "write `lru`"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fleetwarp_base::testing::assert_refused;

    fn parse(keys: &str, warnings: &mut Vec<String>) -> Result<OffloadSpec, InputError> {
        let text = format!("kv_offload: {{cpu_bytes_to_use: 1000000, {keys}}}");
        read(&Source { origin: "o.yaml".to_owned(), text }, warnings)
    }

    #[test]
    fn a_file_gives_host_memory_and_then_its_devices() {
        let (mut warnings, tier) =
            (Vec::new(), "type: fs, root_dir: /kv, direct_io: false, n_read_threads: 4");
        let keys = format!(
            "block_size: 64, offload_prompt_only: false, secondary_tiers: [{{{tier}, device_class: s3}}]"
        );
        let spec = parse(&keys, &mut warnings).unwrap();
        let tiers = spec.tiers.iter().map(|it| (it.class.as_str(), it.capacity, it.read_threads));
        assert!(
            tiers.eq([("cpu_dram", Capacity::GpuBytes(1e6), 16), ("s3", Capacity::Unlimited, 4)])
        );
        assert_eq!((spec.chunk, spec.is_prompt_only), (Chunk::Tokens(64), false));
        assert!(matches!(&warnings[..], [only] if only.contains("[0].direct_io")), "{warnings:?}");
    }

    #[test]
    fn a_bad_file_names_its_key() {
        for (keys, place) in [
            ("block_size: 32, blocks_per_chunk: 2", "kv_offload.block_size"),
            ("eviction_policy: arc", "kv_offload.eviction_policy"),
            ("store_threshold: 2", "kv_offload.store_threshold"),
            ("secondary_tiers: [{type: obj, device_class: s3}]", "secondary_tiers[0].type"),
            ("secondary_tiers: [{type: fs}]", "`device_class`"),
            ("secondary_tiers: [{type: fs, read_bandwidth: 1}]", "`read_bandwidth`"),
        ] {
            assert_refused(parse(keys, &mut Vec::new()), &["o.yaml", place]);
        }
    }
}
