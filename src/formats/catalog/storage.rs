//! Storage classes, to which an engine can offload KV blocks.

use std::collections::BTreeMap;

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::Positive;
use fleetwarp_pricing::catalog::StorageDevice;
use serde::Deserialize;

use super::parse_commented;
use crate::Source;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeviceKeys {
    #[serde(alias = "read_bandwidth")]
    read_bandwidth_mb_s: Positive,
    #[serde(alias = "write_bandwidth")]
    write_bandwidth_mb_s: Positive,
    #[serde(alias = "base_latency")]
    base_latency_us: Positive,
}

pub(super) fn parse(source: &Source) -> Result<Vec<StorageDevice>, InputError> {
    let classes: BTreeMap<String, DeviceKeys> = parse_commented(source)?;
    let device = |(name, keys): (String, DeviceKeys)| StorageDevice {
        name,
        read_rate: keys.read_bandwidth_mb_s.0,
        write_rate: keys.write_bandwidth_mb_s.0,
        latency_us: keys.base_latency_us.0,
    };
    Ok(classes.into_iter().map(device).collect())
}
