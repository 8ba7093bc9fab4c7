//! An entry of `clients` or of `cohorts`. The two share most of their keys.

use std::collections::HashMap;
use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::{Real, Text, Whole};
use fleetwarp_warp::{SimDuration, digest};
use fleetwarp_workload::Client;
use fleetwarp_workload::spec::{ClientSpec, Lengths, Prefix, Rounds, Timing};
use serde::Deserialize;

use super::arrival::ArrivalKeys;
use super::cohort::{DiurnalKeys, DrainKeys, PrefixSharing, SpikeKeys};
use super::curve::CurveKeys;
use super::lengths::MultimodalKeys;
use super::place::Place;
use super::tokens::{DistributionKeys, TOKENS};
use super::window::{LifecycleKeys, Window};

pub const SLO_CLASSES: [&str; 5] = ["critical", "standard", "batch", "sheddable", "background"];
const DEFAULT_PREFIX_TOKENS: u32 = 50;
const MAX_POPULATION: f64 = 100_000.0;
const MAX_ROUNDS: f64 = 16_000_000.0;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a client or a cohort: a map of its keys")]
pub struct EntryKeys {
    id: Text,
    tenant_id: Text,
    slo_class: Text,
    model: Text,
    adapter: Text,
    pub phase: Text,
    slo_target_us: Whole,
    streaming: Option<bool>,
    timeout: Option<Whole>,

    pub rate_fraction: Option<Real>,
    pub rate: Option<Real>,
    pub rate_curve: Option<CurveKeys>,
    pub arrival: Option<ArrivalKeys>,
    pub concurrency: Whole,
    pub think_time_us: Whole,
    lifecycle: Option<LifecycleKeys>,

    input_distribution: Option<DistributionKeys>,
    output_distribution: Option<DistributionKeys>,
    multimodal: Option<MultimodalKeys>,
    prefix_group: Text,
    prefix_length: Whole,
    repeated_prompt: Text,
    reasoning: Option<ReasoningKeys>,
    closed_loop: Option<bool>,

    population: Option<Whole>,
    prefix_sharing: Option<PrefixSharing>,
    pub diurnal: Option<DiurnalKeys>,
    pub spike: Option<SpikeKeys>,
    pub drain: Option<DrainKeys>,

    // As in BLIS, this is checked and has no effect on a run.
    #[serde(rename = "network")]
    _network: Option<NetworkKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `rtt_ms` and `bandwidth_mbps`")]
struct NetworkKeys {
    #[serde(rename = "rtt_ms")]
    _rtt_ms: Option<Real>,
    #[serde(rename = "bandwidth_mbps")]
    _bandwidth_mbps: Option<Real>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `multi_turn` or `reason_ratio_distribution`")]
struct ReasoningKeys {
    reason_ratio_distribution: Option<DistributionKeys>,
    multi_turn: Option<MultiTurnKeys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `max_rounds`")]
struct MultiTurnKeys {
    max_rounds: Whole,
    #[serde(default)]
    think_time_us: Whole,
    #[serde(default)]
    context_growth: Text,
    single_session: Option<bool>,
}

/// An entry with what can be checked without the others.
pub struct Entry<'a> {
    pub keys: &'a EntryKeys,
    pub place: Place<'a>,
    /// 1 for a client.
    pub members: u32,
    pub lengths: Arc<Lengths>,
    pub rounds: Option<Rounds>,
    /// With none, it is always active.
    pub windows: Vec<Window<'a>>,
}

/// The prefix groups named so far.
pub type Groups = HashMap<String, Prefix>;

impl<'a> Entry<'a> {
    pub fn client(keys: &'a EntryKeys, place: Place<'a>) -> Result<Entry<'a>, InputError> {
        let of_cohorts = [
            ("population", keys.population.is_some()),
            ("prefix_sharing", keys.prefix_sharing.is_some()),
            ("diurnal", keys.diurnal.is_some()),
            ("spike", keys.spike.is_some()),
            ("drain", keys.drain.is_some()),
        ];
        place.refuse_any(&of_cohorts, "is a key of cohorts", "move the entry to `cohorts`")?;
        let mut entry = Entry::new(keys, place, 1)?;
        if let Some(lifecycle) = &keys.lifecycle {
            entry.windows = lifecycle.validate(&entry.lengths, &entry.place.key("lifecycle"))?;
        }
        Ok(entry)
    }

