//! The little of PromQL that llm-d's and vLLM production-stack's recipes use: one series, alone or
//! under `sum`, `max` or `avg`, with label matchers, constant divisors and `or vector(0)`.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use crate::spec::release::Release;
use crate::warp::SimDuration;
use Aggregate::{Avg, Max, Sum};

/// Each series with its names, the present one first, and the aggregates that routers can give.
/// Names that start with `epp_` or `igw_` are those that llm-d's guides have an adapter give an HPA.
const SERIES: [(Series, &[&str], &[Aggregate]); 8] = [
    (
        Series::Queued,
        &[
            "llm_d_epp_flow_control_queue_size",
            "inference_extension_flow_control_queue_size",
            "epp_queue_size",
            "igw_queue_depth",
        ],
        &[Sum],
    ),
    (
        Series::Running,
        &[
            "llm_d_epp_request_running",
            "inference_objective_running_requests",
            "epp_running_requests",
            "igw_running_requests",
        ],
        &[Sum],
    ),
    (
        Series::Saturation,
        &[
            "llm_d_epp_flow_control_pool_saturation",
            "inference_extension_flow_control_pool_saturation",
        ],
        &[Max],
    ),
    (Series::InFlightRequests, &["llm_d_epp_inflight_requests"], &[Sum, Max, Avg]),
    (Series::InFlightTokens, &["llm_d_epp_inflight_tokens"], &[Sum, Avg]),
    (Series::KvUsage, &["vllm:kv_cache_usage_perc", OLD_KV_USAGE], &[Sum, Max, Avg]),
    (Series::EngineWaiting, &["vllm:num_requests_waiting"], &[Sum, Max, Avg]),
    (Series::EngineRunning, &["vllm:num_requests_running"], &[Sum, Max, Avg]),
];

/// vLLM hides it from 0.11 (0.11.0, `v1/metrics/loggers.py:213`), and 0.12 does not have it.
const OLD_KV_USAGE: &str = "vllm:gpu_cache_usage_perc";

/// Labels that part the requests of one deployment, where others tell deployments or pods apart.
const NARROWING_LABELS: [&str; 5] = ["priority", "fairness_id", "objective", "engine", "stage"];
/// Labels that have one value in a fleet, so that they neither name a pool nor part a series.
const FLEET_LABELS: [&str; 5] =
    ["namespace", "model_name", "model", "inference_pool", "producer_name"];
/// Bounds the work of taking a query apart.
const MAX_LENGTH: usize = 4096;

const MATCHER: &str = r#"(\w+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"#;
static ONE_MATCHER: LazyLock<Regex> = LazyLock::new(|| pattern(MATCHER));
static SELECTOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"\{{(?:\s*{MATCHER}\s*,?)*\s*\}}")));
static OR_ZERO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bor\s+(?:on\s*\(\s*\)\s*)?vector\s*\(\s*0\s*\)$"));
static GROUPING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"\bby\s*\((?:\s*(?:{})\s*,?)+\s*\)", FLEET_LABELS.join("|")))
});
/// production-stack's test for traffic, without its spaces.
static HAS_TRAFFIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^sum\(rate\(vllm:num_incoming_requests_total\[(\w+)\]\)(?:>bool0\)|\)>bool0)$")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub series: Series,
    pub aggregate: Option<Aggregate>,
    pub divisor: f64,
    /// It is zero, not absent, when no instance reports the series.
    pub defaults_to_zero: bool,
    matchers: Vec<Matcher>,
    has_old_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// Requests in flow control's queues.
    Queued,
    /// Requests that routers have sent and not seen end.
    Running,
    Saturation,
    /// 1 if a request has arrived within the window, and 0 otherwise.
    HasTraffic {
        window: SimDuration,
    },
    /// The same as `Running`, by endpoint. A request counts on its prefiller too.
    InFlightRequests,
    InFlightTokens,
    KvUsage,
    EngineWaiting,
    EngineRunning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Sum,
    Max,
    Avg,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Matcher {
    label: String,
    pub is_negated: bool,
    pub is_pattern: bool,
    /// Without its quotes.
    pub value: String,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("our own pattern is valid")
}

