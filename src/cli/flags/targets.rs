//! Goodput targets.

use fleetwarp_workload::spec::{Target, Targets};

use super::duration;

#[derive(clap::Args)]
pub struct TargetFlags {
    /// Goodput targets for the time to first token, such as critical=200ms,default=1s
    #[arg(long, value_name = "CLASS=DURATION", value_delimiter = ',', value_parser = class_target)]
    slo_ttft: Vec<(String, f64)>,
    /// The same for a request's mean time between tokens
    #[arg(long, value_name = "CLASS=DURATION", value_delimiter = ',', value_parser = class_target)]
    slo_itl: Vec<(String, f64)>,
    /// The same for the time from arrival to the reply's end
    #[arg(long, value_name = "CLASS=DURATION", value_delimiter = ',', value_parser = class_target)]
    slo_e2e: Vec<(String, f64)>,
}

impl From<TargetFlags> for Targets {
    fn from(flags: TargetFlags) -> Targets {
        let mut targets = Targets::default();
        let mut set = |given: Vec<(String, f64)>, field: fn(&mut Target) -> &mut f64| {
            given
                .into_iter()
                .for_each(|(class, ms)| *field(targets.0.entry(class).or_default()) = ms);
        };
        set(flags.slo_ttft, |target| &mut target.ttft_ms);
        set(flags.slo_itl, |target| &mut target.itl_ms);
        set(flags.slo_e2e, |target| &mut target.e2e_ms);
        targets
    }
}

/// A class, and its target in milliseconds.
fn class_target(text: &str) -> Result<(String, f64), String> {
    let pair = text.split_once('=').filter(|(class, _)| !class.trim().is_empty());
    let (class, target) = pair.ok_or("write a class and a time, such as default=500ms")?;
    match duration(target.trim())?.micros() {
        0 => Err("give a time above 0".to_owned()),
        micros => Ok((class.trim().to_owned(), micros as f64 / 1e3)),
    }
}
