//! `pd-profile-handler`, the decode-first handler of older releases.

use super::deciders::{Always, ByUncachedTokens};
use super::disaggregation::DecodeFirst;
use crate::router::plugins::prelude::*;
use crate::router::plugins::registry::PREFIX_PRODUCER;

/// The deciders that releases have taken when none is named, newest first.
const DEFAULT_DECIDERS: [&str; 2] = ["prefix-based-pd-decider", "always-disagg-pd-decider"];
const BYTES_PER_TOKEN: u32 = 4;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Parameters {
    decode_profile: Option<String>,
    prefill_profile: Option<String>,
    decider_plugin_name: Option<String>,
    /// Before there were deciders: the fewest uncached bytes of a prompt that is disaggregated.
    threshold: u32,
    prefix_match_info_producer_name: Option<String>,
    _hash_block_size: Option<IgnoredAny>,
    _primary_port: Option<u16>,
    _prefix_plugin_type: Option<IgnoredAny>,
    _prefix_plugin_name: Option<IgnoredAny>,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    setup.declare_default(PREFIX_PRODUCER);
    let decode =
        setup.profile("decodeProfile", parameters.decode_profile.as_deref().unwrap_or("decode"))?;
    let prefill = setup
        .profile("prefillProfile", parameters.prefill_profile.as_deref().unwrap_or("prefill"))?;
    let prefill = Some((prefill, decider(setup, parameters)?));
    Ok(vec![Role::Handler(Arc::new(DecodeFirst { decode, prefill }))])
}

fn decider(setup: &mut Setup, parameters: Parameters) -> Result<Arc<dyn Decider>, InputError> {
    let declared = || DEFAULT_DECIDERS.iter().find_map(|kind| setup.name_of_kind(kind));
    match (parameters.decider_plugin_name.or_else(declared), parameters.threshold) {
        (Some(name), 0) => setup.decider("deciderPluginName", &name),
        (Some(name), _) => {
            let problem = format!("the decider `{name}` takes its place");
            Err(setup.error("threshold", problem, "remove one of the two"))
        }
        (None, 0) => {
            setup.warn("with no decider it disaggregates every request, as routers up to v0.5 did");
            Ok(Arc::new(Always))
        }
        (None, bytes) => Ok(Arc::new(ByUncachedTokens {
            producer: setup
                .prefix_producer(parameters.prefix_match_info_producer_name.as_deref())?,
            least_uncached: bytes.div_ceil(BYTES_PER_TOKEN),
            least_prompt: 0,
        })),
    }
}
