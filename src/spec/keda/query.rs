//! The little of PromQL that llm-d's recipes use: one series under `sum`, `max` or `avg`, with
//! label matchers, constant divisors and `or vector(0)`.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

use Aggregate::{Avg, Max, Sum};

/// Each series with its names, the present one first, and the aggregates that routers can give.
const SERIES: [(Series, &[&str], &[Aggregate]); 7] = [
    (
        Series::Queued,
        &["llm_d_epp_flow_control_queue_size", "inference_extension_flow_control_queue_size"],
        &[Sum],
    ),
    (
        Series::Running,
        &["llm_d_epp_request_running", "inference_objective_running_requests"],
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
    (Series::InFlightTokens, &["llm_d_epp_inflight_tokens"], &[Sum, Avg]),
    (Series::KvUsage, &["vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc"], &[Sum, Max, Avg]),
    (Series::EngineWaiting, &["vllm:num_requests_waiting"], &[Sum, Max, Avg]),
    (Series::EngineRunning, &["vllm:num_requests_running"], &[Sum, Max, Avg]),
];

/// Labels that part the requests of one deployment, where others tell deployments or pods apart.
const NARROWING_LABELS: [&str; 5] = ["priority", "fairness_id", "objective", "engine", "stage"];
/// Bounds the work of taking a query apart.
const MAX_LENGTH: usize = 4096;

const MATCHER: &str = r#"(\w+)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"#;
static ONE_MATCHER: LazyLock<Regex> = LazyLock::new(|| pattern(MATCHER));
static SELECTOR: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"\{{(?:\s*{MATCHER}\s*,?)*\s*\}}")));
static OR_ZERO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\bor\s+(?:on\s*\(\s*\)\s*)?vector\s*\(\s*0\s*\)$"));

#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub series: Series,
    pub aggregate: Aggregate,
    pub divisor: f64,
    /// It is zero, not absent, when no instance reports the series.
    pub defaults_to_zero: bool,
    matchers: Vec<Matcher>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// Requests in flow control's queues.
    Queued,
    /// Requests that routers have sent and not seen end.
    Running,
    Saturation,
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
struct Matcher {
    label: String,
    is_negated: bool,
    value: String,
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
        let bare = SELECTOR.replace(text, "");
        let parts = Parts::of(&bare).filter(|_| text.len() <= MAX_LENGTH);
        let Some(Parts { name, aggregate: Some(aggregate), divisor, defaults_to_zero }) = parts
        else {
            return Err(unknown_form());
        };
        let Some(&(series, _, aggregates)) = SERIES.iter().find(|it| it.1.contains(&name)) else {
            let known = SERIES.map(|it| it.1[0]).join(", ");
            return Err((format!("`{name}` is not simulated"), format!("use one of {known}")));
        };
        if !aggregates.contains(&aggregate) {
            let problem = format!("`{}` of `{name}` is not simulated", aggregate.name());
            return Err((problem, format!("use `{}`", aggregates[0].name())));
        }
        let matchers = ONE_MATCHER.captures_iter(text).map(|found| Matcher {
            label: found[1].to_owned(),
            is_negated: found[2].starts_with('!'),
            value: found[3].to_owned(),
        });
        Ok(Query { series, aggregate, divisor, defaults_to_zero, matchers: matchers.collect() })
    }

    /// The values that its matchers ask pods' labels to have, which may name a pool.
    pub fn selected_pods(&self) -> impl Iterator<Item = &str> {
        let is_of_pods = |label: &str| {
            ["pod", "role", "endpoint", "deployment"].iter().any(|part| label.contains(part))
        };
        let selecting =
            self.matchers.iter().filter(move |it| !it.is_negated && is_of_pods(&it.label));
        selecting.map(|matcher| matcher.value.as_str())
    }

    pub(super) fn ignored_labels(&self) -> impl Iterator<Item = &str> {
        let labels = self.matchers.iter().map(|matcher| matcher.label.as_str());
        labels.filter(|label| NARROWING_LABELS.contains(label))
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
        let name = SERIES.iter().find(|it| it.0 == self.series).map_or("", |it| it.1[0]);
        write!(formatter, "{}({name})", self.aggregate.name())?;
        if self.divisor == 1.0 { Ok(()) } else { write!(formatter, " / {}", self.divisor) }
    }
}
