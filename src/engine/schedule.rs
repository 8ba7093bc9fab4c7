//! Scheduling a batch: running requests in admission order, then waiting ones.

use smallvec::SmallVec;

use super::Engine;
use super::batch::Batch;
use super::chunks::{Chunk, Position};
use super::config::Policy;
use super::host::{Admission, Host};
use super::kv::Hit;
use super::request::{Key, Share, Status};
use crate::warp::journal::Journal;
use crate::warp::{SimDuration, SimTime};

/// What applying a result needs to know of the scheduling that came just before it.
pub(super) struct Scheduled {
    /// The batch's time on the GPU, unless it is empty.
    pub duration: Option<SimDuration>,
    /// The requests preempted, which may have a share of an older batch.
    pub victims: SmallVec<[Key; 4]>,
    /// Whether requests competed for blocks or budget, as they then probably will again.
    pub is_contended: bool,
}

/// The working state of one step's scheduling.
struct Pass {
    batch: Batch,
    /// The most tokens for any one request.
    cap: u32,
    victims: SmallVec<[Key; 4]>,
    /// Whether the batch has a running request, and whether one of those was mid-prefill.
    has_running: bool,
    has_running_prefill: bool,
}

impl<T: Copy> Engine<T> {
    #[inline]
    pub(super) fn schedule<H: Host<T>>(
        &mut self,
        journal: &Journal,
        now: SimTime,
        host: &mut H,
    ) -> Scheduled {
        let mut pass = Pass {
            batch: Batch::new(&self.config),
            cap: self.config.chunk_cap(self.running() + self.waiting.len()),
            victims: SmallVec::new(),
            has_running: false,
            has_running_prefill: false,
        };
        self.kv.start_step();
        let stayed_steady = self.schedule_steady(journal, &mut pass.batch, pass.cap);
        pass.has_running = self.steady.len() > 0;
        if !self.plain.is_empty() {
            self.schedule_running(journal, &mut pass, host);
        }
        if pass.victims.is_empty() {
            while let Some(key) = self.waiting.head()
                && self.try_admit(journal, key, now, &mut pass, host)
            {}
        }
        if H::OBSERVES_REQUESTS {
            self.report_batch(host);
        }
        Scheduled {
            duration: (!pass.batch.is_empty()).then(|| host.price(&pass.batch.shape())),
            is_contended: !stayed_steady || !pass.victims.is_empty(),
            victims: pass.victims,
        }
    }

    fn schedule_running(&mut self, journal: &Journal, pass: &mut Pass, host: &mut impl Host<T>) {
        let mut index = 0;
        while let Some(&(place, key)) = self.plain.get(index)
            && pass.batch.room() > 0
        {
            let tokens = self.next_chunk(key, pass);
            if tokens > 0 {
                self.release_passed(journal, key);
                let end = self.requests.progress[key].computed + tokens;
                while self.kv.shortfall(&self.requests.progress[key].allocation, end)
                    > self.kv.free_blocks()
                {
                    let victim = self.choose_victim();
                    self.preempt(journal, victim, pass, host);
                    if victim == key {
                        return;
                    }
                    index = self.plain.index_of(place);
                }
                pass.has_running = true;
                pass.has_running_prefill |= self.requests.progress[key].is_mid_prefill;
                self.give_share(journal, key, Chunk { tokens, is_padded: false }, &mut pass.batch);
            }
            index += 1;
        }
    }

    fn next_chunk(&self, key: Key, pass: &Pass) -> u32 {
        let (terms, progress) = self.requests.get(key);
        let tokens =
            progress.wanted_tokens(terms, &self.config).min(pass.cap).min(pass.batch.room());
        if !self.aligns_chunks() {
            return tokens;
        }
        let position = self.position(key, progress.computed, progress.allocation.junction());
        position.aligned(tokens, &self.config)
    }

    fn position(&self, key: Key, computed: u32, junction_blocks: u32) -> Position {
        let (terms, progress) = self.requests.get(key);
        let junction = junction_blocks * self.config.block_size;
        Position { computed, prompt_len: terms.prompt_len, len: progress.len, junction }
    }

    /// Tokens in flight still read their windows, so only the others count as passed.
    fn release_passed(&mut self, journal: &Journal, key: Key) {
        if self.kv.is_grouped() {
            let progress = self.requests.progress.edit(journal, key);
            let settled = progress.computed - progress.shares.tokens();
            self.kv.release_passed(journal, &mut progress.allocation, settled);
        }
    }

    /// The steady set is empty whenever blocks run short, so every running request is plain.
    fn choose_victim(&self) -> Key {
        let mut running = self.plain.iter().map(|(_, key)| *key);
        let victim = match self.config.policy {
            Policy::Fcfs => running.next_back(),
            Policy::Priority => running.max_by_key(|key| {
                let terms = &self.requests.terms[*key];
                (terms.priority, terms.serial)
            }),
        };
        victim.expect("the request that lacks blocks is running")
    }

    fn preempt(&mut self, journal: &Journal, key: Key, pass: &mut Pass, host: &mut impl Host<T>) {
        let (terms, progress) = self.requests.edit(journal, key);
        if let Some(share) = progress.shares.slot(self.pipeline.step).take() {
            pass.batch.withdraw(progress.computed, share);
        }
        let allocation = std::mem::take(&mut progress.allocation);
        self.kv.release_for_resumption(journal, allocation, &terms.content);
        self.plain.remove(journal, progress.place);
        let rank = self.waiting.rank_on_return(terms, self.config.policy);
        self.waiting.insert(journal, terms.priority, rank, key);
        progress.status = Status::Waiting(rank);
        (progress.computed, progress.pending, progress.drafts) = (0, 0, 0);
        pass.victims.push(key);
        host.preempted(terms.tag);
    }

