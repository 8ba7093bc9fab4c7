//! An answer for a person to read: in brief on a terminal, and in full as one HTML file.
//!
//! Everything in a [`Page`] is plain text. Each writer escapes it for its own medium.

mod chart;
mod gauges;
mod html;
mod portrait;
mod scale;
mod timeline;

use std::io::{self, Write};

pub use chart::{Axis, Chart, Mark, Series};
pub use portrait::Portrait;
pub use scale::Spacing;

use super::{printable, table};

#[derive(Default)]
pub struct Page {
    pub title: String,
    /// One sentence.
    pub answer: String,
    /// What the reader must know before acting on the answer.
    pub cautions: Vec<String>,
    /// What backs the answer. A terminal shows no more than this.
    pub summary: Vec<Block>,
    pub sections: Vec<Section>,
    pub assumptions: Vec<Fact>,
}

/// A label and its value.
pub type Fact = (&'static str, String);

pub struct Section {
    pub heading: &'static str,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Text(String),
    Facts(Vec<Fact>),
    Table { header: Vec<String>, rows: Vec<Vec<String>> },
    Charts(Vec<Chart>),
}

impl Page {
    pub fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", printable(&self.answer))?;
        for block in &self.summary {
            writeln!(out)?;
            block.write_plain(out)?;
        }
        self.cautions.iter().try_for_each(|caution| writeln!(out, "\n{}", printable(caution)))
    }
}

impl From<comfy_table::Table> for Block {
    fn from(table: comfy_table::Table) -> Block {
        let texts = |row: &comfy_table::Row| row.cell_iter().map(|cell| cell.content()).collect();
        let header = table.header().map(texts).unwrap_or_default();
        Block::Table { header, rows: table.row_iter().map(texts).collect() }
    }
}

impl Block {
    fn write_plain(&self, out: &mut dyn Write) -> io::Result<()> {
        let clean = |row: &Vec<String>| row.iter().map(|it| printable(it)).collect::<Vec<_>>();
        match self {
            Block::Text(text) => writeln!(out, "{}", printable(text)),
            Block::Facts(facts) => facts
                .iter()
                .try_for_each(|(label, value)| writeln!(out, "{label:<12} {}", printable(value))),
            Block::Table { header, rows } => {
                let header = clean(header);
                let header: Vec<&str> = header.iter().map(String::as_str).collect();
                writeln!(out, "{}", table(&header, rows.iter().map(clean)))
            }
            Block::Charts(_) => Ok(()),
        }
    }
}

/// A figure with at least three significant digits, and commas between its thousands.
pub fn rounded(value: f64) -> String {
    let size = value.abs();
    if !size.is_finite() {
        return "-".to_owned();
    } else if size >= 99.95 {
        let sign = if value < 0.0 { "-" } else { "" };
        return format!("{sign}{}", indicatif::HumanCount(size.round() as u64));
    }
    let decimals = if size == 0.0 { 0.0 } else { 2.0 - size.log10().floor() };
    format!("{value:.*}", decimals.min(6.0) as usize)
}

pub fn dollars(amount: f64) -> String {
    if amount >= 1_000.0 { format!("${}", rounded(amount)) } else { format!("${amount:.2}") }
}
