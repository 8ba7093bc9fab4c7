//! The command line: the only code that prints or exits.

mod compose;
mod convert;
mod engine_trace;
mod explain;
mod fit;
mod flags;
mod list;
mod output;
mod progress;
mod replay;
mod run;
mod study;
mod sweep;
mod trace_pair;
mod validate;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Why a command failed, in words for the user.
type Failure = Box<dyn std::error::Error>;

/// Simulates LLM serving fleets (llm-d routers in front of vLLM engines) without GPUs.
#[derive(Parser)]
#[command(name = "fleetwarp", version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate a fleet under synthetic traffic
    Run(run::Args),
    /// Simulate a fleet under a recorded trace
    Replay(replay::Args),
    /// Check that Time Warp gives the sequential executor's results, event for event
    Verify(verify::Args),
    /// Simulate a grid of runs, on one machine or as a batch job
    Sweep(sweep::Args),
    /// Make a workload spec or a trace of another tool's files
    #[command(subcommand)]
    Convert(convert::Format),
    /// Print one workload spec that joins several
    Compose(compose::Args),
    /// Show where a deployment's memory and time go, and what was assumed
    Explain(explain::Args),
    /// Show the scenarios, models, chips and other entries that can be named
    List(list::Args),
    /// Simulate a table of measured runs, and report how far off the results are
    Validate(validate::Args),
    /// Fit a registry of coefficients to operator timings and serving runs
    Fit(fit::Args),
    /// Print what the vLLM engine decides on each case of JSON Lines on standard input
    EngineTrace,
}

/// Runs the `fleetwarp` command with this process's arguments.
pub fn main() -> ExitCode {
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => {
            // As in BLIS, every error exits with 1. Help and the version are not errors.
            let printed = error.print().is_ok();
            return if printed && !error.use_stderr() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            };
        }
    };
    let outcome = match command {
        Command::Run(args) => run::main(args),
        Command::Replay(args) => replay::main(args),
        Command::Verify(args) => verify::main(args),
        Command::Sweep(args) => sweep::main(args),
        Command::Convert(format) => convert::main(format),
        Command::Compose(args) => compose::main(args),
        Command::Explain(args) => explain::main(args),
        Command::List(args) => list::main(args),
        Command::Validate(args) => validate::main(args),
        Command::Fit(args) => fit::main(args),
        Command::EngineTrace => engine_trace::main(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            tell(format_args!("error: {failure}"));
            ExitCode::FAILURE
        }
    }
}

/// Writes a line to stderr. Unlike `eprintln!`, it does not panic if that is closed.
fn tell(line: std::fmt::Arguments) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// What `fleetwarp run`, or `replay` if they name a trace, makes of `flags`, split at spaces.
#[cfg(test)]
pub fn parse_run(flags: &str) -> (crate::run::RunOptions, crate::run::Traffic) {
    let command = if flags.contains("--trace ") { "replay" } else { "run" };
    let words =
        ["fleetwarp", command].into_iter().chain(flags.split(' ').filter(|it| !it.is_empty()));
    match Cli::try_parse_from(words).unwrap().command {
        Command::Run(args) => {
            (args.fleet.into(), crate::run::Traffic::Synthetic(args.traffic.into()))
        }
        Command::Replay(args) => (args.fleet.into(), args.traffic.traffic().unwrap()),
        _ => unreachable!(),
    }
}
