//! The progress bar, which shows only when stderr is a terminal.

use fleetwarp_fleet::run::{Progress, Run};
use indicatif::{ProgressBar, ProgressStyle};

const TEMPLATE: &str = "{wide_bar} {human_pos} of {human_len} requests, {eta} left";

/// Runs `work` with a bar that follows the run's requests.
pub fn showing<T>(run: &Run, work: impl FnOnce(Progress) -> T) -> T {
    let bar = run.expected_requests().map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.set_style(ProgressStyle::with_template(TEMPLATE).expect("the template is valid"));
    let outcome = work(&|requests| bar.set_position(requests));
    bar.finish_and_clear();
    outcome
}
