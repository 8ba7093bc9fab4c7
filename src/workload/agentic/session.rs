//! The calls that an agent and its sub-agents made, and which of them waited for which.

use fleetwarp_warp::digest;

use crate::trace::{Entry, Follower, Row, quote_history};

/// The agent that the user talks to.
pub const MAIN_AGENT: usize = 0;

#[derive(Clone, Debug)]
pub struct AgentSession {
    pub name: String,
    /// In the file's order.
    pub calls: Vec<Call>,
    /// For each agent, the one that started it. The main agent has itself.
    pub parents: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub row: Row,
    pub agent: usize,
    /// How long the recorded server took, or 0.
    pub busy_us: u64,
    pub failed: bool,
}

impl Call {
    pub fn end_us(&self) -> i64 {
        self.row.time_us.saturating_add_unsigned(self.busy_us)
    }

    /// The tokens that this call adds to `previous` and its reply, unless its context shrank.
    pub fn growth_after(&self, previous: &Call) -> Option<u32> {
        let history = previous.row.prompt_tokens() + previous.row.output_tokens;
        self.row.prompt_tokens().checked_sub(history)
    }
}

impl AgentSession {
    pub fn has_subagents(&self) -> bool {
        self.calls.iter().any(|call| call.agent != MAIN_AGENT)
    }

    pub fn drop_subagents(&mut self) {
        self.calls.retain(|call| call.agent == MAIN_AGENT);
    }

    /// For a recording without hashes: a prompt that is long enough to hold the call before it and
    /// its reply is taken to start with them.
    pub fn assume_growth(&mut self, session: u64) {
        let stretches = self.calls.chunk_by_mut(|call, next| next.growth_after(call).is_some());
        for (number, stretch) in (0u64..).zip(stretches) {
            let rows = stretch.iter_mut().map(|call| &mut call.row).collect();
            quote_history(rows, digest::of((session, number)));
        }
    }

    /// Makes the calls, in time order, the rounds of `session`.
    pub fn number(&mut self, session: u64) {
        self.calls.sort_by_key(|call| call.row.time_us);
        for (round, call) in (0..).zip(&mut self.calls) {
            (call.row.turn, call.row.place) =
                (Some((session, round)), session << 32 | u64::from(round));
        }
    }

    /// The closed loop of calls that are in time order, and not none. A call waits for its agent's
    /// call before, or at first for its parent's, and for each sub-agent that had finished by then.
    /// It then pauses for as long as it did in the recording.
    pub fn closed_loop(&self) -> Entry {
        let agents = 0..self.parents.len();
        let last_call = |agent| self.calls.iter().rposition(|call| call.agent == agent);
        let mut unjoined: Vec<Option<usize>> = agents.clone().map(last_call).collect();
        let mut latest: Vec<Option<usize>> = vec![None; agents.len()];
        let mut followers = Vec::new();
        for (index, call) in self.calls.iter().enumerate() {
            let before = latest[call.agent].or(latest[self.parents[call.agent]]);
            let mut after = Vec::from_iter(before);
            let had_finished =
                |last: &mut usize| *last < index && self.calls[*last].end_us() <= call.row.time_us;
            let children = agents.clone().skip(1).filter(|&it| self.parents[it] == call.agent);
            after.extend(children.filter_map(|child| unjoined[child].take_if(had_finished)));
            let ends = after.iter().map(|&earlier| self.calls[earlier].end_us());
            let ready_us = ends.max().unwrap_or(self.calls[0].row.time_us);
            followers.push(Follower {
                row: call.row.clone(),
                after: after.into_iter().map(|earlier| earlier as u32).collect(),
                think_us: (call.row.time_us - ready_us).max(0) as u64,
            });
            latest[call.agent] = Some(index);
        }
        Entry { first: followers.remove(0).row, followers }
    }
}
