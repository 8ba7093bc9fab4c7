//! Streams a run's decisions to `--decisions-path`.

use std::io::{self, Write};

use fleetwarp_fleet::report::Detail;
use fleetwarp_fleet::run::{Outcome, Run, Visitor};
use fleetwarp_warp::Executor;

use super::output::OutputFile;
use super::{Failure, progress};

/// Executes `run`, and also says whether `file` was written: a full disk does not end the run.
pub fn execute(
    run: &Run,
    executor: &Executor,
    detail: Detail,
    file: Option<OutputFile>,
    visitor: Option<Visitor>,
) -> Result<(Outcome, Result<(), Failure>), Failure> {
    let execute = |log: &mut (dyn FnMut(&[u8]) + Send)| {
        progress::showing(run, |bar| run.execute_watched(executor, detail, bar, None, visitor, log))
    };
    let Some((file, tracing)) = file.zip(detail.decisions) else {
        return Ok((execute(&mut |_| ())?, Ok(())));
    };
    let mut executed = None;
    let saved = file.write(|out| {
        let mut written = out.write_all(tracing.header().as_bytes());
        let outcome = executed.insert(execute(&mut |line| {
            if written.is_ok() {
                written = out.write_all(line);
            }
        }));
        // The lines of a run that failed must not replace a good file.
        if outcome.is_ok() { written } else { Err(io::ErrorKind::Interrupted.into()) }
    });
    match executed {
        Some(outcome) => Ok((outcome?, saved)),
        None => Err(saved.expect_err("only a file that cannot be opened stops the run")),
    }
}