impl Query {
    /// An error is a problem and its remedy.
    pub(super) fn parse(text: &str) -> Result<Query, (String, String)> {
        let unknown_form = || {
            let remedy = "write one series under `sum`, `max` or `avg`, with an optional constant \
                          divisor and `or vector(0)`";
            ("is beyond the PromQL that is simulated".to_owned(), remedy.to_owned())
        };
        if text.len() > MAX_LENGTH {
            return Err(unknown_form());
        }
        let bare = GROUPING.replace(&SELECTOR.replace(text, ""), "").into_owned();
        if let Some(found) = HAS_TRAFFIC.captures(&bare.replace(char::is_whitespace, "")) {
            let window = humantime::parse_duration(&found[1]).map_err(|_| unknown_form())?;
            let window = SimDuration::from_micros_f64(window.as_secs_f64() * 1e6);
            return Ok(Query::of(Series::HasTraffic { window }, Some(Sum), Vec::new()));
        }
        let Parts { name, aggregate, divisor, defaults_to_zero } =
            Parts::of(&bare).ok_or_else(unknown_form)?;
        let (series, aggregates) = series_named(name, |known| known == name)?;
        if let Some(aggregate) = aggregate.filter(|it| !aggregates.contains(it)) {
            let problem = format!("`{}` of `{name}` is not simulated", aggregate.name());
            return Err((problem, format!("use `{}`", aggregates[0].name())));
        }
        let matchers = ONE_MATCHER.captures_iter(text).map(|found| Matcher {
            label: found[1].to_owned(),
            is_negated: found[2].starts_with('!'),
            is_pattern: found[2].ends_with('~'),
            value: found[3][1..found[3].len() - 1].replace(r"\\", r"\"),
        });
        let query = Query::of(series, aggregate, matchers.collect());
        Ok(Query { divisor, defaults_to_zero, has_old_name: name == OLD_KV_USAGE, ..query })
    }

    /// What an HPA reads for a metric, which is the sum of its series. Google's adapter puts a name
    /// between bars, and others write its colon as an underscore.
    pub(super) fn of_metric(
        name: &str,
        labels: impl Iterator<Item = (String, String)>,
    ) -> Result<Query, (String, String)> {
        let name = name.split('|').nth(1).unwrap_or(name);
        let is_it = |known: &str| known.replace(':', "_") == name.replace(':', "_");
        let (series, aggregates) = series_named(name, is_it)?;
        let matchers = labels.map(|(label, value)| {
            let label = label.rsplit(".labels.").next().unwrap_or_default().to_owned();
            Matcher { label, is_negated: false, is_pattern: false, value }
        });
        let query = Query::of(series, Some(aggregates[0]), matchers.collect());
        Ok(Query { has_old_name: is_it(OLD_KV_USAGE), ..query })
    }

    fn of(series: Series, aggregate: Option<Aggregate>, matchers: Vec<Matcher>) -> Query {
        Query {
            series,
            aggregate,
            divisor: 1.0,
            defaults_to_zero: false,
            matchers,
            has_old_name: false,
        }
    }

    /// The name that it reads, if vLLM's `release` does not export it, and the name that it does.
    pub fn renamed_by(&self, release: &Release) -> Option<[&'static str; 2]> {
        (self.has_old_name && release.is_at_least([0, 11, 0]))
            .then_some([OLD_KV_USAGE, self.series.name()])
    }

    pub fn model_matchers(&self) -> impl Iterator<Item = &Matcher> {
        self.matchers.iter().filter(|it| it.label == "model_name")
    }

    /// Its matchers whose values may name a pool.
    pub fn selectors(&self) -> impl Iterator<Item = &Matcher> {
        let is_selector = |it: &&Matcher| {
            !FLEET_LABELS.iter().chain(&NARROWING_LABELS).any(|label| *label == it.label)
        };
        self.matchers.iter().filter(is_selector)
    }

    pub(super) fn ignored_labels(&self) -> impl Iterator<Item = &str> {
        let labels = self.matchers.iter().map(|matcher| matcher.label.as_str());
        labels.filter(|label| NARROWING_LABELS.contains(label))
    }
}

fn series_named(
    name: &str,
    is_it: impl Fn(&str) -> bool,
) -> Result<(Series, &'static [Aggregate]), (String, String)> {
    let found = SERIES.iter().find(|(_, names, _)| names.iter().any(|known| is_it(known)));
    found.map(|&(series, _, aggregates)| (series, aggregates)).ok_or_else(|| {
        let known = SERIES.map(|it| it.1[0]).join(", ");
        (format!("`{name}` is not simulated"), format!("use one of {known}"))
    })
}

impl Series {
    fn name(self) -> &'static str {
        SERIES.iter().find(|it| it.0 == self).map_or("", |it| it.1[0])
    }

