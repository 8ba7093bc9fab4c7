//! How well a fit matches its measurements, as JSON or for a person to read.

use std::io::{self, Write};

use serde_json::json;

use super::Fitted;
use crate::fleet::report::{SCHEMA_VERSION, printable, table, write_pretty};
use crate::plan::validate::{Report, Verdict};

impl Fitted {
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let document = json!({
            "schema_version": SCHEMA_VERSION,
            "kernels": self.kernels,
            "held_out_deployments": self.report(&self.held_out.by_deployment).map(|it| it.json()),
            "held_out_models": self.report(&self.held_out.by_model).map(|it| it.json()),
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
        if let Some(report) = self.report(&self.held_out.by_deployment) {
            writeln!(out, "Serving runs, each predicted by a fit that left its deployment out.")?;
            report.write_table(false, out)?;
        }
        if let Some(report) = self.report(&self.held_out.by_model) {
            writeln!(out, "\nWith its whole model left out: {}.", report.headline())?;
        }
        Ok(())
    }

    fn report<'a>(&'a self, verdicts: &'a [Verdict]) -> Option<Report<'a>> {
        (!verdicts.is_empty()).then_some(Report { rows: &self.held_out.rows, verdicts })
    }
}
