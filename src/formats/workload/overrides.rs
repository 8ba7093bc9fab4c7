//! Traffic flags beside a spec. Each wins where it has one meaning, and is refused where not.

use std::cell::RefCell;
use std::sync::Arc;

use super::arrival::RATES;
use super::place::Place;
use super::tokens::TOKENS;
use super::{
    ClientSpec, LengthFlags, Lengths, MAX_USERS, Pace, Prefix, Spacing, TokenDistribution, Users,
    WorkloadSpec,
};
use crate::base::InputError;
use crate::formats::catalog;
use crate::warp::SimDuration;

const SCALE_IT: &str = "multiply its load with --rate-scale, or edit it";
const EDIT_IT: &str = "leave the flag out and edit the spec";

impl WorkloadSpec {
    /// Makes `rate` the total of its clients, who keep their shares.
    pub fn set_rate(&mut self, rate: f64) -> Result<(), InputError> {
        let rate = Place::top("--rate", &RefCell::default()).within(rate, RATES)?;
        let rates = self.clients.iter().map(|client| Some(1e6 / client.gaps()?.mean_us()));
        let total = if self.is_steady() { rates.sum() } else { self.aggregate_rate };
        let cause = "has closed-loop users, or varies and has no `aggregate_rate` that all share";
        self.scale_rate(rate / total.ok_or_else(|| self.refusal("--rate", cause, SCALE_IT))?)
    }

    pub fn set_spacing(&mut self, spacing: Spacing) -> Result<(), InputError> {
        if self.clients.iter().any(|client| client.gaps().is_none()) {
            let cause = "has closed-loop users, single sessions or counted windows";
            return Err(self.refusal("--arrival", cause, EDIT_IT));
        }
        for client in &mut self.clients {
            if let Pace::Flow(flow) = &mut client.pace {
                flow.gaps = spacing.gaps(flow.gaps.mean_us());
            }
        }
        Ok(())
    }

    /// A think time of 0 keeps the spec's.
    pub fn set_users(&mut self, typed: Users) -> Result<(), InputError> {
        Place::top("--concurrency", &RefCell::default())
            .within(typed.count.into(), 1.0..=MAX_USERS.into())?;
        let [ClientSpec { pace: Pace::Closed(users), .. }] = &mut self.clients[..] else {
            return Err(self.refusal("--concurrency", "is not one closed-loop client", SCALE_IT));
        };
        users.count = typed.count;
        if typed.think_time > SimDuration::ZERO {
            users.think_time = typed.think_time;
        }
        Ok(())
    }

    pub fn set_prefix(&mut self, tokens: u32) -> Result<(), InputError> {
        let flag = "--prefix-tokens";
        Place::top(flag, &RefCell::default()).within(tokens.into(), TOKENS)?;
        if self.clients.iter().any(|client| client.prefix.is_some()) {
            return Err(self.refusal(flag, "has prefix groups of its own", EDIT_IT));
        }
        for client in self.clients.iter_mut().filter(|_| tokens > 0) {
            client.prefix = Some(Prefix { group: 0, tokens });
            client.labels.prefix_group = "shared".to_owned();
        }
        Ok(())
    }

    /// Replaces the lengths of the prompts and of the replies, where their flags were typed. `base`
    /// has the spread that goes with a mean alone.
    pub fn set_lengths(
        &mut self,
        [prompt, output]: [LengthFlags; 2],
        base: catalog::Lengths,
    ) -> Result<(), InputError> {
        let has_media = self.lengths_mut().any(|lengths| !lengths.media.is_empty());
        if has_media && prompt != LengthFlags::default() {
            return Err(self.refusal("--prompt-tokens", "has prompts with media", EDIT_IT));
        }
        self.set_side("--prompt-tokens", prompt, base, |lengths| &mut lengths.input)?;
        let before = Vec::from_iter(self.clients.iter().map(|it| it.lengths.default_timeout()));
        self.set_side("--output-tokens", output, base, |lengths| &mut lengths.output)?;
        // A timeout that was the default for the spec's replies becomes the one for these.
        for (client, default) in self.clients.iter_mut().zip(before) {
            if client.timeout == Some(default) {
                client.timeout = Some(client.lengths.default_timeout());
            }
        }
        Ok(())
    }

    fn set_side(
        &mut self,
        flag: &str,
        typed: LengthFlags,
        base: catalog::Lengths,
        side: fn(&mut Lengths) -> &mut TokenDistribution,
    ) -> Result<(), InputError> {
        if typed == LengthFlags::default() {
            return Ok(());
        }
        if typed.mean.is_none() {
            let cause = "has a distribution that a spread or a bound alone cannot replace";
            return Err(self.refusal(flag, cause, "give the mean too, or edit the spec"));
        }
        let first = self.lengths_mut().next().map(|lengths| side(lengths).clone());
        if self.lengths_mut().any(|lengths| Some(&*side(lengths)) != first.as_ref()) {
            return Err(self.refusal(flag, "has clients or windows of different lengths", EDIT_IT));
        }
        let warnings = RefCell::default();
        let distribution = typed.over(base, flag, &warnings)?;
        self.lengths_mut().for_each(|lengths| *side(lengths) = distribution.clone());
        self.warnings.extend(warnings.take());
        Ok(())
    }

    /// Those of every client and window.
    fn lengths_mut(&mut self) -> impl Iterator<Item = &mut Lengths> {
        self.clients.iter_mut().flat_map(|ClientSpec { pace, lengths, .. }| {
            let lanes = if let Pace::Quotas(lanes) = pace { &mut lanes[..] } else { &mut [] };
            let windows = lanes.iter_mut().flat_map(Arc::make_mut).map(|quota| &mut quota.lengths);
            windows.chain([lengths]).map(Arc::make_mut)
        })
    }

    fn refusal(&self, flag: &str, cause: &str, remedy: &str) -> InputError {
        let problem = format!("has no one meaning for {}, which {cause}", self.origin);
        InputError::new(flag, "", problem, remedy)
    }
}