    pub fn cohort(keys: &'a EntryKeys, place: Place<'a>) -> Result<Entry<'a>, InputError> {
        let of_clients =
            [("concurrency", keys.concurrency.0 > 0), ("lifecycle", keys.lifecycle.is_some())];
        place.refuse_any(&of_clients, "is a key of clients", "move the entry to `clients`")?;
        let population = *place.key("population").required(&keys.population)?;
        let members = place.key("population").within(population.0 as f64, 1.0..=MAX_POPULATION)?;
        if keys.has_member_prefixes() && keys.prefix_group.0.is_empty() {
            return Err(place.key("prefix_sharing").error("needs `prefix_group`", "name a group"));
        }
        let windows = keys.pattern_windows(&place)?;
        Ok(Entry { windows, ..Entry::new(keys, place, members as u32)? })
    }

    fn new(keys: &'a EntryKeys, place: Place<'a>, members: u32) -> Result<Entry<'a>, InputError> {
        let (lengths, rounds) = (Arc::new(keys.lengths(&place)?), keys.rounds(&place)?);
        Ok(Entry { keys, place, members, lengths, rounds, windows: Vec::new() })
    }

    pub fn is_closed_loop(&self) -> bool {
        self.keys.concurrency.0 > 0
    }

    pub fn is_single_session(&self) -> bool {
        self.keys.multi_turn().is_some_and(|turns| turns.single_session == Some(true))
    }

    pub fn names_class(&self) -> bool {
        !self.keys.slo_class.0.is_empty()
    }

    pub fn check_class(&self) -> Result<(), InputError> {
        let problem = match self.keys.slo_class.0.as_str() {
            class if SLO_CLASSES.contains(&class) => return Ok(()),
            "" => "is missing, though another client names a class".to_owned(),
            class => format!("`{class}` is not an SLO class"),
        };
        let remedy = format!("use one of {}", SLO_CLASSES.join(", "));
        Err(self.place.key("slo_class").error(problem, remedy))
    }

    /// The client, or the cohort's members, each sending with `timing`.
    pub fn expand(
        &self,
        timing: &Timing,
        groups: &mut Groups,
    ) -> Result<Vec<ClientSpec>, InputError> {
        let keys = self.keys;
        let waits = self.is_closed_loop() || self.rounds.is_some();
        let timeout = match keys.timeout {
            None => {
                let of_windows = self.windows.iter().filter_map(|window| window.lengths.as_ref());
                of_windows
                    .chain([&self.lengths])
                    .map(|it| it.default_timeout())
                    .max()
                    .filter(|_| waits)
            }
            Some(Whole(micros)) => (micros > 0).then_some(SimDuration::from_micros(micros)),
        };
        let repeated_prompt = self.repeated_prompt()?;
        let client = |member: u32| {
            let labels = keys.labels(member);
            let prefix = self.prefix(&labels.prefix_group, groups, member == 0)?;
            let (timing, lengths) = (timing.clone(), Arc::clone(&self.lengths));
            let rounds = self.rounds;
            Ok(ClientSpec { labels, timing, prefix, repeated_prompt, lengths, rounds, timeout })
        };
        (0..self.members).map(client).collect()
    }

    fn repeated_prompt(&self) -> Result<Option<u64>, InputError> {
        let Text(name) = &self.keys.repeated_prompt;
        if name.is_empty() {
            return Ok(None);
        }
        let others = [
            ("reasoning.multi_turn", self.rounds.is_some()),
            ("multimodal", self.keys.multimodal.is_some()),
        ];
        self.place.refuse_any(&others, "cannot be combined with `repeated_prompt`", "keep one")?;
        Ok(Some(digest::of(name.as_bytes())))
    }

    fn prefix(
        &self,
        name: &str,
        groups: &mut Groups,
        warns: bool,
    ) -> Result<Option<Prefix>, InputError> {
        let place = self.place.key("prefix_length");
        let asked = place.within(self.keys.prefix_length.0 as f64, TOKENS)? as u32;
        if name.is_empty() {
            if asked > 0 && warns {
                place.warn("has no effect without `prefix_group`");
            }
            return Ok(None);
        }
        let tokens = if asked > 0 { asked } else { DEFAULT_PREFIX_TOKENS };
        let first = Prefix { group: groups.len() as u32, tokens };
        let prefix = *groups.entry(name.to_owned()).or_insert(first);
        if asked > 0 && asked != prefix.tokens && warns {
            let fixed = prefix.tokens;
            place.warn(format!("has no effect: the first client of `{name}` set it to {fixed}"));
        }
        Ok(Some(prefix))
    }
}

