//! Picks a decode endpoint and, if a decider agrees, another to prefill for it.

use crate::plugins::prelude::*;
use crate::plugins::registry::PREFIX_PRODUCER;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
struct Parameters {
    profiles: Option<ByStage>,
    deciders: Option<ByStage>,
    stage_order: StageOrder,
    // The older, flat form of the two maps.
    decode_profile: Option<String>,
    prefill_profile: Option<String>,
    encode_profile: Option<String>,
    #[serde(alias = "deciderPluginName")]
    prefill_decider_plugin_name: Option<String>,
    encode_decider_plugin_name: Option<String>,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
struct ByStage {
    decode: Option<String>,
    prefill: Option<String>,
    encode: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StageOrder {
    #[default]
    DecodeFirst,
    PrefillFirst,
}

pub struct DecodeFirst {
    pub decode: ProfileId,
    pub prefill: Option<(ProfileId, Arc<dyn Decider>)>,
}

struct PrefillFirst {
    decode: ProfileId,
    prefill: ProfileId,
}

pub fn build(setup: &mut Setup) -> Built {
    let parameters: Parameters = setup.parameters()?;
    let order = parameters.stage_order;
    let (profiles, deciders) = parameters.nested(setup)?;
    setup.declare_default(PREFIX_PRODUCER);
    if let Some(name) = &deciders.encode {
        setup.decider("deciders.encode", name)?;
        setup.refuse_media("a separate encode stage is not simulated");
    }
    let decode =
        setup.profile("profiles.decode", profiles.decode.as_deref().unwrap_or("decode"))?;
    let prefill =
        setup.profile("profiles.prefill", profiles.prefill.as_deref().unwrap_or("prefill"));
    let handler: Arc<dyn ProfileHandler> = match (order, deciders.prefill) {
        (StageOrder::DecodeFirst, Some(name)) => {
            let prefill = Some((prefill?, setup.decider("deciders.prefill", &name)?));
            Arc::new(DecodeFirst { decode, prefill })
        }
        (StageOrder::DecodeFirst, None) => {
            if prefill.is_ok() {
                setup.warn("it names no prefill decider, so the prefill profile never runs");
            }
            Arc::new(DecodeFirst { decode, prefill: None })
        }
        (StageOrder::PrefillFirst, None) => Arc::new(PrefillFirst { decode, prefill: prefill? }),
        (StageOrder::PrefillFirst, Some(_)) => {
            let problem = "`prefill-first` always prefills, so it takes no prefill decider";
            return Err(setup.error("stageOrder", problem, "remove one of the two"));
        }
    };
    Ok(vec![Role::Handler(handler)])
}

impl Parameters {
    /// The profiles and the deciders, in whichever form they were given.
    fn nested(self, setup: &Setup) -> Result<(ByStage, ByStage), InputError> {
        let (decode, prefill, encode) =
            (self.decode_profile, self.prefill_profile, self.encode_profile);
        let profiles = ByStage { decode, prefill, encode };
        let (prefill, encode) = (self.prefill_decider_plugin_name, self.encode_decider_plugin_name);
        let flat = (profiles, ByStage { decode: None, prefill, encode });
        if self.deciders.as_ref().is_some_and(|deciders| deciders.decode.is_some()) {
            return Err(setup.error("deciders.decode", "decode always runs", "remove the key"));
        }
        match (self.profiles, self.deciders) {
            (None, None) => Ok(flat),
            (profiles, deciders) if flat == Default::default() => {
                Ok((profiles.unwrap_or_default(), deciders.unwrap_or_default()))
            }
            _ => {
                let problem = "`profiles` and `deciders` are mixed with their flat forms";
                Err(setup.error("", problem, "use one form"))
            }
        }
    }
}

/// An endpoint that is picked for both stages simply serves the whole request.
fn split(primary: u32, prefill: Option<u32>) -> Route {
    Route { primary, prefill: prefill.filter(|&endpoint| endpoint != primary) }
}

impl ProfileHandler for DecodeFirst {
    fn route(&self, decision: &Decision, run: RunProfile) -> Option<Route> {
        let decode = run(self.decode, None)?;
        let stage =
            self.prefill.as_ref().filter(|(_, decider)| decider.disaggregates(decision, decode));
        Some(split(decode, stage.and_then(|&(profile, _)| run(profile, Some(decode)))))
    }

    fn disaggregates(&self) -> bool {
        self.prefill.is_some()
    }
}

impl ProfileHandler for PrefillFirst {
    fn route(&self, _: &Decision, run: RunProfile) -> Option<Route> {
        let prefill = run(self.prefill, None);
        Some(split(run(self.decode, prefill)?, prefill))
    }

    fn disaggregates(&self) -> bool {
        true
    }
}
