//! `pd-profile-handler`, the decode-first handler of older releases.

use super::disaggregation::DecodeFirst;
use crate::plugins::prelude::*;
use crate::plugins::registry::PREFIX_PRODUCER;

const DEFAULT_DECIDER: &str = "prefix-based-pd-decider";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Parameters {
    decode_profile: Option<String>,
    prefill_profile: Option<String>,
    decider_plugin_name: Option<String>,
    _prefix_match_info_producer_name: Option<IgnoredAny>,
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
    let named = parameters.decider_plugin_name.or_else(|| setup.name_of_kind(DEFAULT_DECIDER));
    let decider = named.ok_or_else(|| {
        let problem = format!("is missing, and no `{DEFAULT_DECIDER}` is declared");
        setup.error("deciderPluginName", problem, "name one, such as an `always-disagg-pd-decider`")
    })?;
    let prefill = Some((prefill, setup.decider("deciderPluginName", &decider)?));
    Ok(vec![Role::Handler(Arc::new(DecodeFirst { decode, prefill }))])
}
