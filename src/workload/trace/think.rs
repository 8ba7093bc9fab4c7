//! The pause before a round of a closed loop, in the syntax of BLIS's `--think-time-dist`.

use std::str::FromStr;

use fleetwarp_base::{duration, number};
use fleetwarp_warp::{SimDuration, digest};

use crate::Turn;
use crate::random::{Purpose, stream};
use crate::sample::Sampler;

const SYNTAX: &str = "write constant:value=500ms or lognormal:mu=2.0,sigma=0.6,min=3s,max=30s";
/// A day. A lognormal draw has no bound of its own.
const LONGEST: SimDuration = SimDuration::from_micros(86_400_000_000);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ThinkTime {
    Constant(SimDuration),
    /// `mu` and `sigma` describe the logarithm of seconds.
    Lognormal {
        mu: f64,
        sigma: f64,
        min: SimDuration,
        max: SimDuration,
    },
}

impl ThinkTime {
    pub fn before(&self, turn: Turn, seed: u64) -> SimDuration {
        match *self {
            ThinkTime::Constant(pause) => pause,
            ThinkTime::Lognormal { mu, sigma, min, max } => {
                let mut sampler = Sampler::new(stream(seed, Purpose::ThinkTime, digest::of(turn)));
                let seconds = libm::exp(mu + sigma * sampler.normal());
                SimDuration::from_micros_f64(seconds * 1e6).clamp(min, max)
            }
        }
    }
}

impl FromStr for ThinkTime {
    type Err = String;

    fn from_str(text: &str) -> Result<ThinkTime, String> {
        let (kind, settings) = text.split_once(':').ok_or(SYNTAX)?;
        let keys: &[&str] = match kind.trim() {
            "constant" => &["value"],
            "lognormal" => &["mu", "sigma", "min", "max"],
            _ => return Err(SYNTAX.to_owned()),
        };
        let mut values = [None; 4];
        for setting in settings.split(',') {
            let (key, value) = setting.split_once('=').ok_or(SYNTAX)?;
            let unknown = || format!("`{key}` is not one of its keys; {SYNTAX}");
            let place = keys.iter().position(|known| *known == key.trim()).ok_or_else(unknown)?;
            values[place] = Some(value.trim());
        }
        match values {
            [Some(value), None, None, None] if keys.len() == 1 => {
                duration(value).map(ThinkTime::Constant)
            }
            [Some(mu), Some(sigma), min, max] => {
                let min = min.map_or(Ok(SimDuration::ZERO), duration)?;
                let max = max.map(duration).transpose()?.filter(|max| *max > SimDuration::ZERO);
                let (mu, sigma, max) = (number(mu)?, number(sigma)?, max.unwrap_or(LONGEST));
                if sigma < 0.0 || min > max {
                    return Err("keep sigma at 0 or more, and min at most max".to_owned());
                }
                Ok(ThinkTime::Lognormal { mu, sigma, min, max })
            }
            _ => Err(SYNTAX.to_owned()),
        }
    }
}

fn number(text: &str) -> Result<f64, String> {
    number::real(text).ok_or_else(|| format!("`{text}` is not a number; {SYNTAX}"))
}

/// A bare number is in milliseconds.
fn duration(text: &str) -> Result<SimDuration, String> {
    let pause = duration::parse_or_count(text, "ms").filter(|pause| *pause <= LONGEST);
    pause.ok_or_else(|| format!("`{text}` is not a pause from 0 to a day"))
}
