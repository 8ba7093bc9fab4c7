//! `fleetwarp explain`: where a deployment's memory and time go, and what was assumed.

mod facts;
mod present;

use fleetwarp_base::InputError;
use fleetwarp_fleet::report::SCHEMA_VERSION;
use fleetwarp_formats::page::printable;
use fleetwarp_formats::scenario::ScenarioFile;
use fleetwarp_pricing::PricedPool;

use super::flags::ScenarioFlags;
use super::study::Format;
use super::{Failure, answer, warn};
use facts::{Batch, Explanation, PoolFacts};

/// The context of each decode, and the length of the prompt, in the steps shown by default.
const USUAL_TOKENS: u32 = 2048;
const USUAL_DECODES: u32 = 32;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioFlags,
    #[command(flatten)]
    step: StepFlags,
    /// How to print the explanation
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: Format,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Step [default: one decode, 32 decodes, and one prompt]")]
struct StepFlags {
    /// Requests that decode in the step
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    decodes: Option<u32>,
    /// The context of each decode [default: 2048, or max_model_len if that is less]
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u32).range(1..))]
    context_tokens: Option<u32>,
    /// The tokens of one prompt that the step computes
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(u32).range(1..))]
    prefill_tokens: Option<u32>,
    /// The tokens of that prompt that are in the cache already
    #[arg(long, value_name = "TOKENS", default_value = "0", requires = "prefill_tokens")]
    cached_tokens: u32,
}

pub fn main(args: Args) -> Result<(), Failure> {
    let sources = args.scenario.sources()?;
    let scenario = ScenarioFile::load(&sources, &sources.library()?)?;
    let (mut pools, mut warnings) = (Vec::new(), scenario.warnings);
    for deployment in scenario.pools.iter().map(|pool| &pool.deployment) {
        let priced = PricedPool::build(deployment)?;
        let batches = args.step.batches(&priced)?;
        let new = priced.warnings.iter().filter(|it| !warnings.contains(it));
        warnings.extend(Vec::from_iter(new.cloned()));
        pools.push(PoolFacts::new(deployment, &priced, &batches));
    }
    for warning in &warnings {
        warn(printable(warning));
    }
    let (scenario, model) = (scenario.name, scenario.model);
    let explanation =
        Explanation { schema_version: SCHEMA_VERSION, scenario, model, pools, warnings };
    answer::print(args.format, &present::page(&explanation), &explanation)
}

impl StepFlags {
    fn batches(&self, pool: &PricedPool) -> Result<Vec<Batch>, InputError> {
        let engine = &pool.engine;
        let usual = USUAL_TOKENS.min(engine.max_model_len);
        let context = self.context_tokens.unwrap_or(usual);
        let decoding = |decodes| Batch {
            decodes,
            context_tokens: if decodes > 0 { context } else { 0 },
            ..Batch::default()
        };
        let batches = if self.decodes.or(self.prefill_tokens).is_some() {
            let (prefill_tokens, cached_tokens) =
                (self.prefill_tokens.unwrap_or(0), self.cached_tokens);
            vec![Batch { prefill_tokens, cached_tokens, ..decoding(self.decodes.unwrap_or(0)) }]
        } else {
            let room =
                engine.max_num_seqs.min(engine.max_num_batched_tokens / engine.decode_width());
            let prefill_tokens = usual.min(engine.max_num_batched_tokens);
            vec![
                decoding(1),
                decoding(USUAL_DECODES.min(room)),
                Batch { prefill_tokens, ..decoding(0) },
            ]
        };
        batches.iter().try_for_each(|batch| check(batch, pool))?;
        Ok(batches)
    }
}

/// Refuses a batch that the engine would never schedule.
fn check(batch: &Batch, pool: &PricedPool) -> Result<(), InputError> {
    let engine = &pool.engine;
    let [decodes, context, prefill, cached] =
        [batch.decodes, batch.context_tokens, batch.prefill_tokens, batch.cached_tokens]
            .map(u64::from);
    let tokens = decodes * u64::from(engine.decode_width()) + prefill;
    let tokens_flag = if prefill > 0 { "--prefill-tokens" } else { "--decodes" };
    let limits = [
        ("--decodes", decodes + prefill.min(1), "requests", "max_num_seqs", engine.max_num_seqs),
        (tokens_flag, tokens, "tokens", "max_num_batched_tokens", engine.max_num_batched_tokens),
        ("--context-tokens", context, "tokens", "max_model_len", engine.max_model_len),
        ("--cached-tokens", cached + prefill, "tokens", "max_model_len", engine.max_model_len),
    ];
    match limits.into_iter().find(|(_, asked, .., limit)| *asked > u64::from(*limit)) {
        Some((flag, asked, unit, key, limit)) => {
            let problem = format!("{asked} {unit} are more than `{key}`, which is {limit}");
            Err(InputError::new(flag, "", problem, "ask for fewer, or raise that key with --set"))
        }
        None => Ok(()),
    }
}
