//! `fleetwarp engine-trace`.

use std::io::BufRead;

use super::{Failure, output};
use crate::engine::trace;

pub fn main() -> Result<(), Failure> {
    let mut failure = None;
    output::print(|out| {
        for (number, line) in (1u64..).zip(std::io::stdin().lock().lines()) {
            match line.map_err(unreadable).and_then(|line| answer(&line)) {
                Ok(None) => {}
                Ok(Some(steps)) => writeln!(out, "{steps}").and_then(|()| out.flush())?,
                Err(problem) => {
                    failure = Some(format!("stdin: line {number}: {problem}"));
                    break;
                }
            }
        }
        Ok(())
    })?;
    failure.map_or(Ok(()), |failure| Err(failure.into()))
}

fn answer(line: &str) -> Result<Option<String>, String> {
    let case = line.trim_start_matches('\u{feff}').trim();
    (!case.is_empty()).then(|| trace::run_case(case)).transpose()
}

fn unreadable(error: std::io::Error) -> String {
    format!("{error}; give JSON Lines in UTF-8, not compressed")
}
