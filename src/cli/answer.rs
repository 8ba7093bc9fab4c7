//! Prints the answer of a planning command, and writes its `--report`.

use std::path::{Path, absolute};

use serde_json::Value;

use super::Failure;
use super::output::{self, OutputFile};
use super::study::Format;
use crate::fleet::report::page::{Page, Portrait};
use crate::fleet::report::write_pretty;
use crate::plan::trial::model_assumption;

const UNRECORDED_FLAGS: [&str; 5] =
    ["--threads", "--executor", "--optimism", "--run-stats", "--report"];

/// The file that `--report` named.
pub struct ReportFile(OutputFile);

impl ReportFile {
    /// It stays the same file when the working directory changes.
    pub fn check(path: Option<&Path>) -> Result<Option<ReportFile>, Failure> {
        let path = path.map(absolute).transpose()?;
        Ok(OutputFile::check("--report", path.as_deref())?.map(ReportFile))
    }

    pub fn write_run(&self, run: Portrait) -> Result<(), Failure> {
        self.write(run.page(), &[run])
    }

    /// `runs` are those whose charts the page has.
    pub fn write(&self, mut page: Page, runs: &[Portrait]) -> Result<(), Failure> {
        page.assumptions.extend(runs.iter().flat_map(Portrait::assumptions));
        page.assumptions.extend([("Command", command_line()), model_assumption()]);
        self.0.write(|out| page.write_html(out))
    }
}

/// This process's arguments, less those that change no result, so that neither does the page.
fn command_line() -> String {
    let mut words = vec!["fleetwarp".to_owned()];
    let mut arguments = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned());
    while let Some(argument) = arguments.next() {
        if UNRECORDED_FLAGS.contains(&argument.as_str()) {
            arguments.next();
        } else if !argument
            .split_once('=')
            .is_some_and(|(flag, _)| UNRECORDED_FLAGS.contains(&flag))
        {
            words.push(argument);
        }
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

pub fn print(format: Format, page: &Page, json: impl FnOnce() -> Value) -> Result<(), Failure> {
    output::print(|out| match format {
        Format::Table => page.write_summary(out),
        Format::Json => write_pretty(&json(), out),
    })
}