impl EntryKeys {
    fn multi_turn(&self) -> Option<&MultiTurnKeys> {
        self.reasoning.as_ref()?.multi_turn.as_ref()
    }

    fn has_member_prefixes(&self) -> bool {
        self.prefix_sharing == Some(PrefixSharing::PerMember)
    }

    fn labels(&self, member: u32) -> Client {
        let numbered = |name: &Text, is_numbered: bool| match is_numbered {
            true => format!("{}-{member}", name.0),
            false => name.0.clone(),
        };
        Client {
            id: numbered(&self.id, self.population.is_some()),
            tenant_id: self.tenant_id.0.clone(),
            slo_class: self.slo_class.0.clone(),
            model: self.model.0.clone(),
            adapter: self.adapter.0.clone(),
            prefix_group: numbered(&self.prefix_group, self.has_member_prefixes()),
            phase: self.phase.0.clone(),
            ttft_target: Some(SimDuration::from_micros(self.slo_target_us.0))
                .filter(|target| *target > SimDuration::ZERO),
            streaming: self.streaming.unwrap_or(false),
            rank: None,
        }
    }

    fn lengths(&self, place: &Place) -> Result<Lengths, InputError> {
        let (input_place, output_place) =
            (place.key("input_distribution"), place.key("output_distribution"));
        let (input, media) = match &self.multimodal {
            Some(keys) => {
                let place = place.key("multimodal");
                (keys.text(&place)?, keys.media(&place)?)
            }
            None => (
                input_place.required(&self.input_distribution)?.validate(&input_place)?,
                Vec::new(),
            ),
        };
        let output = output_place.required(&self.output_distribution)?.validate(&output_place)?;
        if input.min == 0 && media.is_empty() && self.prefix_group.0.is_empty() {
            input_place.warn("a prompt of 0 tokens is sent as 1 token");
        }
        if output.min == 0 {
            output_place.warn("a reply of 0 tokens is generated as 1 token");
        }
        let ratio = self.reasoning.as_ref().and_then(|it| it.reason_ratio_distribution.as_ref());
        let ratio_place = place.key("reasoning.reason_ratio_distribution");
        let reasoning = ratio.map(|ratio| ratio.validate(&ratio_place)).transpose()?;
        Ok(Lengths { input, output, media, reasoning })
    }

    fn rounds(&self, client: &Place) -> Result<Option<Rounds>, InputError> {
        let Some(turns) = self.multi_turn() else {
            if self.closed_loop.is_some_and(|closed| closed != (self.concurrency.0 > 0)) {
                client.key("closed_loop").warn("has no effect without `reasoning.multi_turn`");
            }
            return Ok(None);
        };
        let place = client.key("reasoning.multi_turn");
        let growth = turns.context_growth.0.as_str();
        if !["", "accumulate"].contains(&growth) {
            let message = format!("`{growth}` is not `accumulate`, so the context does not grow");
            place.key("context_growth").warn(message);
        }
        let count = place.key("max_rounds").within(turns.max_rounds.0 as f64, 1.0..=MAX_ROUNDS)?;
        Ok(Some(Rounds {
            count: count as u32,
            think_time: SimDuration::from_micros(turns.think_time_us.0),
            accumulates: growth == "accumulate",
            closed_loop: self.closed_loop.unwrap_or(true),
        }))
    }
}
