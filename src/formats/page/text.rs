//! A page's answer, summary and cautions as text for a terminal.

use std::io::{self, Write};

use comfy_table::{CellAlignment, presets};

use super::{Block, Page, Table, printable};

impl Page {
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let answer = (!self.answer.is_empty()).then(|| Block::Text(self.answer.clone()));
        let cautions = Vec::from_iter(self.cautions.iter().cloned().map(Block::Text));
        for (index, block) in answer.iter().chain(&self.summary).chain(&cautions).enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            write_block(block, out)?;
        }
        Ok(())
    }
}

fn write_block(block: &Block, out: &mut dyn Write) -> io::Result<()> {
    match block {
        Block::Text(text) => writeln!(out, "{}", printable(text)),
        Block::Facts(facts) => facts
            .iter()
            .try_for_each(|(label, value)| writeln!(out, "{label:<12} {}", printable(value))),
        Block::Table(table) => writeln!(out, "{}", ruled(table)),
        Block::Charts(_) => Ok(()),
        Block::Group(blocks) => blocks.iter().try_for_each(|block| write_block(block, out)),
    }
}

fn ruled(Table { groups, header, rows, prose_columns }: &Table) -> comfy_table::Table {
    let heading = |(column, name): (usize, &String)| match groups.get(column) {
        Some(group) => format!("{}\n{}", printable(group), printable(name)),
        None => printable(name),
    };
    let mut table = comfy_table::Table::new();
    table
        .load_style(presets::UTF8_FULL_CONDENSED)
        .set_header(header.iter().enumerate().map(heading));
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| printable(cell))));
    let figures = 1..table.column_count().saturating_sub(*prose_columns);
    let figures = table.column_iter_mut().filter(|column| figures.contains(&column.index));
    figures.for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