    /// Admits the head of the waiting queue if it fits, and says whether it did.
    fn try_admit(
        &mut self,
        journal: &Journal,
        key: Key,
        now: SimTime,
        pass: &mut Pass,
        host: &mut impl Host<T>,
    ) -> bool {
        if pass.batch.room() == 0 || self.running() >= self.config.max_running() {
            return false;
        }
        self.wake_writers_for(journal, key);
        let (terms, progress) = self.requests.get(key);
        let hit = self.kv.look_up(journal, &terms.content, progress.len);
        let position = self.position(key, hit.blocks * self.config.block_size, hit.junction);
        let Some(chunk) = self.first_chunk(position, pass) else { return false };
        let chunk_end = position.computed + chunk.tokens;
        if hit.is_premature || !self.has_blocks_to_admit(&hit, position.len, chunk_end) {
            return false;
        }
        self.start_running(journal, key, &hit, now, host);
        self.give_share(journal, key, chunk, &mut pass.batch);
        true
    }

    fn first_chunk(&self, position: Position, pass: &Pass) -> Option<Chunk> {
        let Position { len, computed: hit_tokens, .. } = position;
        let (drafts, room) = (self.config.draft_tokens(), pass.batch.room());
        // vLLM gives a lone token dummy drafts so that a batch of decodes stays uniform.
        let is_padded = drafts > 0
            && len - hit_tokens == 1
            && !pass.has_running_prefill
            && (pass.has_running || hit_tokens > 0)
            && hit_tokens + drafts + 2 <= self.config.max_model_len;
        if is_padded && 1 + drafts > room {
            return None;
        }
        let tokens = if is_padded { 1 + drafts } else { len - hit_tokens }.min(pass.cap);
        if tokens > room && !self.config.enable_chunked_prefill {
            return None;
        }
        if !self.aligns_chunks() {
            return Some(Chunk { tokens: tokens.min(room), is_padded });
        }
        match position.aligned(tokens.min(room), &self.config) {
            0 => None,
            tokens if is_padded && tokens <= drafts => Some(Chunk { tokens: 1, is_padded: false }),
            tokens => Some(Chunk { tokens, is_padded }),
        }
    }

    fn has_blocks_to_admit(&self, hit: &Hit, len: u32, chunk_end: u32) -> bool {
        let whole = if self.config.reserve_full_isl { len } else { 0 };
        let cost = self.kv.admission_cost(hit, chunk_end, whole);
        let watermark = if self.running() > 0 { self.config.watermark_blocks() } else { 0 };
        cost.saturating_add(watermark) <= self.kv.free_blocks()
    }

    fn start_running(
        &mut self,
        journal: &Journal,
        key: Key,
        hit: &Hit,
        now: SimTime,
        host: &mut impl Host<T>,
    ) {
        let (terms, progress) = self.requests.edit(journal, key);
        if let Status::Waiting(rank) = std::mem::replace(&mut progress.status, Status::Plain) {
            self.waiting.remove(journal, terms.priority, rank);
        }
        progress.place = self.pipeline.edit(journal).next_ticket();
        self.plain.insert(journal, progress.place, key);
        let resumed = progress.first_scheduled != SimTime::NEVER;
        progress.allocation = self.kv.adopt(journal, hit, terms.prompt_len, resumed);
        progress.computed = hit.blocks * self.config.block_size;
        let admission = Admission {
            hit_tokens: progress.computed,
            looked_up_tokens: if self.config.enable_prefix_caching { progress.len } else { 0 },
            resumed,
        };
        progress.first_scheduled = progress.first_scheduled.min(now);
        host.admitted(terms.tag, admission);
    }

    /// Puts a running request in the batch. The blocks that it lacks are known to be free.
    fn give_share(&mut self, journal: &Journal, key: Key, chunk: Chunk, batch: &mut Batch) {
        let (terms, progress) = self.requests.edit(journal, key);
        progress.computed += chunk.tokens;
        self.kv.grow(journal, &mut progress.allocation, progress.computed);
        // Keys are given now, before anything has run, so a later admission in this step can hit.
        let known = progress.computed.min(progress.len);
        self.kv.give_keys(journal, &mut progress.allocation, &terms.content, known);

        let drafts = progress.computed.checked_sub(progress.len + progress.pending);
        progress.is_mid_prefill = drafts.is_none();
        progress.drafts = 0;
        if let Some(drafts) = drafts
            && self.config.async_scheduling
        {
            progress.pending += 1 + drafts;
            progress.drafts = self.config.draft_tokens() as u8;
        }
        let share = Share {
            tokens: chunk.tokens,
            drafts: drafts.unwrap_or(0) as u8,
            is_padded: chunk.is_padded,
            samples: drafts.is_some(),
        };
        *progress.shares.slot(self.pipeline.step) = Some(share);
        batch.add(progress.computed, share);
    }

    fn report_batch(&self, host: &mut impl Host<T>) {
        let drafts = self.config.draft_tokens();
        for (terms, progress) in self.steady.members().map(|key| self.requests.get(key)) {
            host.scheduled(terms.tag, progress.place, 1 + drafts, drafts);
        }
        for (terms, progress) in self.plain.iter().map(|(_, key)| self.requests.get(*key)) {
            if let Some(share) = progress.shares.get(self.pipeline.step) {
                host.scheduled(terms.tag, progress.place, share.tokens, share.drafts.into());
            }
        }
    }
}
