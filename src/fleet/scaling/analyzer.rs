//! BLIS's autoscaler, for pools that do the same work: its two analyzers and its windows.

use fleetwarp_warp::{SimDuration, SimTime};

use super::fleet_state::FleetState;
use super::rules::Decision;
use super::{Analyzer, Autoscaler, Observation, Plan, TokenAnalyzer};

/// One of the pools.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub pool: u32,
    pub current: u32,
    pub slots: u32,
    pub engines_per_replica: u32,
    /// Of one engine.
    pub kv_tokens: f64,
}

/// Whether every tick has asked to grow or to shrink, and since when.
#[derive(Clone, Copy, Debug, Default)]
pub struct Signal(Option<(bool, SimTime)>);

/// How much to add or remove, in a unit of which `size` gives each replica's worth.
struct Need<'a> {
    amount: f64,
    size: &'a dyn Fn(&Variant) -> f64,
}

pub fn variants(plan: &Plan, fleet: &FleetState, pools: &[u32]) -> Vec<Variant> {
    let variant = |&pool: &u32| {
        let members = &plan.pools[pool as usize];
        Variant {
            pool,
            current: fleet.counts(pool).current(),
            slots: members.replicas.len() as u32,
            engines_per_replica: members.engines,
            kv_tokens: members.kv_tokens as f64,
        }
    };
    pools.iter().map(variant).collect()
}

/// `variants` go from the cheapest to the dearest.
pub fn decide(
    settings: &Autoscaler,
    variants: &[Variant],
    seen: &Observation,
    now: SimTime,
    signal: &mut Signal,
) -> Option<Decision> {
    let lasting = signal.0.take();
    let quiet =
        if seen.running + seen.queued == 0 { now - seen.last_request } else { SimDuration::ZERO };
    if settings.idle.is_some_and(|idle| quiet >= idle) {
        let sizes = variants.iter().filter(|it| it.current > 0).map(|it| (it.pool, 0)).collect();
        return decision(sizes, format!("no request for {} s", quiet.micros() / 1_000_000));
    }
    if total(variants) == 0 && (settings.min_replicas > 0 || quiet < settings.interval) {
        return wake(settings, variants);
    }
    if let Some(short @ 1..) = settings.min_replicas.checked_sub(total(variants)) {
        let sizes = grow(variants, Need { amount: short.into(), size: &|_| 1.0 });
        return decision(sizes, format!("the minimum is {}", settings.min_replicas));
    }
    let (grows, proposal) = analyse(settings, variants, seen)?;
    let since = lasting.filter(|(grew, _)| *grew == grows).map_or(now, |(_, since)| since);
    if now - since >= if grows { settings.up_window } else { settings.down_window } {
        return Some(proposal);
    }
    signal.0 = Some((grows, since));
    None
}

/// The first replicas, if there are none.
pub fn wake(settings: &Autoscaler, variants: &[Variant]) -> Option<Decision> {
    let need = Need { amount: settings.min_replicas.max(1).into(), size: &|_| 1.0 };
    let sizes = if total(variants) == 0 { grow(variants, need) } else { Vec::new() };
    decision(sizes, "a request found no instance".to_owned())
}

/// Whether to grow, and to what.
fn analyse(
    settings: &Autoscaler,
    variants: &[Variant],
    seen: &Observation,
) -> Option<(bool, Decision)> {
    let sum = |term: &dyn Fn(&Variant) -> f64| variants.iter().map(term).sum::<f64>();
    let load = |variant: &Variant| seen.pools[variant.pool as usize];
    let (grows, sizes, cause) = match settings.analyzer {
        Analyzer::InFlight { target } => {
            let requests = sum(&|it| load(it).in_flight as f64) + seen.queued as f64;
            let excess = (requests / target).ceil() - f64::from(total(variants));
            let need = Need { amount: excess.abs(), size: &|_| 1.0 };
            let sizes = match excess > 0.0 {
                true => grow(variants, need),
                false => shrink(variants, need, settings.min_replicas),
            };
            let noun = if requests == 1.0 { "request" } else { "requests" };
            (excess > 0.0, sizes, format!("{requests} {noun} in flight, for {target} a replica"))
        }
        Analyzer::Tokens(TokenAnalyzer {
            usable_share,
            grow_above,
            shrink_below,
            prompt_tokens,
        }) => {
            let size =
                &|it: &Variant| it.kv_tokens * f64::from(it.engines_per_replica) * usable_share;
            let waiting = sum(&|it| load(it).waiting as f64) + seen.queued as f64;
            let demand = sum(&|it| load(it).kv_usage_ppm as f64 / 1e6 * it.kv_tokens)
                + waiting * prompt_tokens;
            let supply = sum(&|it| f64::from(load(it).engines) * it.kv_tokens * usable_share);
            let promised = sum(&|it| f64::from(it.current) * size(it));
            let (required, spare) =
                (demand / grow_above - promised, supply - demand / shrink_below);
            let largest = variants.iter().filter(|it| it.current > 0).map(size).fold(0.0, f64::max);
            let cause = |supply: f64, side: &str, bound: f64| {
                let (share, bound) = (100.0 * demand / supply.max(1.0), 100.0 * bound);
                format!("KV demand is {share:.0}% of supply, {side} {bound:.0}%")
            };
            if required > 0.0 {
                let sizes = grow(variants, Need { amount: required, size });
                (true, sizes, cause(promised, "above", grow_above))
            } else if spare > largest {
                let least = settings.min_replicas.max(1);
                let sizes = shrink(variants, Need { amount: spare, size }, least);
                (false, sizes, cause(supply, "below", shrink_below))
            } else {
                return None;
            }
        }
    };
    Some((grows, decision(sizes, cause)?))
}

/// Covers the need from the cheapest pool, and from the next when that one is full.
fn grow(variants: &[Variant], Need { mut amount, size }: Need) -> Vec<(u32, u32)> {
    let more = |variant: &Variant| {
        let added = ((amount / size(variant)).ceil() as u32).min(variant.slots - variant.current);
        amount -= f64::from(added) * size(variant);
        (added > 0).then_some((variant.pool, variant.current + added))
    };
    variants.iter().filter_map(more).collect()
}

/// Takes whole replicas from the dearest pool, and from the next when that one is empty.
fn shrink(variants: &[Variant], Need { mut amount, size }: Need, least: u32) -> Vec<(u32, u32)> {
    let mut removable = total(variants).saturating_sub(least);
    let mut sizes = Vec::new();
    for variant in variants.iter().rev() {
        let removed = ((amount / size(variant)) as u32).min(variant.current).min(removable);
        sizes.extend((removed > 0).then_some((variant.pool, variant.current - removed)));
        if removed < variant.current {
            break;
        }
        amount -= f64::from(removed) * size(variant);
        removable -= removed;
    }
    sizes
}

fn total(variants: &[Variant]) -> u32 {
    variants.iter().map(|variant| variant.current).sum()
}

fn decision(sizes: Vec<(u32, u32)>, cause: String) -> Option<Decision> {
    (!sizes.is_empty()).then_some(Decision { sizes, cause })
}
