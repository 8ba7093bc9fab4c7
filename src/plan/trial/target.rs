//! What a fleet must achieve, as in `ttft_p99<500ms` or `critical:attainment>99%`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::base::InputError;
use crate::fleet::report::page::rounded;
use crate::fleet::run::Run;
use crate::workload::Client;

const EXAMPLES: &str = "such as ttft_p99<500ms, itl_mean<30ms or critical:attainment>99%";
/// Enough requests for a mean, and for a percentile enough to have this many beyond it.
pub(super) const LEAST_REQUESTS: f64 = 1_000.0;
const REQUESTS_IN_THE_TAIL: f64 = 20.0;
/// The same for one window of a run. Asking for more would stretch it past a short peak.
const LEAST_IN_A_WINDOW: f64 = 200.0;
const IN_A_WINDOWS_TAIL: f64 = 10.0;
const MOST_REQUESTS: f64 = 2e6;

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    text: String,
    /// The SLO class that it is about, or `None` for all requests.
    pub class: Option<String>,
    pub measure: Measure,
    /// In milliseconds, or in percent for attainment.
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    Mean(Latency),
    Percentile(Latency, f64),
    /// The share of requests that meet their class's goodput targets.
    Attainment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Latency {
    Ttft,
    /// Every gap between two tokens.
    Itl,
    /// Each request's mean gap.
    Tpot,
    EndToEnd,
}

impl Target {
    pub fn covers(&self, client: &Client) -> bool {
        self.class.as_ref().is_none_or(|class| class == client.class())
    }

    /// Whether `run` has requests that it can be judged on.
    pub fn check(&self, run: &Run) -> Result<(), InputError> {
        let mut covered = run.clients().iter().filter(|client| self.covers(client)).peekable();
        if covered.peek().is_none() {
            let classes: BTreeSet<&str> = run.clients().iter().map(Client::class).collect();
            let remedy = format!("choose one of {}", Vec::from_iter(classes).join(", "));
            return Err(InputError::new("--slo", self, "no request has that class", remedy));
        }
        let has_goals = |client: &Client| run.measure().has_target(client.class());
        if self.measure == Measure::Attainment && !covered.any(has_goals) {
            let remedy = "give them by --slo-ttft, --slo-itl or --slo-e2e, or in the workload spec";
            return Err(InputError::new(
                "--slo",
                self,
                "its requests have no goodput targets",
                remedy,
            ));
        }
        Ok(())
    }

    pub fn is_met(&self, figure: f64) -> bool {
        self.margin(figure) >= 0.0
    }

    /// How far `figure` is on the good side of the limit, as a share of the limit.
    pub fn margin(&self, figure: f64) -> f64 {
        let above = figure / self.limit - 1.0;
        if self.measure == Measure::Attainment { above } else { -above }
    }

    pub fn latency(&self) -> Option<Latency> {
        match self.measure {
            Measure::Mean(latency) | Measure::Percentile(latency, _) => Some(latency),
            Measure::Attainment => None,
        }
    }

    pub fn is_between_tokens(&self) -> bool {
        matches!(self.latency(), Some(Latency::Itl | Latency::Tpot))
    }

    /// The share of requests that may miss the limit, or `None` for a mean.
    pub fn allowance(&self) -> Option<f64> {
        match self.measure {
            Measure::Mean(_) => None,
            Measure::Percentile(_, percent) => Some(1.0 - percent / 100.0),
            Measure::Attainment => Some(1.0 - self.limit / 100.0),
        }
    }

    /// How many requests it takes to judge it.
    pub fn requests_needed(&self) -> f64 {
        self.requests_for(REQUESTS_IN_THE_TAIL, LEAST_REQUESTS)
    }

    pub fn requests_in_a_window(&self) -> u64 {
        self.requests_for(IN_A_WINDOWS_TAIL, LEAST_IN_A_WINDOW).round() as u64
    }

    fn requests_for(&self, in_the_tail: f64, least: f64) -> f64 {
        let for_tail = self.allowance().filter(|it| *it > 0.0).map(|it| in_the_tail / it);
        for_tail.unwrap_or(0.0).clamp(least, MOST_REQUESTS)
    }

