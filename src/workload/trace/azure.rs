//! The Azure LLM inference traces: a wall-clock time and two token counts in each row.

use super::row::Row;
use super::timestamp::{DateOrder, TimeColumn};
use crate::spec::InputError;
use crate::spec::table::{CountColumn, Table, TextFile};

const COLUMNS: [&str; 3] = ["TIMESTAMP", "ContextTokens", "GeneratedTokens"];

/// The rows in the file's order.
pub struct AzureRows {
    pub table: Table<3>,
    pub times: TimeColumn,
    inputs: CountColumn,
    outputs: CountColumn,
}

impl AzureRows {
    pub fn open(file: &TextFile, order: DateOrder) -> Result<AzureRows, InputError> {
        let table = Table::open(file, COLUMNS)?.ok_or_else(|| {
            let header = COLUMNS.join(",");
            let remedy = format!("give an Azure trace: a CSV file with the header `{header}`");
            InputError::new(file.origin(), "", "is not a trace in a supported format", remedy)
        })?;
        let counts = || CountColumn::new(table.delimiter());
        Ok(AzureRows { times: TimeColumn::new(order), inputs: counts(), outputs: counts(), table })
    }

    fn row(&mut self) -> Result<Option<Row>, InputError> {
        if !self.table.advance()? {
            return Ok(None);
        }
        Ok(Some(Row {
            time_us: self.table.parse(0, |cell| self.times.parse(cell))?,
            line: self.table.line(),
            input_tokens: self.table.parse(1, |cell| self.inputs.parse(cell))?,
            output_tokens: self.table.parse(2, |cell| self.outputs.parse(cell))?,
        }))
    }
}

impl Iterator for AzureRows {
    type Item = Result<Row, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.row().transpose()
    }
}
