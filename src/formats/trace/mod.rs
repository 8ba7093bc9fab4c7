//! Reads recorded traffic, and writes TraceV2.
//!
//! A trace of any format is read once, so that a bad row is reported before the run, onto a tape in
//! the order of replay.

pub mod agents;
mod builder;
pub(crate) mod cached;
mod files;
mod labels;
pub mod log;
mod options;
mod rounds;
mod row_warnings;
pub mod v2;

use std::sync::Arc;

pub use options::{ColumnOptions, ReplayOptions, SessionMode, SessionOptions, TimeUnit};

use fleetwarp_base::InputError;
use fleetwarp_workload::trace::Replay;

use builder::RecordingBuilder;
use files::Files;

struct Format {
    /// Goes by the content, and gives `None` for files of another format.
    read: fn(&Files, &ReplayOptions) -> Result<Option<RecordingBuilder>, InputError>,
    /// Whether it has no use for some of these options.
    ignores: fn(&ColumnOptions) -> bool,
}

/// In the order in which they are tried. A log takes whatever is left, or says what it lacks.
const FORMATS: [Format; 3] = [
    Format { read: agents::read, ignores: |it| *it != ColumnOptions::default() },
    Format {
        read: |files, options| v2::read(files.single()?, options),
        ignores: |it| *it != ColumnOptions { time_unit: it.time_unit, ..Default::default() },
    },
    Format {
        read: |files, options| log::read(files.single()?, options).map(Some),
        ignores: |_| false,
    },
];

pub fn read(options: &ReplayOptions) -> Result<Replay, InputError> {
    let ReplayOptions { path, scale, sessions, .. } = options;
    // A TraceV2 header stands for the data beside it.
    if options.header.is_none() && path.extension().is_some_and(|it| it == "yaml" || it == "yml") {
        let (header, path) = (Some(path.clone()), path.with_extension("csv"));
        return read(&ReplayOptions { path, header, ..options.clone() });
    }
    let builder = read_rows(&Files::at(path)?, options)?;
    let accumulates = builder.header.accumulates;
    let mut recording = builder.finish()?;
    if sessions.mode == Some(SessionMode::FixedAccumulate) && !accumulates {
        let problem = "is not a trace with `session_context_growth: accumulate`";
        return Err(InputError::new(&recording.origin, "", problem, "use ‹session_mode› fixed"));
    }
    if sessions.concurrent.is_none() && sessions.is_closed() && !recording.extent.has_sessions {
        let warning = "has no sessions, so every request is sent at its recorded time";
        recording.warnings.push(format!("{}: {warning}", recording.origin));
    }
    Ok(Replay {
        recording: Arc::new(recording),
        scale: *scale,
        think: sessions.think,
        concurrent: sessions.concurrent,
    })
}

fn read_rows(files: &Files, options: &ReplayOptions) -> Result<RecordingBuilder, InputError> {
    for format in FORMATS {
        let Some(mut builder) = (format.read)(files, options)? else { continue };
        if (format.ignores)(&options.columns) {
            let warning = "has a fixed layout, so the flags for a log's columns are not used";
            builder.warnings.push(format!("{}: {warning}", files.origin));
        }
        return Ok(builder);
    }
    unreachable!("the last format takes any file")
}
