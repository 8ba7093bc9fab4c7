//! Reads a log's rows in the file's order.

use fleetwarp_base::InputError;
use fleetwarp_warp::digest;
use fleetwarp_workload::trace::{MAX_HASH_IDS, Row};

use super::columns::Columns;
use super::date::DateOrder;
use super::timestamp::TimeColumn;
use super::usage::Usage;
use crate::table::{BadCell, ROUNDED, Records, TextFile, looks_rounded};
use crate::trace::ColumnOptions;
use crate::trace::builder::RecordingBuilder;
use crate::trace::labels::Labels;
use crate::trace::rounds::{Chat, Round};

/// How data frames write a missing id, and Bailian a missing parent.
const NO_ID: [&str; 6] = ["-1", "-1.0", "nan", "null", "none", "n/a"];

const AGGREGATED: BadCell = BadCell {
    problem: "makes the row a sum of several requests, whose own times and sizes are lost",
    remedy: "give a log of one request a row, or state the rates and mean lengths in a workload \
             spec; if the column counts something else, rename it",
};

pub struct LogRows {
    pub records: Records,
    pub columns: Columns,
    pub times: TimeColumn,
    pub labels: Labels,
    pub usage: Usage,
    hash_ids: Vec<u64>,
}

impl LogRows {
    pub fn open(
        file: &TextFile,
        options: &ColumnOptions,
        order: DateOrder,
    ) -> Result<LogRows, InputError> {
        let unknown = || {
            let remedy = "give a table with a time and two token counts, and name them with \
                          ‹time_column›, ‹input_column› and ‹output_column›";
            InputError::new(file.origin(), "", "is not a trace in a known format", remedy)
        };
        let is_header = |names: &[String]| Columns::is_header(names, options);
        let mut records = Records::open(file, is_header)?.ok_or_else(unknown)?;
        let columns = Columns::of(&records, options)?;
        records.require(&[columns.time, columns.input[0], columns.output[0]]);
        records.require(columns.hash_ids.as_slice());
        Ok(LogRows {
            times: TimeColumn::new(order, columns.numbers, records.delimiter())
                .in_zone(columns.zone.clone()),
            labels: Labels::default(),
            usage: Usage::new(
                &records,
                [&columns.input, &columns.output],
                [options.input.is_some(), options.output.is_some()],
            ),
            hash_ids: Vec::new(),
            columns,
            records,
        })
    }

    /// Moves to the next row, and reads its time.
    pub fn advance(&mut self) -> Result<Option<i64>, InputError> {
        if !self.records.advance()? {
            return Ok(None);
        }
        let mut date = String::new();
        self.records.copy_text(self.columns.date, &mut date);
        let is_time_of_day = |cell: &str| !date.is_empty() && matches!(cell.find(':'), Some(1 | 2));
        let time = |cell: &str| match is_time_of_day(cell) {
            true => self.times.parse(&format!("{date} {cell}")),
            false => self.times.parse(cell),
        };
        self.records.parse(self.columns.time, time).map(Some)
    }

    /// Reads the rest of the current row.
    pub fn read_row(
        &mut self,
        time_us: i64,
        builder: &mut RecordingBuilder,
    ) -> Result<(), InputError> {
        self.records.optional(self.columns.requests, |cell| {
            let count =
                cell.parse().or_else(|_| self.records.count_column().parse(cell).map(f64::from));
            if count.is_ok_and(|count: f64| count > 1.0) { Err(AGGREGATED) } else { Ok(()) }
        })?;
        let [own_tokens, output_tokens] = self.usage.read(&self.records)?;
        let mut row = Row {
            time_us,
            place: self.records.line(),
            client: self.client()?,
            own_tokens,
            output_tokens,
            ..Row::default()
        };
        if self.columns.hash_ids.is_none() {
            row.cached_tokens = self.usage.cached_tokens(&self.records)?;
            builder.has_cached_tokens |= row.cached_tokens > 0;
        }
        self.share_blocks(&mut row)?;
        builder.check_order(&row);
        if self.records.is_short() {
            builder.warn("a row that is shorter than the header ends in empty cells", row.place);
        }
        let id_in = |column| Ok(self.records.optional(column, id)?.flatten());
        if let Some([own, parent]) = self.columns.chat
            && let Some(id) = id_in(Some(own))?
        {
            return builder.add_chat(Chat { id, parent: id_in(Some(parent))?, row });
        }
        match id_in(self.columns.session)? {
            Some(session) => builder.add_round(Round { session, row, ..Round::default() }),
            None => builder.add_row(row),
        }
    }

    fn client(&mut self) -> Result<u32, InputError> {
        if !self.columns.has_labels() {
            return Ok(0);
        }
        let client = &mut self.labels.current;
        self.records.copy_text(self.columns.tenant, &mut client.tenant_id);
        self.records.copy_text(self.columns.class, &mut client.slo_class);
        self.records.copy_text(self.columns.model, &mut client.model);
        client.slo_class.make_ascii_lowercase();
        self.labels.number(&self.records)
    }

    fn share_blocks(&mut self, row: &mut Row) -> Result<(), InputError> {
        let (ids, block_tokens) = (&mut self.hash_ids, self.columns.block_tokens);
        ids.clear();
        self.records.optional(self.columns.hash_ids, |cell| {
            let words = cell.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.');
            let all = words.filter(|word| !word.is_empty()).map(number_or_hash);
            ids.extend(all.take(MAX_HASH_IDS + 1));
            Ok(())
        })?;
        if ids.len() > MAX_HASH_IDS {
            let problem = format!("has over {MAX_HASH_IDS} hash_ids");
            return Err(self.records.error(problem, "hash larger blocks"));
        }
        if !row.fits_blocks(ids.len(), block_tokens) {
            let (blocks, tokens) = (ids.len(), row.own_tokens);
            let problem = format!(
                "{blocks} hash_ids do not fit a prompt of {tokens} tokens in blocks of {block_tokens}"
            );
            return Err(self.records.error(problem, "correct them, or set ‹hash_block_size›"));
        }
        row.share_blocks(ids, block_tokens, 0);
        Ok(())
    }
}

fn id(cell: &str) -> Result<Option<u64>, BadCell> {
    if looks_rounded(cell) {
        return Err(ROUNDED);
    }
    let is_missing = NO_ID.iter().any(|missing| cell.eq_ignore_ascii_case(missing));
    Ok((!is_missing).then(|| digest::of(number_or_hash(cell))))
}

/// A data frame writes the numbers of a column that has gaps as `7.0`.
fn number_or_hash(word: &str) -> u64 {
    word.strip_suffix(".0").unwrap_or(word).parse().unwrap_or_else(|_| digest::of(word.as_bytes()))
}
