//! How well a fit matches its measurements, as JSON or for a person to read.

use std::io::{self, Write};

use serde_json::json;

use super::{Fitted, HeldOut};
use crate::plan::validate::Report;
use crate::report::{SCHEMA_VERSION, printable, table, write_pretty};

impl Fitted {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let document = json!({
            "schema_version": SCHEMA_VERSION,
            "kernels": self.kernels,
            "cross_validation": self.cross_validation().map(|report| report.json()),
        });
        write_pretty(&document, out)
    }

    pub fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.kernels.is_empty() {
            let rows = self.kernels.iter().map(|fit| {
                let errors = [fit.error.median_pct, fit.error.p90_pct].map(|it| format!("{it:.1}"));
                let name = printable(&format!("{} {}", fit.chip, fit.law));
                [name, fit.error.rows.to_string()].into_iter().chain(errors).collect()
            });
            writeln!(out, "Absolute error on the operator timings that were fitted, in percent.")?;
            writeln!(out, "{}\n", table(&["Law", "timings", "median", "p90"], rows))?;
        }
        if let Some(report) = self.cross_validation() {
            writeln!(out, "Serving runs, each predicted by a fit that left its deployment out.")?;
            report.write_table(false, out)?;
        }
        Ok(())
    }

    fn cross_validation(&self) -> Option<Report<'_>> {
        let HeldOut { rows, verdicts } = &self.held_out;
        (!rows.is_empty()).then_some(Report { rows, verdicts })
    }
}
