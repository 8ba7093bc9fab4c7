//! ServeGen's measurements of real clients (Xiang et al., 2025), summed up as cohorts.
//!
//! As in BLIS, ten minutes of each period of the day stand for it. The clients active then are
//! divided among the SLO classes, and those of each class become a cohort.

mod chunk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;
use fleetwarp_base::scalar::Whole;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Deserialize;
use serde_yaml::{Mapping, Value};

use super::Document;
use super::document::mapping;
use super::entry::SLO_CLASSES;
use super::place::Place;
use crate::inputs::consulted;
use chunk::{Chunk, DAY_S, Histogram, Histograms, Slot};

const SEED: u64 = 42;
const SLOT_S: u64 = 600;
/// How long one histogram of lengths holds.
const LENGTHS_S: u64 = 21_600;

/// Which data to read, and how to lay its periods out in time.
pub struct ServeGen {
    pub folder: PathBuf,
    /// How long each period sends.
    pub window_s: u32,
    /// The silence between two periods.
    pub drain_s: u32,
    /// With none, all three follow each other.
    pub period: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    Midnight,
    Morning,
    Afternoon,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `path`")]
struct BlockKeys {
    path: PathBuf,
    #[serde(default)]
    window_duration_secs: Whole,
    drain_timeout_secs: Option<Whole>,
    time_window: Option<Period>,
}

/// One chunk at one time of the day. Neither list is empty.
struct Member<'a> {
    /// From each day on which it was active then.
    slots: Vec<&'a Slot>,
    /// From each day on which it was active in those six hours.
    lengths: Vec<&'a Histograms>,
}

/// The top-level keys that a `servegen_data` block stands for, in a spec that lies in `beside`.
pub fn write_out(
    block: Value,
    base: &Path,
    beside: &Path,
    place: &Place,
) -> Result<Mapping, InputError> {
    let keys: BlockKeys = place.decode(block)?;
    let seconds = |key: &str, Whole(seconds)| place.key(key).within(seconds as f64, 0.0..=1e9);
    let window_s = seconds("window_duration_secs", keys.window_duration_secs)? as u32;
    let drain_s =
        keys.drain_timeout_secs.map(|it| seconds("drain_timeout_secs", it)).transpose()?;
    let data = ServeGen {
        folder: base.join(if consulted(&base.join(&keys.path)).exists() {
            keys.path
        } else {
            beside.join(keys.path)
        }),
        window_s: if window_s > 0 { window_s } else { ServeGen::WINDOW_S },
        drain_s: drain_s.map_or(ServeGen::DRAIN_S, |seconds| seconds as u32),
        period: keys.time_window,
    };
    Ok(mapping!("cohorts": data.cohorts(&chunk::read_all(&data.folder)?)?))
}

impl ServeGen {
    pub const WINDOW_S: u32 = 600;
    pub const DRAIN_S: u32 = 180;

    pub fn document(&self) -> Result<Document, InputError> {
        let chunks = chunk::read_all(&self.folder)?;
        let keys = mapping! {
            "seed": SEED,
            "category": if is_reasoning(&chunks) { "reasoning" } else { "" },
            "clients": [],
            "cohorts": self.cohorts(&chunks)?,
            "aggregate_rate": 0,
        };
        Ok(Document::new(&self.folder.display().to_string(), keys))
    }

    fn cohorts(&self, chunks: &[Chunk]) -> Result<Vec<Mapping>, InputError> {
        let (mut random, mut cohorts) = (ChaCha8Rng::seed_from_u64(SEED), Vec::new());
        for (index, (name, slot_s)) in (0..).zip(self.slots(chunks, &mut random)?) {
            let mut members = members(chunks, slot_s);
            members.shuffle(&mut random);
            for (first, class) in SLO_CLASSES.into_iter().enumerate().take(members.len()) {
                let members: Vec<_> = members[first..].iter().step_by(SLO_CLASSES.len()).collect();
                let mut cohort = mapping! {
                    "id": format!("{name}-{class}"),
                    "population": members.len(),
                    "slo_class": class,
                };
                cohort.extend(self.cohort(&members, index, is_reasoning(chunks)));
                cohorts.push(cohort);
            }
        }
        if cohorts.is_empty() {
            let problem = "has no client that is active at the times that stand for the day";
            return Err(InputError::new(self.folder.display(), "", problem, "give more chunks"));
        }
        Ok(cohorts)
    }

    /// Each period's name, and the second of the day at which its slot starts.
    fn slots(
        &self,
        chunks: &[Chunk],
        random: &mut ChaCha8Rng,
    ) -> Result<Vec<(&'static str, u64)>, InputError> {
        if is_reasoning(chunks) {
            if self.period.is_some() {
                let problem = "holds reasoning data, of which the busiest ten minutes are used";
                return Err(InputError::new(
                    self.folder.display(),
                    "",
                    problem,
                    "choose no period",
                ));
            }
            let slots = (0..DAY_S / SLOT_S).rev().map(|slot| slot * SLOT_S);
            let busiest = slots.max_by_key(|&slot_s| members(chunks, slot_s).len());
            return Ok(busiest.map(|slot_s| ("reasoning", slot_s)).into_iter().collect());
        }
        let periods = [
            (Period::Midnight, "midnight", 0),
            (Period::Morning, "morning", 8),
            (Period::Afternoon, "afternoon", 14),
        ];
        let slots = periods.map(|(period, name, hour)| {
            let slot_s = hour * 3_600 + random.random_range(0..3) * SLOT_S;
            self.period.is_none_or(|chosen| chosen == period).then_some((name, slot_s))
        });
        Ok(slots.into_iter().flatten().collect())
    }

