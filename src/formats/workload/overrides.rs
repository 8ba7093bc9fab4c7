//! Settings beside a spec. Each wins where it has one meaning, and is refused where not.

use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_base::bounded::within;
use fleetwarp_workload::spec::{
    ClientSpec, Lengths, Prefix, SCALE_IT, Timing, TokenDistribution, WorkloadSpec,
};

use super::arrival::RATES;
use super::tokens::TOKENS;
use super::{LengthOptions, Spacing};
use crate::catalog;

const EDIT_IT: &str = "leave the flag out and edit the spec";

/// Makes `rate` the total of its clients, who keep their shares.
pub fn set_rate(spec: &mut WorkloadSpec, rate: f64) -> Result<(), InputError> {
    let rate = within("‹rate›", "", rate, RATES)?;
    let rates = spec.clients.iter().map(|client| Some(1e6 / client.gaps()?.mean_us()));
    let total = if spec.is_steady() { rates.sum() } else { spec.aggregate_rate };
    let cause = "has closed-loop users, or varies and has no `aggregate_rate` that all share";
    spec.scale_rate(rate / total.ok_or_else(|| spec.refusal("‹rate›", cause, SCALE_IT))?)
}

pub fn set_spacing(spec: &mut WorkloadSpec, spacing: Spacing) -> Result<(), InputError> {
    if spec.clients.iter().any(|client| client.gaps().is_none()) {
        let cause = "has closed-loop users, single sessions or counted windows";
        return Err(spec.refusal("‹arrival›", cause, EDIT_IT));
    }
    for client in &mut spec.clients {
        if let Timing::Flow(flow) = &mut client.timing {
            flow.gaps = spacing.gaps(flow.gaps.mean_us());
        }
    }
    Ok(())
}

pub fn set_prefix(spec: &mut WorkloadSpec, tokens: u32) -> Result<(), InputError> {
    let setting = "‹prefix_tokens›";
    within(setting, "", tokens.into(), TOKENS)?;
    if spec.clients.iter().any(|client| client.prefix.is_some()) {
        return Err(spec.refusal(setting, "has prefix groups of its own", EDIT_IT));
    }
    for client in spec.clients.iter_mut().filter(|_| tokens > 0) {
        client.prefix = Some(Prefix { group: 0, tokens });
        client.labels.prefix_group = "shared".to_owned();
    }
    Ok(())
}

/// Replaces the lengths of the prompts and of the replies, where a setting is given for them.
/// `base` has the spread that goes with a mean alone.
pub fn set_lengths(
    spec: &mut WorkloadSpec,
    [prompt, output]: [LengthOptions; 2],
    base: catalog::Lengths,
) -> Result<(), InputError> {
    let has_media = lengths_mut(spec).any(|lengths| !lengths.media.is_empty());
    if has_media && prompt != LengthOptions::default() {
        return Err(spec.refusal("‹prompt_tokens›", "has prompts with media", EDIT_IT));
    }
    set_side(spec, "‹prompt_tokens›", prompt, base, |lengths| &mut lengths.input)?;
    let before = Vec::from_iter(spec.clients.iter().map(|it| it.lengths.default_timeout()));
    set_side(spec, "‹output_tokens›", output, base, |lengths| &mut lengths.output)?;
    // A timeout that was the default for the spec's replies becomes the one for these.
    for (client, default) in spec.clients.iter_mut().zip(before) {
        if client.timeout == Some(default) {
            client.timeout = Some(client.lengths.default_timeout());
        }
    }
    Ok(())
}

fn set_side(
    spec: &mut WorkloadSpec,
    setting: &str,
    typed: LengthOptions,
    base: catalog::Lengths,
    side: fn(&mut Lengths) -> &mut TokenDistribution,
) -> Result<(), InputError> {
    if typed == LengthOptions::default() {
        return Ok(());
    }
    if typed.mean.is_none() {
        let cause = "has a distribution that a spread or a bound alone cannot replace";
        return Err(spec.refusal(setting, cause, "give the mean too, or edit the spec"));
    }
    let first = lengths_mut(spec).next().map(|lengths| side(lengths).clone());
    if lengths_mut(spec).any(|lengths| Some(&*side(lengths)) != first.as_ref()) {
        return Err(spec.refusal(setting, "has clients or windows of different lengths", EDIT_IT));
    }
    let distribution = typed.over(base, setting, &mut spec.warnings)?;
    lengths_mut(spec).for_each(|lengths| *side(lengths) = distribution.clone());
    Ok(())
}

/// Those of every client and window.
fn lengths_mut(spec: &mut WorkloadSpec) -> impl Iterator<Item = &mut Lengths> {
    spec.clients.iter_mut().flat_map(|ClientSpec { timing, lengths, .. }| {
        let lanes = if let Timing::Quotas(lanes) = timing { &mut lanes[..] } else { &mut [] };
        let windows = lanes.iter_mut().flat_map(Arc::make_mut).map(|quota| &mut quota.lengths);
        windows.chain([lengths]).map(Arc::make_mut)
    })
}
