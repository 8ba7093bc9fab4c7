//! The steady set: requests that decode one token a step, and that no step visits.
//!
//! A member's record stays as it was when it joined, and its progress follows from the step
//! counter. A step needs only the members' number, the sum of their lengths, and how many of them
//! start a new block, which depends only on length modulo block size. A member is *woken*, its
//! record brought up to date and returned to the plain list, for the step in which it ends.
//!
//! Invariant: the engine decides exactly what it would with an empty set. Members go into a batch
//! ahead of their turn, and their blocks get keys late, which could show in three ways:
//!
//! - Blocks run short. The whole set is woken before such a step.
//! - The budget runs out before the last member's turn. The same.
//! - Another request looks up or writes the keys of a member's output. The member is woken before
//!   the lookup, and cannot join while a plain request has that content.

use super::Engine;
use super::batch::Batch;
use super::kv::Chain;
use super::request::{Key, Share, Shares, Status};
use crate::warp::journal::{Fixed, Journal, Undo, UndoHeap, UndoMap, UndoVec, rollback_fields};

#[derive(Debug)]
pub(super) struct SteadySet {
    /// Closed under speculation, where a request's progress is not a function of the step.
    is_open: Fixed<bool>,
    totals: Undo<Totals>,
    /// How many members need a new block in the steps whose number is this modulo block size.
    crossings: UndoVec<u32>,
    /// Each member under the number of the step in which it ends.
    exits: UndoHeap<(u64, Key)>,
    /// The members whose output another request could name, by the chain that they extend.
    writers: UndoMap<Chain, Key>,
}

rollback_fields!(SteadySet { is_open, totals, crossings, exits, writers });

/// Sums that change only when a member joins or leaves.
#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    members: u32,
    writers: u32,
    /// The sum of the members' offsets.
    offsets: i64,
    /// The head of `exits`, copied so that a step in which none ends does not touch the heap.
    next_exit: Option<(u64, Key)>,
    /// No member has a later place than this.
    last_place: u64,
}

/// What the set knows of a request.
#[derive(Clone, Copy)]
struct Member {
    key: Key,
    /// Its computed tokens as a step begins, less that step's number. Both grow together.
    offset: i64,
    writes: Option<Chain>,
}

/// The point in a step at which a member is woken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Moment {
    BetweenSteps,
    /// The set is in this step's batch, and no result has been applied yet.
    Scheduled,
}

impl SteadySet {
    pub fn new(block_size: u32, is_open: bool) -> SteadySet {
        SteadySet {
            is_open: Fixed::new(is_open),
            totals: Undo::default(),
            crossings: vec![0; block_size as usize].into(),
            exits: UndoHeap::default(),
            writers: UndoMap::default(),
        }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.totals.members
    }

    pub fn members(&self) -> impl Iterator<Item = Key> {
        self.exits.iter().map(|(_, key)| *key)
    }

    #[inline]
    fn ending_in(&self, step: u64) -> Option<Key> {
        self.totals.next_exit.filter(|(exit, _)| *exit == step).map(|(_, key)| key)
    }

    #[inline]
    fn crossings_in(&self, step: u64) -> u32 {
        self.crossings[(step % self.crossings.len() as u64) as usize]
    }

    /// The members' computed tokens once `step` is scheduled.
    #[inline]
    fn context_after(&self, step: u64) -> u64 {
        (self.totals.offsets + i64::from(self.len()) * (step as i64 + 1)) as u64
    }

    fn crossings_of(&mut self, journal: &Journal, member: Member) -> &mut u32 {
        let phase = (-member.offset).rem_euclid(self.crossings.len() as i64);
        self.crossings.edit(journal, phase as usize)
    }

    fn insert(&mut self, journal: &Journal, member: Member, place: u64, exit: u64) {
        *self.crossings_of(journal, member) += 1;
        self.exits.push(journal, (exit, member.key));
        let totals = self.totals.edit(journal);
        totals.last_place = if totals.members == 0 { place } else { totals.last_place.max(place) };
        totals.members += 1;
        totals.offsets += member.offset;
        let entry = (exit, member.key);
        totals.next_exit = Some(totals.next_exit.map_or(entry, |next| next.min(entry)));
        if let Some(chain) = member.writes {
            self.writers.insert(journal, chain, member.key);
            totals.writers += 1;
        }
    }

    /// Quickest for the member that ends first.
    fn remove(&mut self, journal: &Journal, member: Member) {
        *self.crossings_of(journal, member) -= 1;
        let index = self.members().position(|key| key == member.key);
        self.exits.remove(journal, index.expect("a steady request has an exit"));
        let totals = self.totals.edit(journal);
        totals.members -= 1;
        totals.offsets -= member.offset;
        totals.next_exit = self.exits.first().copied();
        if let Some(chain) = member.writes {
            self.writers.remove(journal, chain);
            totals.writers -= 1;
        }
    }
}

