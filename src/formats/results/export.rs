//! A run's requests as a TraceV2 trace: what each was when it arrived, joined to how it ended.

use std::collections::HashMap;
use std::io;

use fleetwarp_base::spill::{Record, Sorter, Tape, TapeWriter, ordered_by};
use fleetwarp_fleet::processes::{Outcome, RequestRecord};
use fleetwarp_fleet::report::{Arrivals, Arrived, Rows};
use fleetwarp_warp::SimTime;
use fleetwarp_workload::trace::{Line, Status};
use fleetwarp_workload::{Client, Turn};
use serde::{Deserialize, Serialize};

use crate::trace::v2::session_name;

#[derive(Serialize, Deserialize)]
struct Ended(RequestRecord);

/// A finished line. Those of one time keep the order in which the routers took them.
#[derive(Serialize, Deserialize)]
struct Placed(u64, Line);

ordered_by!(Ended, |it| (it.0.turn, it.0.id));
ordered_by!(Placed, |it| (it.1.arrival_us, it.0));

impl Record for Ended {}

impl Record for Placed {
    fn heap_bytes(&self) -> usize {
        self.1.heap_bytes()
    }
}

/// The trace's lines, in order of arrival.
pub fn trace_lines(arrivals: Arrivals, rows: &Rows, clients: &[Client]) -> io::Result<Tape<Line>> {
    let mut ended = Sorter::new();
    rows.requests().try_for_each(|request| ended.push(Ended(request?)))?;
    let (mut ended, mut placed) = (ended.finish()?, Sorter::new());
    let (mut next, mut previous) = (ended.next().transpose()?, None::<RequestRecord>);
    let groups = group_contents(clients);
    for arrived in arrivals.finish()? {
        let Arrived { turn, place, mut line } = arrived?;
        while next.as_ref().is_some_and(|Ended(it)| (it.turn, it.id) < (turn, line.id)) {
            previous = std::mem::replace(&mut next, ended.next().transpose()?).map(|it| it.0);
        }
        let content = groups[line.client as usize];
        split_prefix(&mut line, content);
        add_session(&mut line, turn, previous.as_ref());
        match next.as_ref().filter(|Ended(it)| it.id == line.id) {
            Some(Ended(request)) => add_outcome(&mut line, request),
            None => line.status = Status::Incomplete,
        }
        placed.push(Placed(place, line))?;
    }
    let mut lines = TapeWriter::default();
    placed.finish()?.try_for_each(|placed| lines.push(&placed?.1))?;
    lines.finish()
}

/// For each client, the content that a replay gives to its prefix group.
fn group_contents(clients: &[Client]) -> Vec<Option<u64>> {
    let mut numbers = HashMap::new();
    let content = |client: &Client| {
        let next = numbers.len() as u64;
        let group = Some(client.prefix_group.clone()).filter(|group| !group.is_empty())?;
        Some(*numbers.entry(group).or_insert(next))
    };
    clients.iter().map(content).collect()
}

fn split_prefix(line: &mut Line, group: Option<u64>) {
    if line.prompt_content.first().is_some_and(|segment| Some(segment.content.0) == group) {
        line.prefix_tokens = line.prompt_content.remove(0).tokens;
        line.input_tokens -= line.prefix_tokens;
    }
}

fn add_session(line: &mut Line, turn: Option<Turn>, previous: Option<&RequestRecord>) {
    let Some(turn) = turn else { return };
    (line.session, line.round) = (session_name(turn.session()), turn.round());
    let before = previous.filter(|it| it.turn.map(Turn::next) == Some(turn));
    line.think_us = before.and_then(|before| line.arrival_us.checked_sub(before.end.micros()));
}

fn add_outcome(line: &mut Line, request: &RequestRecord) {
    if request.first_token != SimTime::NEVER {
        line.first_chunk_us = request.first_token.micros();
    }
    line.status = match request.outcome {
        outcome if outcome.is_completed() => Status::Ok,
        Outcome::TimedOut => Status::Timeout,
        outcome if outcome.is_unfinished() => Status::Incomplete,
        _ => Status::Error,
    };
    if line.status == Status::Ok {
        line.last_chunk_us = (request.first_token + request.decode).micros();
    }
}
