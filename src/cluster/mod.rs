//! The fleet as logical processes: router shards and engine instances.
//!
//! A request arrives at a shard, which dispatches it to an instance. The instance answers with its
//! first token and its end, and reports its load to each shard's scrapes. The shard alone decides
//! the request's outcome.

mod clients;
mod instance;
mod message;
mod record;
mod scrape;
mod shard;
mod topology;

use std::sync::Arc;

pub use message::FleetMessage;
pub use record::{Outcome, Record, RequestRecord};
pub use topology::Topology;

use crate::engine::EngineConfig;
use crate::pricing::{HostCosts, StepPricer};
use crate::router::{CacheInfo, RouterConfig};
use crate::warp::journal::{Journal, Rollback, Stamp};
use crate::warp::{self, Input, Process, ProcessId, SimDuration, SimTime};
use crate::workload::script::{Cue, Script};
use crate::workload::{Client, Request, Turn};
use instance::Instance;
use shard::RouterShard;

type Context<'a> = warp::Context<'a, FleetMessage, Record>;

/// What every process of a run knows and none can change.
pub struct Fleet {
    pub topology: Topology,
    pub engine: Arc<EngineConfig>,
    pub steps: StepPricer,
    /// No step is shorter, and an instance tells a router nothing with less notice than this.
    pub shortest_step: SimDuration,
    pub host: HostCosts,
    pub router: Arc<RouterConfig>,
    /// One way, between a router and an instance.
    pub network_latency: SimDuration,
    pub scrape_period: SimDuration,
    /// Each scrape timer starts at a random offset below this.
    pub scrape_jitter: SimDuration,
    pub seed: u64,
    /// The labels of the senders, indexed by [`Request::client`].
    pub clients: Vec<Client>,
    /// Traffic that reacts to replies from the whole fleet.
    pub script: Option<Arc<Script>>,
    /// The run ends here, or `NEVER`.
    pub horizon: SimTime,
}

/// Instances far outnumber shards, so it is the shard that is boxed.
#[derive(Debug)]
#[expect(clippy::large_enum_variant)]
pub enum FleetProcess {
    Shard(Box<RouterShard>),
    Instance(Instance),
}

/// What the processes still knew when the run ended.
#[derive(Default)]
pub struct Remains {
    pub unfinished: Vec<RequestRecord>,
    /// For each instance, its queue's mean length over its steps.
    pub mean_queue_lengths: Vec<f64>,
}

impl Fleet {
    /// The processes in the order that [`Topology`] numbers them.
    pub fn processes(self: &Arc<Self>) -> Vec<FleetProcess> {
        let shards = (0..self.topology.shards())
            .map(|shard| FleetProcess::Shard(Box::new(RouterShard::new(self, shard))));
        let instances = (0..self.topology.instances())
            .map(|instance| FleetProcess::Instance(Instance::new(self, instance)));
        shards.chain(instances).collect()
    }

    pub fn arrival(&self, request: Request) -> Input<FleetMessage> {
        let receiver = self.entry(&request);
        Input { time: request.arrival, receiver, message: FleetMessage::Arrival(request) }
    }

    /// The process that a client sends `request` to. A session keeps to one.
    #[inline]
    fn entry(&self, request: &Request) -> ProcessId {
        let key = request.turn().map_or(request.id, Turn::session);
        self.topology.shard_process(self.topology.shard_for(key))
    }

    /// The input that starts the script, if there is one.
    pub fn opening(&self) -> Option<Input<FleetMessage>> {
        let (receiver, message) =
            (self.topology.shard_process(clients::PLAYING_SHARD), FleetMessage::Cue(Cue::START));
        self.script.is_some().then_some(Input { time: SimTime::ZERO, receiver, message })
    }

    fn cache(&self) -> CacheInfo {
        CacheInfo { block_size: self.engine.block_size, blocks: self.engine.num_gpu_blocks }
    }

    pub fn remains(&self, processes: &[FleetProcess]) -> Remains {
        let (mut remains, mut running) = (Remains::default(), Vec::new());
        for process in processes {
            match process {
                FleetProcess::Shard(shard) => remains.unfinished.extend(shard.unfinished()),
                FleetProcess::Instance(instance) => {
                    remains.mean_queue_lengths.push(instance.mean_queue_length());
                    running.push(instance.running());
                }
            }
        }
        // A router knows that a request runs once it has a token. The rest of an engine's running
        // requests are in prefill, and those are the earliest to have come.
        remains
            .unfinished
            .sort_by_key(|request| (request.outcome != Outcome::StillRunning, request.id));
        for request in remains.unfinished.iter_mut().filter(|it| it.outcome != Outcome::TimedOut) {
            if let Some(left) = running[request.instance as usize].checked_sub(1) {
                running[request.instance as usize] = left;
                request.outcome = Outcome::StillRunning;
            }
        }
        remains
    }
}

impl Process for FleetProcess {
    type Message = FleetMessage;
    type Record = Record;

    #[inline]
    fn handle(&mut self, message: &FleetMessage, journal: &Journal, context: &mut Context<'_>) {
        match (self, message) {
            (Self::Shard(shard), FleetMessage::Arrival(request)) => {
                shard.dispatch(request, journal, context)
            }
            (Self::Shard(_), FleetMessage::Due(request)) => {
                context.send(context.me(), context.now(), FleetMessage::Arrival(request.clone()));
            }
            (Self::Shard(shard), FleetMessage::Cue(cue)) => shard.cued(cue, journal, context),
            (Self::Shard(shard), FleetMessage::Load(load)) => {
                shard.scraped(*load, journal, context)
            }
            (Self::Shard(shard), &FleetMessage::FirstToken { ticket, scheduled }) => {
                shard.first_token(ticket, scheduled, journal, context);
            }
            (Self::Shard(shard), &FleetMessage::Ended { ticket, tokens, end }) => {
                shard.close(ticket, tokens, end, journal, context);
            }
            (Self::Instance(instance), FleetMessage::Dispatch { slot, request }) => {
                instance.accept(*slot, request, journal, context);
            }
            (Self::Instance(instance), FleetMessage::Step) => instance.step(journal, context),
            _ => unreachable!("{message:?} went to the wrong kind of process"),
        }
    }

    #[inline]
    fn prefetch(&self, message: &FleetMessage) {
        if let (
            Self::Shard(shard),
            FleetMessage::FirstToken { ticket, .. } | FleetMessage::Ended { ticket, .. },
        ) = (self, message)
        {
            shard.prefetch(*ticket);
        }
    }

    fn lookahead(&self) -> SimDuration {
        match self {
            Self::Shard(shard) => shard.lookahead(),
            Self::Instance(instance) => instance.lookahead(),
        }
    }
}

impl Rollback for FleetProcess {
    fn rollback(&mut self, stamp: Stamp) {
        match self {
            FleetProcess::Shard(shard) => shard.rollback(stamp),
            FleetProcess::Instance(instance) => instance.rollback(stamp),
        }
    }
}