impl<T: Copy> Engine<T> {
    /// Puts the set in a new batch. Returns false if it had to wake the whole set instead.
    #[inline]
    pub(super) fn schedule_steady(
        &mut self,
        journal: &Journal,
        batch: &mut Batch,
        cap: u32,
    ) -> bool {
        let step = self.pipeline.step;
        while let Some(key) = self.steady.ending_in(step) {
            self.wake(journal, key, Moment::BetweenSteps);
        }
        if self.steady.len() == 0 {
            return true;
        }
        let blocks = self.kv.blocks_for_crossings(self.steady.crossings_in(step));
        if !self.can_go_first(blocks, batch.room(), cap) {
            self.wake_all(journal);
            return false;
        }
        self.kv.take_ahead(journal, blocks);
        batch.add_decodes(self.steady.len(), self.steady.context_after(step));
        true
    }

    /// Whether every running request gets what it would in its turn if the set goes first and
    /// takes `blocks`.
    #[inline]
    fn can_go_first(&self, mut blocks: u32, room: u32, cap: u32) -> bool {
        let Some(mut room) = room.checked_sub(self.steady.len()) else { return false };
        for &(place, key) in self.plain.iter() {
            let (terms, progress) = self.requests.get(key);
            let wanted = progress.wanted_tokens(terms, &self.config).min(cap);
            if wanted > room && place < self.steady.totals.last_place {
                return false;
            }
            let tokens = wanted.min(room);
            room -= tokens;
            blocks += self.kv.shortfall(&progress.allocation, progress.computed + tokens);
        }
        blocks <= self.kv.free_blocks()
    }

    /// Moves a plain request that has just got a token into the set, if it now only decodes.
    pub(super) fn promote_if_steady(&mut self, journal: &Journal, key: Key) {
        let (terms, progress) = self.requests.get(key);
        let tokens_left = terms.final_len - progress.len;
        let only_decodes = progress.pending as usize == self.pipeline.in_flight.len()
            && progress.computed + 1 == progress.len + progress.pending;
        if !(*self.steady.is_open && only_decodes && tokens_left > 1) {
            return;
        }
        let since = self.pipeline.step + 1;
        let member = self.as_member(key, since);
        if member.writes.is_some_and(|chain| self.is_written_by_another(chain, key)) {
            return;
        }
        let progress = self.requests.progress.edit(journal, key);
        progress.status = Status::Steady { since };
        progress.shares = Shares::default();
        self.plain.remove(journal, progress.place);
        self.steady.insert(journal, member, progress.place, since + u64::from(tokens_left) - 1);
    }

    fn as_member(&self, key: Key, since: u64) -> Member {
        let (terms, progress) = self.requests.get(key);
        Member {
            key,
            offset: i64::from(progress.computed) - since as i64,
            writes: terms.content.named_output().filter(|_| self.config.enable_prefix_caching),
        }
    }

    fn is_written_by_another(&self, chain: Chain, key: Key) -> bool {
        let has_chain =
            |other: Key| self.requests.terms[other].content.chains().any(|c| c == chain);
        self.steady.writers.get(chain).is_some()
            || self.plain.iter().any(|&(_, other)| other != key && has_chain(other))
    }

    /// Wakes the members whose output a waiting request is about to look up.
    #[inline]
    pub(super) fn wake_writers_for(&mut self, journal: &Journal, key: Key) {
        while self.steady.totals.writers > 0 {
            let writer_of = |chain| self.steady.writers.get(chain).copied();
            let writer = self.requests.terms[key].content.chains().find_map(writer_of);
            let Some(writer) = writer else { return };
            self.wake(journal, writer, Moment::Scheduled);
        }
    }

    #[cold]
    fn wake_all(&mut self, journal: &Journal) {
        while let Some(&(_, key)) = self.steady.exits.first() {
            self.wake(journal, key, Moment::BetweenSteps);
        }
    }

    /// Makes a member plain, with the record that it would have had if it had been all along.
    pub(super) fn wake(&mut self, journal: &Journal, key: Key, moment: Moment) {
        let Status::Steady { since } = self.requests.progress[key].status else { return };
        self.steady.remove(journal, self.as_member(key, since));
        let (terms, progress) = self.requests.edit(journal, key);
        let step = self.pipeline.step;
        let (steps, ahead) = ((step - since) as u32, u32::from(moment == Moment::Scheduled));
        let in_flight = step - u64::from(progress.pending)..step + u64::from(ahead);
        in_flight.for_each(|batch| *progress.shares.slot(batch) = Some(Share::DECODE));
        progress.status = Status::Plain;
        progress.len += steps;
        progress.computed += steps + ahead;
        progress.pending += ahead * u32::from(self.config.async_scheduling);
        progress.last_token_at = self.pipeline.last_result_at;
        self.kv.claim_taken(&mut progress.allocation, progress.computed);
        let known = progress.len + ahead - 1;
        self.kv.give_keys(journal, &mut progress.allocation, &terms.content, known);
        self.plain.insert(journal, progress.place, key);
    }
}