    fn cohort(&self, members: &[&Member], period: u64, reasons: bool) -> Mapping {
        let lognormal = |tokens: fn(&Histograms) -> &Histogram| {
            let mu = average(members, |it| &it.lengths, |lengths| log_moments(tokens(lengths)).0);
            let sigma =
                average(members, |it| &it.lengths, |lengths| log_moments(tokens(lengths)).1);
            mapping!("type": "lognormal", "params": {"mu": mu, "sigma": sigma})
        };
        let mut cohort = mapping! {
            "arrival": if reasons { mapping!("process": "poisson") } else { arrival(members) },
            "input_distribution": lognormal(|lengths| &lengths.input),
            "output_distribution": lognormal(|lengths| &lengths.output),
            "streaming": true,
            "rate_fraction": 1,
            "spike": {
                "start_time_us": period * (u64::from(self.window_s) + u64::from(self.drain_s)) * 1_000_000,
                "duration_us": u64::from(self.window_s) * 1_000_000,
                "trace_rate": average(members, |it| &it.slots, |slot| slot.rate) * members.len() as f64,
            },
        };
        if reasons {
            cohort.extend(mapping! {
                "reasoning": {
                    "reason_ratio_distribution": {"type": "empirical", "params": percentages(members)},
                    "multi_turn": {"max_rounds": 1, "think_time_us": 0, "context_growth": ""},
                },
                "closed_loop": false,
            });
        }
        cohort
    }
}

fn is_reasoning(chunks: &[Chunk]) -> bool {
    chunks.iter().flat_map(|chunk| chunk.lengths.values()).any(|it| !it.reason_ratio.is_empty())
}

/// The chunks that are active in the slot on any day.
fn members(chunks: &[Chunk], slot_s: u64) -> Vec<Member<'_>> {
    let members = chunks.iter().map(|chunk| {
        let slots = chunk.slots.iter().filter(|slot| slot.start_s % DAY_S == slot_s);
        let is_near = |start_s: u64| start_s % DAY_S / LENGTHS_S == slot_s / LENGTHS_S;
        let lengths = chunk.lengths.iter().filter(|(start_s, _)| is_near(**start_s));
        Member { slots: slots.collect(), lengths: lengths.map(|(_, lengths)| lengths).collect() }
    });
    members.filter(|member| !member.slots.is_empty() && !member.lengths.is_empty()).collect()
}

/// The mean over the members of each one's mean over its `days`.
fn average<'a, T: 'a>(
    members: &[&'a Member<'a>],
    days: impl Fn(&'a Member<'a>) -> &'a [&'a T],
    value: impl Fn(&T) -> f64,
) -> f64 {
    let mean = |days: &[&T]| days.iter().map(|day| value(day)).sum::<f64>() / days.len() as f64;
    members.iter().map(|member| mean(days(member))).sum::<f64>() / members.len() as f64
}

fn arrival(members: &[&Member]) -> Mapping {
    let is_weibull = average(members, |it| &it.slots, |slot| f64::from(slot.is_weibull)) > 0.5;
    let shape = average(members, |it| &it.slots, |slot| slot.shape);
    let scale_us = average(members, |it| &it.slots, |slot| slot.scale_s) * 1e6;
    if shape == 0.0 || scale_us == 0.0 {
        return mapping!("process": "poisson");
    }
    mapping! {
        "process": if is_weibull { "weibull" } else { "gamma" },
        "cv": average(members, |it| &it.slots, |slot| slot.cv),
        "shape": shape,
        "scale": scale_us,
    }
}

/// The mean and the standard deviation of the logarithm of the counts above 0.
fn log_moments(tokens: &Histogram) -> (f64, f64) {
    let logs = tokens.iter().filter(|(count, _)| *count >= 1.0);
    let logs = logs.map(|&(count, weight)| (libm::log(count), weight));
    let total: f64 = logs.clone().map(|(_, weight)| weight).sum();
    let mean = logs.clone().map(|(log, weight)| log * weight).sum::<f64>() / total;
    let squares: f64 = logs.map(|(log, weight)| (log - mean) * (log - mean) * weight).sum();
    (mean, (squares / total).sqrt())
}

/// The weight of each whole percentage of reasoning.
fn percentages(members: &[&Member]) -> BTreeMap<u32, f64> {
    let mut weights = BTreeMap::new();
    for Member { lengths: days, .. } in members {
        for &(ratio, weight) in days.iter().flat_map(|lengths| &lengths.reason_ratio) {
            let percent = (ratio.min(1.0) * 100.0).round() as u32;
            *weights.entry(percent).or_default() += weight / (days.len() * members.len()) as f64;
        }
    }
    if weights.is_empty() { BTreeMap::from([(0, 1.0)]) } else { weights }
}
