//! WEKA's recordings of coding agents, with a hash for each block of a prompt.

use fleetwarp_base::number::Number;
use fleetwarp_workload::agentic::{AgentSession, Call, MAIN_AGENT};
use fleetwarp_workload::spec::MAX_TOKENS;
use fleetwarp_workload::trace::Row;
use serde::Deserialize;

use super::number::{HashIds, Whole};
use super::{Problem, SessionWarnings};
use crate::trace::builder::ZERO_TOKENS;

const BLOCK_TOKENS: u32 = 64;
/// Beyond Unix time today, and well within what a count of microseconds holds.
const MAX_SECONDS: f64 = 1e11;

#[derive(Deserialize)]
pub struct Session {
    id: serde_json::Value,
    block_size: Option<Whole>,
    hash_id_scope: Option<String>,
    requests: Vec<Item>,
}

/// A request, or a sub-agent with requests of its own. Times are in seconds.
#[derive(Deserialize)]
struct Item {
    t: Number,
    #[serde(rename = "in")]
    input: Option<Whole>,
    out: Option<Whole>,
    hash_ids: Option<HashIds>,
    api_time: Option<Number>,
    requests: Option<Vec<Item>>,
}

struct Reader<'a, 'n> {
    session: AgentSession,
    block_tokens: u32,
    scope: u64,
    warnings: &'a mut SessionWarnings<'n>,
}

impl Session {
    /// `number` is its place in the corpus, which keeps its local hashes apart from others'.
    pub fn read(
        self,
        number: u64,
        warnings: &mut SessionWarnings,
    ) -> Result<AgentSession, Problem> {
        let name = self.id.as_str().map_or_else(|| self.id.to_string(), str::to_owned);
        let block_tokens = match self.block_size.map(tokens) {
            None | Some(0) => BLOCK_TOKENS,
            Some(tokens) => tokens,
        };
        let mut reader = Reader {
            session: AgentSession { name, calls: Vec::new(), parents: vec![MAIN_AGENT] },
            block_tokens,
            scope: if self.hash_id_scope.as_deref() == Some("global") { 0 } else { number + 1 },
            warnings,
        };
        reader.read(&self.requests, MAIN_AGENT, 0.0, "")?;
        Ok(reader.session)
    }
}

impl Reader<'_, '_> {
    fn read(
        &mut self,
        items: &[Item],
        agent: usize,
        start_s: f64,
        path: &str,
    ) -> Result<(), Problem> {
        for (index, item) in items.iter().enumerate() {
            let (time_s, path) = (start_s + item.t.real(), format!("{path}requests[{index}]"));
            match (&item.requests, item.input.map(tokens).zip(item.out.map(tokens))) {
                (Some(nested), _) => {
                    // Some corpora count a sub-agent's times from its start, and some do not.
                    let is_relative =
                        nested.first().is_some_and(|first| first.t.real() < time_s - 1e-3);
                    self.session.parents.push(agent);
                    let child = self.session.parents.len() - 1;
                    self.read(
                        nested,
                        child,
                        if is_relative { time_s } else { 0.0 },
                        &(path + "."),
                    )?;
                }
                (None, Some(tokens)) => {
                    let call = self.call(item, tokens, agent, time_s);
                    let in_place = |(problem, remedy)| (format!("{path}: {problem}"), remedy);
                    self.session.calls.push(call.map_err(in_place)?);
                }
                (None, None) => self.warnings.warn("a request without `in` and `out` is left out"),
            }
        }
        Ok(())
    }

    fn call(
        &mut self,
        item: &Item,
        (own_tokens, output_tokens): (u32, u32),
        agent: usize,
        time_s: f64,
    ) -> Result<Call, Problem> {
        let busy_s = item.api_time.map_or(0.0, |seconds| seconds.real().max(0.0));
        if own_tokens.max(output_tokens) > MAX_TOKENS || time_s.abs().max(busy_s) > MAX_SECONDS {
            return Err(("a count or a time is too large".to_owned(), "correct it"));
        }
        if own_tokens.min(output_tokens) == 0 {
            self.warnings.warn(ZERO_TOKENS);
        }
        let time_us = (time_s * 1e6).round() as i64;
        let mut row = Row { time_us, own_tokens, output_tokens, ..Row::default() };
        let ids = item.hash_ids.as_ref().map_or(&[][..], |ids| &ids.0);
        let block_tokens = self.block_tokens;
        if !row.fits_blocks(ids.len(), block_tokens) {
            self.warnings.warn("a request's hash_ids do not cover its prompt block for block");
        }
        row.share_blocks(ids, block_tokens, self.scope);
        Ok(Call { row, agent, busy_us: (busy_s * 1e6).round() as u64, failed: false })
    }
}

fn tokens(Whole(count): Whole) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
