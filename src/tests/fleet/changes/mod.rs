//! Whole fleets that scale and fail.

mod conservation;
mod faults;
mod ranks;
mod scaling;
mod timeline;

use fleetwarp_base::testing::folder_with;
use fleetwarp_fleet::processes::RequestRecord;
use fleetwarp_fleet::report::{Detail, TimelineRow};
use fleetwarp_formats::results::Layout;
use fleetwarp_warp::{Executor, SimDuration};
use serde_json::Value;
use tempfile::TempDir;

use super::harness::{EVERYTHING, assemble};

/// Two instances to a node, and four to a rack.
const FLEET: &str = "--scenario llama-70b-4096-h100 --set cluster.gpus_per_rack=16";
const SHORT: &str = "--prefix-tokens 100 --prompt-tokens 200 --prompt-tokens-stdev 100 \
    --prompt-tokens-max 400 --output-tokens 20 --output-tokens-stdev 10 --output-tokens-max 60";
const ROW: SimDuration = SimDuration::from_micros(250_000);

/// A run's flags, and the folder of the files that they name.
struct Case {
    flags: String,
    _folder: TempDir,
}

/// What a sequential run gave.
struct Ran {
    json: Value,
    requests: Vec<RequestRecord>,
    timeline: Vec<TimelineRow>,
    missed_fault: Option<String>,
}

impl Case {
    /// Each `@` in `flags` points into the folder of `files`.
    fn new(flags: &str, files: &[(&str, &str)]) -> Case {
        let folder = folder_with(files);
        let flags = flags.replace('@', &format!("{}/", folder.path().display()));
        Case { flags, _folder: folder }
    }

    fn run(&self) -> Ran {
        let detail = Detail { timeline: Some(ROW), ..EVERYTHING };
        let outcome = assemble(&self.flags).execute(&Executor::Sequential, detail, None).unwrap();
        let mut json = Vec::new();
        Layout::Json { per_instance: true }.write(&outcome.report, &mut json).unwrap();
        Ran {
            missed_fault: outcome.report.missed_fault(),
            json: serde_json::from_slice(&json).unwrap(),
            requests: outcome.rows.unwrap().requests().map(Result::unwrap).collect(),
            timeline: outcome.timeline.unwrap().rows().map(Result::unwrap).collect(),
        }
    }
}

impl Ran {
    /// The number at a dotted path of the JSON.
    #[track_caller]
    fn at(&self, path: &str) -> f64 {
        let value = self.json.pointer(&format!("/{}", path.replace('.', "/")));
        value.and_then(Value::as_f64).unwrap_or_else(|| panic!("no {path} in {:#}", self.json))
    }

    /// The row that ends at `time_s`.
    #[track_caller]
    fn row(&self, time_s: f64) -> &TimelineRow {
        self.timeline.iter().find(|row| row.time_s == time_s).expect("the run lasts that long")
    }

    fn sum(&self, column: impl Fn(&TimelineRow) -> u64) -> f64 {
        self.timeline.iter().map(column).sum::<u64>() as f64
    }
}
