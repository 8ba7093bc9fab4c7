//! A scenario becomes logical processes, an executor runs them, and their records become a report.

pub mod processes;
pub mod report;
pub mod run;
pub mod scaling;
