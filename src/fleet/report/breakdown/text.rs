//! The breakdown as BLIS's text sections, and as parts of the table.

use std::io::{self, Write};

use comfy_table::Table;

use super::summary::{BreakdownMetrics, ClassMetrics, SessionMetrics, Spread};
use crate::fleet::report::Results;
use crate::fleet::report::table::{counted, grouped, printable, table};

impl Results {
    pub(in crate::fleet::report) fn write_breakdown_sections(
        &self,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let breakdown = self.breakdown();
        if self.shows_classes(&breakdown) {
            breakdown.write_classes(out)?;
        }
        breakdown.write_models(out)?;
        breakdown.write_tenants(out)?;
        breakdown.sessions.map_or(Ok(()), |sessions| sessions.write(out))
    }

    pub(in crate::fleet::report) fn write_shed_lines(&self, out: &mut dyn Write) -> io::Result<()> {
        let classes = self.measure.classes.iter().zip(&self.totals.breakdown.shed);
        let mut shed = classes.filter(|(_, count)| **count > 0);
        shed.try_for_each(|(name, count)| writeln!(out, "  Shed ({}): {count}", printable(name)))
    }

    fn shows_classes(&self, breakdown: &BreakdownMetrics) -> bool {
        breakdown.classes.len() > usize::from(!self.measure.has_targets())
    }

    /// Labelled lines for the table's summary.
    pub(in crate::fleet::report) fn breakdown_lines(&self) -> Vec<(&'static str, String)> {
        let BreakdownMetrics { tenants, jain_fairness_index, sessions, .. } = self.breakdown();
        let goodput = self.goodput().and_then(|it| it.goodput_rps.zip(it.slo_attainment));
        let goodput = goodput.map(|(rate, share)| {
            ("Goodput", format!("{rate:.2} requests/s, {:.1}% within their targets", 100.0 * share))
        });
        let tenants = jain_fairness_index.filter(|_| tenants.len() > 1).map(|index| {
            (
                "Tenants",
                format!("{}, Jain fairness index {index:.3}", grouped(tenants.len() as u64)),
            )
        });
        let sessions = sessions.filter(|it| it.warm_ttft.count > 0).map(|it| {
            let (cold, warm) = (it.cold_ttft.mean_ms, it.warm_ttft.mean_ms);
            let count = grouped(it.count);
            let line = match it.cold_ttft.count {
                0 => format!("{count}, all begun in the warm-up"),
                _ => format!(
                    "{count}, mean TTFT {cold:.1} ms in the first round and {warm:.1} ms later"
                ),
            };
            ("Sessions", line)
        });
        let fitness = self.fitness().map(|fitness| ("Fitness", format!("{:.6}", fitness.score)));
        let warmup = self.warmup_requests().map(|count| {
            let seconds = self.measure.start.as_secs_f64();
            (
                "Warm-up",
                format!(
                    "the first {seconds} s and their {} are left out",
                    counted(count, "request")
                ),
            )
        });
        [goodput, tenants, sessions, fitness, warmup].into_iter().flatten().collect()
    }

    pub(in crate::fleet::report) fn class_table(&self) -> Option<Table> {
        let (breakdown, goodput) = (self.breakdown(), self.goodput());
        let row = |(name, class): (&&str, &ClassMetrics)| {
            let attained = goodput.as_ref().and_then(|goodput| goodput.per_class.get(*name));
            let p99s =
                [class.ttft, class.request_itl, class.e2e].map(|it| format!("{:.1}", it.p99_ms));
            let attained =
                attained.map_or(String::new(), |it| format!("{:.1}%", 100.0 * it.slo_attainment));
            [&[printable(name), grouped(class.generated_requests)][..], &p99s, &[attained]].concat()
        };
        let header =
            ["Class (p99, ms)", "requests", "TTFT", "mean ITL", "end to end", "within targets"];
        self.shows_classes(&breakdown).then(|| table(&header, breakdown.classes.iter().map(row)))
    }
}

/// BLIS prints classes' and models' latencies in microseconds.
impl BreakdownMetrics<'_> {
    fn write_classes(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "=== Per-SLO Metrics ===")?;
        for (name, class) in &self.classes {
            writeln!(out, "  {}:", printable(name))?;
            for (label, it) in
                [("TTFT:", class.ttft), ("ITL: ", class.request_itl), ("E2E: ", class.e2e)]
            {
                let (mean, p99) = (it.mean_ms * 1e3, it.p99_ms * 1e3);
                writeln!(out, "    {label} mean={mean:.2} p99={p99:.2} (n={})", it.count)?;
            }
        }
        Ok(())
    }

    fn write_models(&self, out: &mut dyn Write) -> io::Result<()> {
        if !self.models.is_empty() {
            writeln!(out, "=== Per-Model Metrics ===")?;
        }
        for (name, model) in &self.models {
            writeln!(out, "  {}:", printable(name))?;
            for (label, it) in [("TTFT:", model.ttft), ("E2E: ", model.e2e)] {
                let (p50, p99) = (it.p50_ms * 1e3, it.p99_ms * 1e3);
                writeln!(out, "    {label} p50={p50:.2} p99={p99:.2} (n={})", it.count)?;
            }
            let (requests, tokens) = (model.responses_per_sec, model.tokens_per_sec);
            writeln!(out, "    Throughput: {requests:.2} req/s, {tokens:.2} tok/s")?;
        }
        Ok(())
    }

    fn write_tenants(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(index) = self.jain_fairness_index else { return Ok(()) };
        writeln!(out, "=== Per-Tenant Metrics ===")?;
        for (name, tenant) in &self.tenants {
            let (requests, tokens) = (tenant.completed_requests, tenant.output_tokens);
            writeln!(out, "  {}: requests={requests}, tokens={tokens}", printable(name))?;
        }
        writeln!(out, "  Jain Fairness Index: {index:.4}")
    }
}

impl SessionMetrics {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "=== Session Metrics ===\n  Sessions: {}", self.count)?;
        let lines = [
            ("TTFT cold (round 0):", self.cold_ttft),
            ("TTFT warm (round≥1):", self.warm_ttft),
            ("Session duration:   ", self.duration),
        ];
        for (label, spread) in lines.into_iter().filter(|(_, spread)| spread.count > 0) {
            let Spread { count, mean_ms, p50_ms, p95_ms, p99_ms } = spread;
            let percentiles = format!("p50={p50_ms:.2} p95={p95_ms:.2} p99={p99_ms:.2}");
            writeln!(out, "  {label} mean={mean_ms:.2} {percentiles} ms (n={count})")?;
        }
        Ok(())
    }
}
