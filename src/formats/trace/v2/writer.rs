//! Writes the lines of a TraceV2 CSV file, with the optional columns that they need.

use std::fmt::Write as _;
use std::io::{self, Write};

use fleetwarp_base::spill::Tape;
use fleetwarp_workload::Client;
use fleetwarp_workload::trace::Line;

use super::columns::{COLUMNS, Column};
use crate::table::as_text;

pub fn write_lines(lines: &Tape<Line>, clients: &[Client], out: &mut dyn Write) -> io::Result<()> {
    let mut is_needed: Vec<bool> =
        COLUMNS.iter().map(|(column, _)| !column.is_optional()).collect();
    for line in lines.read() {
        let line = line?;
        for (needed, &(column, _)) in is_needed.iter_mut().zip(COLUMNS) {
            *needed = *needed || has_value(column, &line, &clients[line.client as usize]);
        }
    }
    let columns: Vec<_> =
        COLUMNS.iter().filter(|(column, _)| is_needed[*column as usize]).collect();
    let (mut out, mut cell) = (csv::Writer::from_writer(out), String::new());
    out.write_record(columns.iter().map(|(_, name)| name))?;
    for line in lines.read() {
        let line = line?;
        for &&(column, _) in &columns {
            cell.clear();
            fill(&mut cell, column, &line, &clients[line.client as usize])
                .map_err(io::Error::other)?;
            out.write_field(&cell)?;
        }
        out.write_record(None::<&str>)?;
    }
    out.flush()
}

fn has_value(optional: Column, line: &Line, client: &Client) -> bool {
    match optional {
        Column::Target => client.ttft_target.is_some(),
        Column::Adapter => !client.adapter.is_empty(),
        Column::Think => line.think_us.is_some(),
        Column::Reset => line.reset_tokens.is_some(),
        Column::PromptContent => !line.prompt_content.is_empty(),
        Column::ReplyContent => line.reply_content.is_some(),
        _ => false,
    }
}

fn fill(cell: &mut String, column: Column, line: &Line, client: &Client) -> std::fmt::Result {
    let mut put = |value: &dyn std::fmt::Display| write!(cell, "{value}");
    let media_tokens: u32 = line.media_tokens.iter().sum();
    match column {
        Column::Id => put(&line.id),
        Column::Client => put(&as_text(&client.id)),
        Column::Tenant => put(&as_text(&client.tenant_id)),
        Column::Class => put(&as_text(&client.slo_class)),
        Column::Session => put(&as_text(&line.session)),
        Column::Round => put(&line.round),
        Column::Group => put(&as_text(&client.prefix_group)),
        Column::Prefix => put(&line.prefix_tokens),
        Column::Streaming => put(&client.streaming),
        Column::Input => put(&line.input_tokens),
        Column::Output => put(&line.output_tokens),
        Column::Text if media_tokens > 0 => put(&line.input_tokens.saturating_sub(media_tokens)),
        Column::Text | Column::Chunks => put(&0),
        Column::Image => put(&line.media_tokens[0]),
        Column::Audio => put(&line.media_tokens[1]),
        Column::Video => put(&line.media_tokens[2]),
        Column::Reason => put(&(f64::from(line.reason_percent) / 100.0)),
        Column::Model => put(&as_text(&client.model)),
        Column::Deadline => put(&line.deadline_us),
        Column::Target => put(&client.ttft_target.unwrap_or_default().micros()),
        Column::ServerInput => put(&line.server_input_tokens),
        Column::Arrival => put(&line.arrival_us),
        Column::Send => put(&line.send_us),
        Column::FirstChunk => put(&line.first_chunk_us),
        Column::LastChunk => put(&line.last_chunk_us),
        Column::Status => put(&line.status.name()),
        Column::Adapter => put(&as_text(&client.adapter)),
        Column::Think => line.think_us.map_or(Ok(()), |micros| put(&micros)),
        Column::Reset => line.reset_tokens.map_or(Ok(()), |tokens| put(&tokens)),
        Column::PromptContent => {
            line.prompt_content.iter().enumerate().try_for_each(|(at, segment)| {
                put(&format_args!(
                    "{}c{}:{}",
                    if at > 0 { " " } else { "" },
                    segment.content.0,
                    segment.tokens
                ))
            })
        }
        Column::ReplyContent => line.reply_content.map_or(Ok(()), |id| put(&format_args!("c{id}"))),
        Column::Priority | Column::ErrorMessage | Column::FinishReason | Column::ServerId => Ok(()),
    }
}
