//! Sums committed records. Everything here is an integer or a histogram, so workers' totals add up
//! to the same result in any order.

use super::latency::{Buckets, Coarse, Fine, Latencies};
use crate::cluster::{Outcome, Record, RequestRecord, Topology};
use crate::warp::{EventKey, Ledger, SimTime};

/// What a run keeps beyond the fleet's totals.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    /// Each instance's latencies. Its counts are always kept.
    pub instance_latencies: bool,
    /// A row for each request.
    pub rows: bool,
}

/// One worker's totals, or a run's.
pub struct Totals {
    topology: Topology,
    detail: Detail,
    pub(super) fleet: Timings<Fine>,
    pub(super) counts: Vec<Counts>,
    /// Made when first needed, since a worker hears of only some instances.
    pub(super) instances: Vec<Option<Box<Timings<Coarse>>>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    outcomes: [u64; Outcome::ALL.len()],
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub preemptions: u64,
    hit_tokens: u64,
    looked_up_tokens: u64,
    /// When the last request ended.
    pub clock: SimTime,
}

#[derive(Default)]
pub(super) struct Timings<B> {
    pub itl: Latencies<B>,
    pub ttft: Latencies<B>,
    pub end_to_end: Latencies<B>,
    pub scheduling_delay: Latencies<B>,
}

impl Totals {
    pub fn new(topology: Topology, detail: Detail) -> Totals {
        let instances = topology.instances() as usize;
        Totals {
            topology,
            detail,
            fleet: Timings::default(),
            counts: vec![Counts::default(); instances],
            instances: (0..instances).map(|_| None).collect(),
        }
    }

    pub fn add_request(&mut self, request: &RequestRecord) {
        self.counts[request.instance as usize].add_request(request);
        self.fleet.add_request(request);
        if let Some(timings) = self.timings_of(request.instance) {
            timings.add_request(request);
        }
    }

    pub fn merge(&mut self, other: &Totals) {
        self.fleet.merge(&other.fleet);
        self.counts.iter_mut().zip(&other.counts).for_each(|(mine, theirs)| mine.merge(theirs));
        for (mine, theirs) in self.instances.iter_mut().zip(&other.instances) {
            if let Some(theirs) = theirs {
                mine.get_or_insert_default().merge(theirs);
            }
        }
    }

    pub(super) fn fleet_counts(&self) -> Counts {
        let mut sum = Counts::default();
        self.counts.iter().for_each(|counts| sum.merge(counts));
        sum
    }

    #[inline]
    fn timings_of(&mut self, instance: u32) -> Option<&mut Timings<Coarse>> {
        let wanted = self.detail.instance_latencies;
        wanted.then(|| &mut **self.instances[instance as usize].get_or_insert_default())
    }
}

impl Ledger<Record> for Totals {
    type Row = RequestRecord;

    #[inline]
    fn commit(&mut self, key: &EventKey, record: &Record) -> Option<RequestRecord> {
        let topology = self.topology;
        let instance = || topology.instance_at(key.receiver);
        match *record {
            Record::Request(request) => {
                self.add_request(&request);
                return self.detail.rows.then_some(request);
            }
            Record::TokenGaps { gap, count } => {
                self.fleet.itl.add(gap, count.into());
                if let Some(timings) = self.timings_of(instance()) {
                    timings.itl.add(gap, count.into());
                }
            }
            Record::CacheLookup { hit_tokens, tokens } => {
                let counts = &mut self.counts[instance() as usize];
                counts.hit_tokens += u64::from(hit_tokens);
                counts.looked_up_tokens += u64::from(tokens);
            }
            Record::Preemption => self.counts[instance() as usize].preemptions += 1,
        }
        None
    }
}

impl Counts {
    fn add_request(&mut self, request: &RequestRecord) {
        self.outcomes[request.outcome as usize] += 1;
        if request.outcome != Outcome::DroppedUnservable {
            self.input_tokens += u64::from(request.prompt_tokens);
        }
        if request.outcome.is_completed() {
            self.output_tokens += u64::from(request.output_tokens);
        }
        self.clock = self.clock.max(request.end);
    }

    fn merge(&mut self, other: &Counts) {
        self.outcomes.iter_mut().zip(other.outcomes).for_each(|(mine, theirs)| *mine += theirs);
        self.input_tokens += other.input_tokens;
        self.output_tokens += other.output_tokens;
        self.preemptions += other.preemptions;
        self.hit_tokens += other.hit_tokens;
        self.looked_up_tokens += other.looked_up_tokens;
        self.clock = self.clock.max(other.clock);
    }

    pub fn of(&self, outcome: Outcome) -> u64 {
        self.outcomes[outcome as usize]
    }

    /// As in BLIS, this includes the requests that were cut short by the model's context.
    pub fn completed(&self) -> u64 {
        self.of(Outcome::Completed) + self.of(Outcome::LengthCapped)
    }

    pub fn requests(&self) -> u64 {
        self.outcomes.iter().sum()
    }

    pub fn cache_hit_rate(&self) -> f64 {
        self.hit_tokens as f64 / self.looked_up_tokens.max(1) as f64
    }
}

impl<B: Buckets> Timings<B> {
    fn add_request(&mut self, request: &RequestRecord) {
        for (latencies, duration) in [
            (&mut self.ttft, request.ttft()),
            (&mut self.end_to_end, request.end_to_end()),
            (&mut self.scheduling_delay, request.scheduling_delay()),
        ] {
            if let Some(duration) = duration {
                latencies.add(duration, 1);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        self.itl.merge(&other.itl);
        self.ttft.merge(&other.ttft);
        self.end_to_end.merge(&other.end_to_end);
        self.scheduling_delay.merge(&other.scheduling_delay);
    }
}