    pub fn unit(&self) -> &'static str {
        if self.measure == Measure::Attainment { "%" } else { "ms" }
    }

    /// A figure for it, with its unit.
    pub fn show(&self, figure: f64) -> String {
        match self.measure {
            _ if !figure.is_finite() => "too many lost".to_owned(),
            Measure::Attainment => format!("{:.2}%", figure.clamp(0.0, 100.0)),
            _ => format!("{} ms", rounded(figure.max(0.0))),
        }
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let at = text.rfind(['<', '>']);
        let at = at.ok_or_else(|| format!("has no limit; put a target in quotes, {EXAMPLES}"))?;
        let (subject, limit) = (&text[..at], text[at + 1..].trim_start_matches('=').trim());
        let (class, name) = match subject.rsplit_once(':') {
            Some((class, name)) => (Some(class.trim().to_owned()), name),
            None => (None, subject),
        };
        let name = name.trim().to_ascii_lowercase();
        let measure = measure(&name, class.is_some()).ok_or_else(|| {
            format!(
                "`{name}` cannot be measured; write attainment, or ttft, itl, tpot or e2e with \
                 _mean or a percentile, {EXAMPLES}"
            )
        })?;
        let limit = match (measure, text[at..].starts_with('>')) {
            (Measure::Attainment, true) => percentage(limit)?,
            (Measure::Attainment, false) => return Err("attainment takes `>`".to_owned()),
            (_, true) => return Err("a latency takes `<`".to_owned()),
            (_, false) => milliseconds(limit)?,
        };
        Ok(Target { text: text.trim().to_owned(), class, measure, limit })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

fn measure(name: &str, has_class: bool) -> Option<Measure> {
    if name == "attainment" {
        return Some(Measure::Attainment);
    }
    let (latency, statistic) = name.trim_end_matches("_ms").split_once('_')?;
    let latency = match latency {
        "ttft" => Latency::Ttft,
        // A class's ITL is that of each request, here as in a run's results.
        "itl" if has_class => Latency::Tpot,
        "itl" => Latency::Itl,
        "tpot" => Latency::Tpot,
        "e2e" => Latency::EndToEnd,
        _ => return None,
    };
    if statistic == "mean" {
        return Some(Measure::Mean(latency));
    }
    let percent: f64 = statistic.strip_prefix('p')?.parse().ok()?;
    (percent > 0.0 && percent < 100.0).then_some(Measure::Percentile(latency, percent))
}

fn milliseconds(text: &str) -> Result<f64, String> {
    let duration = humantime::parse_duration(text).ok();
    let ms =
        duration.map(|it| it.as_micros() as f64 / 1e3).filter(|ms| (1e-3..=864e5).contains(ms));
    ms.ok_or_else(|| {
        format!("`{text}` is not a duration of up to a day; write it like 500ms or 2s")
    })
}

fn percentage(text: &str) -> Result<f64, String> {
    let percent = text.strip_suffix('%').and_then(|number| number.trim().parse().ok());
    let percent = percent.filter(|percent| *percent > 0.0 && *percent <= 100.0);
    percent.ok_or_else(|| format!("`{text}` is not a percentage; write it like 99.5%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_read_as_people_write_them() {
        for (text, class, measure, limit) in [
            ("ttft_p99<500ms", None, Measure::Percentile(Latency::Ttft, 99.0), 500.0),
            (" E2E_p99.9 <= 1.5s", None, Measure::Percentile(Latency::EndToEnd, 99.9), 1500.0),
            ("a:b:itl_mean_ms<30ms", Some("a:b"), Measure::Mean(Latency::Tpot), 30.0),
            ("batch: attainment >= 95 %", Some("batch"), Measure::Attainment, 95.0),
        ] {
            let target: Target = text.parse().unwrap();
            assert_eq!((target.class.as_deref(), target.measure), (class, measure));
            assert_eq!(target.limit, limit);
        }
    }

    #[test]
    fn a_target_that_could_be_misread_is_refused() {
        for text in [
            "ttft_p99",
            "ttft<1s",
            "ttft_p999<1s",
            "ttft_pnan<1s",
            "ttft_p99<500",
            "ttft_p99<0s",
            "ttft_p99>1s",
            "attainment>0.99",
            "attainment<99%",
            "ttft_p99<1s,itl_p99<1s",
        ] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
