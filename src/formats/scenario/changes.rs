//! The `autoscaling` and `faults` keys: the files by which a scenario's fleet changes.

use serde::Deserialize;

use super::reader::Reader;
use super::router_block::{Paths, files};
use crate::base::InputError;
use crate::formats::Source;

#[derive(Clone, Debug, Default)]
pub struct ChangeFiles {
    pub policy_config: Option<Source>,
    pub scaled_objects: Vec<Source>,
    pub faults: Option<Source>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AutoscalingKeys {
    policy_config: Option<String>,
    scaled_objects: Option<Paths>,
}

impl ChangeFiles {
    pub(super) fn read(
        reader: &Reader,
        autoscaling: Option<AutoscalingKeys>,
        faults: Option<String>,
    ) -> Result<ChangeFiles, InputError> {
        let keys = autoscaling.unwrap_or_default();
        let file = |place, path: Option<String>| path.map(|it| reader.file(place, &it)).transpose();
        Ok(ChangeFiles {
            policy_config: file("autoscaling.policy_config", keys.policy_config)?,
            scaled_objects: files(reader, "autoscaling.scaled_objects", keys.scaled_objects)?,
            faults: file("faults", faults)?,
        })
    }
}