    /// Whether each of vLLM's engines exports it. Each data-parallel rank is an engine.
    pub fn is_of_engines(self) -> bool {
        matches!(self, Series::KvUsage | Series::EngineWaiting | Series::EngineRunning)
    }
}

impl Matcher {
    /// Whether its label tells one workload's pods from another's.
    pub fn picks_pods(&self) -> bool {
        ["pod", "role", "endpoint", "deployment"].iter().any(|part| self.label.contains(part))
    }
}

/// What is left of a query without its matchers, once it is peeled from the outside in.
struct Parts<'a> {
    name: &'a str,
    aggregate: Option<Aggregate>,
    divisor: f64,
    defaults_to_zero: bool,
}

impl<'a> Parts<'a> {
    fn of(text: &'a str) -> Option<Parts<'a>> {
        let mut parts =
            Parts { name: text, aggregate: None, divisor: 1.0, defaults_to_zero: false };
        loop {
            let text = parts.name.trim();
            let quotient = text.rsplit_once('/').and_then(|(dividend, divisor)| {
                Some((dividend, divisor.trim().parse::<f64>().ok()?))
            });
            if let Some(found) = OR_ZERO.find(text) {
                (parts.name, parts.defaults_to_zero) = (&text[..found.start()], true);
            } else if let Some((dividend, divisor)) = quotient {
                (parts.name, parts.divisor) = (dividend, parts.divisor * divisor);
            } else if let Some((function, inner)) =
                text.strip_suffix(')').and_then(|it| it.split_once('('))
            {
                parts.name = inner;
                if !function.is_empty() {
                    let named = [Sum, Max, Avg].into_iter().find(|it| it.name() == function.trim());
                    parts.aggregate = Some(named.filter(|_| parts.aggregate.is_none())?);
                }
            } else {
                let is_name =
                    text.chars().all(|it| it.is_ascii_alphanumeric() || "_:".contains(it));
                let is_sound = is_name && parts.divisor.is_normal() && parts.divisor > 0.0;
                return is_sound.then_some(Parts { name: text, ..parts });
            }
        }
    }
}

impl Aggregate {
    fn name(self) -> &'static str {
        match self {
            Sum => "sum",
            Max => "max",
            Avg => "avg",
        }
    }
}

/// Without its matchers.
impl fmt::Display for Query {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.series.name();
        match (self.series, self.aggregate) {
            (Series::HasTraffic { .. }, _) => write!(formatter, "the test for traffic")?,
            (_, Some(aggregate)) => write!(formatter, "{}({name})", aggregate.name())?,
            (_, None) => write!(formatter, "{name}")?,
        }
        if self.divisor == 1.0 { Ok(()) } else { write!(formatter, " / {}", self.divisor) }
    }
}
