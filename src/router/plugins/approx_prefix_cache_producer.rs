//! Tells scorers which endpoints were sent a prompt's leading blocks. The engines never correct it.

use super::{InputError, Parameters, Plugin, PrefixSettings};

pub fn build(parameters: &Parameters) -> Result<Plugin, InputError> {
    let settings: PrefixSettings = parameters.decode()?;
    if settings.lru_capacity_per_server == 0 {
        return Err(parameters.error("parameters.lruCapacityPerServer", "is 0", "give at least 1"));
    }
    Ok(Plugin::PrefixProducer(settings))
}
