//! What a planning command says on stderr while it works.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fleetwarp_formats::page::{counted, printable};
use fleetwarp_plan::trial::Listener;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::warn;

/// A study can have a warning of its own for each of many runs.
const MAX_WARNINGS: usize = 20;

/// Shows progress if stderr is a terminal, and each warning once.
pub struct Console {
    bar: ProgressBar,
    runs: AtomicU64,
    warned: Mutex<BTreeSet<String>>,
}

impl Console {
    /// For work of `total` units.
    pub fn new(units: &str, total: usize) -> Console {
        let template =
            format!("{{wide_bar}} {{human_pos}} of {{human_len}} {units}, {{msg}}{{eta}} left");
        Console::showing(&template, total)
    }

    /// For work whose length is not known.
    pub fn counting_runs() -> Console {
        Console::showing("{spinner} {msg}{elapsed} so far", 0)
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }

    fn showing(template: &str, total: usize) -> Console {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(total as u64).with_style(style);
        bar.enable_steady_tick(Duration::from_millis(200));
        Console { bar, runs: AtomicU64::new(0), warned: Mutex::default() }
    }
}

impl Listener for Console {
    fn warn(&self, warning: &str) {
        let mut warned = self.warned.lock();
        if warned.len() <= MAX_WARNINGS && warned.insert(warning.to_owned()) {
            let text =
                if warned.len() > MAX_WARNINGS { "further ones are left out" } else { warning };
            self.bar.suspend(|| warn(printable(text)));
        }
    }

    fn simulated(&self) {
        // A count for show, which orders nothing else.
        let runs = self.runs.fetch_add(1, Ordering::Relaxed) + 1;
        self.bar.set_message(format!("{}, ", counted(runs, "run")));
    }

    fn advance(&self) {
        self.bar.inc(1);
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.finish();
    }
}
