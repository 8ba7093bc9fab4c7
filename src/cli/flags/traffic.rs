//! The synthetic traffic of `run`.

use std::path::PathBuf;

use fleetwarp_base::InputError;
use fleetwarp_formats::scenario::{SyntheticOptions, TrafficSources};
use fleetwarp_formats::workload::{LengthOptions, Spacing};
use fleetwarp_warp::SimDuration;
use fleetwarp_workload::spec::Users;

use super::one_of;
use super::source::excludes;

#[derive(clap::Args)]
#[command(next_help_heading = "Traffic")]
#[group(id = "synthetic")]
pub struct TrafficFlags {
    /// A workload spec, in place of the scenario's
    #[arg(long, value_name = "FILE")]
    workload_spec: Option<PathBuf>,
    /// A preset of token lengths, such as chatbot
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,
    /// Requests a second, or the total rate of a --workload-spec [default: 1, or the spec's]
    #[arg(long, value_name = "PER_S", allow_negative_numbers = true)]
    rate: Option<f64>,
    /// How --rate spaces its requests [default: poisson]
    #[arg(long, value_name = "PROCESS", value_parser = one_of::<Spacing>(&["poisson", "constant"]))]
    arrival: Option<Spacing>,
    /// Multiply the workload's rates, and its closed-loop users, by this
    #[arg(long, value_name = "X", allow_negative_numbers = true, value_parser = rate_scale)]
    rate_scale: Option<f64>,
    /// Users who each send again when their reply ends, in place of a rate; 0 is none
    #[arg(long, value_name = "N")]
    concurrency: Option<u32>,
    /// A user's pause between a reply and the next request [default: 0]
    #[arg(long, value_name = "MS")]
    pub(super) think_time_ms: Option<u32>,
    /// Requests to send [default: the workload spec's; otherwise enough for steady figures, which at a low --rate is 100]
    #[arg(long, value_name = "N")]
    num_requests: Option<u64>,
    /// Seconds until a client gives up; negative for never [default: the workload spec's, or 300, and more for long replies]
    #[arg(long, value_name = "S", allow_negative_numbers = true, value_parser = timeout)]
    timeout: Option<Timeout>,
    /// Tokens that all prompts start with, on top of their own [default: 0]
    #[arg(long, value_name = "N")]
    prefix_tokens: Option<u32>,
    /// Mean prompt length [default: 512]
    #[arg(long, value_name = "N")]
    prompt_tokens: Option<u32>,
    /// Its standard deviation [default: 256, or half the mean if that is less]
    #[arg(long, value_name = "N")]
    prompt_tokens_stdev: Option<u32>,
    /// The shortest [default: 1]
    #[arg(long, value_name = "N")]
    prompt_tokens_min: Option<u32>,
    /// The longest [default: no limit]
    #[arg(long, value_name = "N")]
    prompt_tokens_max: Option<u32>,
    /// Mean output length [default: 512]
    #[arg(long, value_name = "N")]
    output_tokens: Option<u32>,
    /// Its standard deviation [default: 256, or half the mean if that is less]
    #[arg(long, value_name = "N")]
    output_tokens_stdev: Option<u32>,
    /// The shortest [default: 1]
    #[arg(long, value_name = "N")]
    output_tokens_min: Option<u32>,
    /// The longest [default: no limit]
    #[arg(long, value_name = "N")]
    output_tokens_max: Option<u32>,
}

#[derive(Clone, Copy)]
struct Timeout(Option<SimDuration>);

impl TrafficFlags {
    /// As in BLIS, 0 leaves the users and their pause unstated.
    pub fn traffic(self) -> Result<TrafficSources, InputError> {
        let has_pause = self.think_time_ms.is_some_and(|pause| pause > 0);
        let flags = SyntheticOptions::from(self);
        match flags.users {
            Some(_) if flags.rate.is_some() => Err(excludes("--concurrency", "--rate")),
            Some(_) if flags.spacing.is_some() => Err(excludes("--concurrency", "--arrival")),
            None if has_pause => {
                let remedy = "pass --concurrency, or give a spec's clients `think_time_us`";
                Err(InputError::new("--think-time-ms", "", "is for closed loops", remedy))
            }
            _ => Ok(TrafficSources::Synthetic(Box::new(flags))),
        }
    }
}

impl From<TrafficFlags> for SyntheticOptions {
    fn from(flags: TrafficFlags) -> SyntheticOptions {
        SyntheticOptions {
            spec: flags.workload_spec,
            preset: flags.workload,
            rate: flags.rate,
            spacing: flags.arrival,
            rate_scale: flags.rate_scale,
            users: flags.concurrency.filter(|count| *count > 0).map(|count| {
                let micros = 1_000 * u64::from(flags.think_time_ms.unwrap_or(0));
                Users { count, think_time: SimDuration::from_micros(micros) }
            }),
            requests: flags.num_requests,
            timeout: flags.timeout.map(|timeout| timeout.0),
            prefix_tokens: flags.prefix_tokens,
            prompt: LengthOptions {
                mean: flags.prompt_tokens,
                stdev: flags.prompt_tokens_stdev,
                min: flags.prompt_tokens_min,
                max: flags.prompt_tokens_max,
            },
            output: LengthOptions {
                mean: flags.output_tokens,
                stdev: flags.output_tokens_stdev,
                min: flags.output_tokens_min,
                max: flags.output_tokens_max,
            },
        }
    }
}

fn rate_scale(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse().ok().filter(|factor| (1e-6..=1e6).contains(factor));
    factor.ok_or("give a number from 0.000001 to 1000000")
}

fn timeout(text: &str) -> Result<Timeout, String> {
    match text.parse::<f64>() {
        Ok(seconds) if seconds < 0.0 => Ok(Timeout(None)),
        Ok(seconds) if seconds >= 1e-6 => {
            Ok(Timeout(Some(SimDuration::from_micros_f64(seconds * 1e6))))
        }
        _ => Err("give a number of seconds above 0, or a negative one for no timeout".to_owned()),
    }
}
