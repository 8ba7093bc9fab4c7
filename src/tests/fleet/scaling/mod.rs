//! The manager, driven by a stand-in for the fleet that checks every command's precondition.

mod analyzer;
mod faults;
mod hpa;
mod nodes;
mod properties;

use std::collections::BTreeSet;
use std::sync::Arc;

use fleetwarp_fleet::scaling::{
    Census, ChangeKind, Command, Manager, Observation, Orders, Plan, PoolLoad,
};
use fleetwarp_warp::journal::{Journal, Rollback};
use fleetwarp_warp::{SimDuration, SimTime};

use super::change_files::assemble;
use crate::tests::fleet::change_files::Planned;

/// What the fleet knows of a replica or a router shard.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Life {
    /// It may not start until after this time.
    Stopped(Option<SimTime>),
    Serving,
    Draining,
}

struct Rig {
    plan: Arc<Plan>,
    manager: Manager,
    now: SimTime,
    wakes: BTreeSet<SimTime>,
    /// The answer to every poll, apart from its counts of instances.
    seen: Observation,
    replicas: Vec<Life>,
    shards: Vec<Life>,
    paces: Vec<f64>,
    drains_at_once: bool,
    /// Whether each call is made, undone and made again.
    rehearses: bool,
    calls: u64,
}

fn at(seconds: u64) -> SimTime {
    SimTime::from_micros(seconds * 1_000_000)
}

impl Rig {
    /// `files` are flags, each with its file's text.
    fn new(flags: &str, files: &[(&str, &str)]) -> Rig {
        Rig::of(assemble(flags, files).unwrap().plan().clone(), false)
    }

    fn of(plan: Arc<Plan>, rehearses: bool) -> Rig {
        let life = |ready: &bool| if *ready { Life::Serving } else { Life::Stopped(None) };
        let pools = vec![PoolLoad::default(); plan.pools.len()];
        let mut rig = Rig {
            manager: Manager::new(&plan),
            now: SimTime::ZERO,
            wakes: BTreeSet::new(),
            seen: Observation { pools, ..Observation::default() },
            replicas: plan.starts_ready.iter().map(life).collect(),
            shards: vec![Life::Serving; plan.shards as usize],
            paces: vec![1.0; plan.slots.len()],
            drains_at_once: true,
            rehearses,
            calls: 0,
            plan,
        };
        rig.call(&|manager, now, journal, out| manager.start(now, journal, out));
        rig
    }

    fn run_until(&mut self, end: SimTime) {
        while self.wakes.first().is_some_and(|next| *next <= end) {
            self.now = self.wakes.pop_first().unwrap();
            self.call(&|manager, now, journal, out| manager.timer(now, journal, out));
        }
        self.now = end;
    }

    fn call(&mut self, call: &dyn Fn(&mut Manager, SimTime, &Journal, Orders)) {
        self.calls += 1;
        let (stamp, now) = (self.calls, self.now);
        let run = |manager: &mut Manager| {
            let mut commands = Vec::new();
            call(manager, now, &Journal::for_event(stamp, stamp - 1), &mut |it| commands.push(it));
            commands
        };
        let before = self.rehearses.then(|| format!("{:?}", self.manager));
        let commands = run(&mut self.manager);
        if let Some(before) = before {
            let after = format!("{:?}", self.manager);
            self.manager.rollback(stamp);
            assert_eq!(format!("{:?}", self.manager), before);
            assert_eq!(run(&mut self.manager), commands);
            assert_eq!(format!("{:?}", self.manager), after);
        }
        commands.iter().for_each(|command| self.obey(command));
        commands.iter().for_each(|command| self.answer(command));
    }

    fn obey(&mut self, command: &Command) {
        let now = self.now;
        let start = |life: &mut Life| {
            assert!(matches!(*life, Life::Stopped(until) if until < Some(now)), "{command:?}");
            *life = Life::Serving;
        };
        let stop = |life: &mut Life, noticed_after: SimDuration| {
            assert!(!matches!(life, Life::Stopped(_)), "{command:?}");
            *life = Life::Stopped(Some(now + noticed_after));
        };
        match *command {
            Command::Wake { at } => {
                assert!(at >= now);
                self.wakes.insert(at);
            }
            Command::Start { replica } => start(&mut self.replicas[replica as usize]),
            Command::StartRouter { shard } => start(&mut self.shards[shard as usize]),
            Command::Stop { replica, noticed_after } => {
                stop(&mut self.replicas[replica as usize], noticed_after);
            }
            Command::StopRouter { shard, noticed_after } => {
                stop(&mut self.shards[shard as usize], noticed_after);
            }
            Command::Drain { replica, .. } => {
                let life = std::mem::replace(&mut self.replicas[replica as usize], Life::Draining);
                assert_eq!(life, Life::Serving);
            }
            Command::Slow { replica, factor } => self.paces[replica as usize] = factor,
            Command::Logged(ref change) => assert!(self.manager.log().contains(change)),
            Command::Fail(reason) => panic!("{reason}"),
            Command::Poll => {}
        }
    }

    fn answer(&mut self, command: &Command) {
        match *command {
            Command::Poll => self.observe(),
            Command::Drain { replica, .. } if self.drains_at_once => self.drained(replica),
            _ => {}
        }
    }

    fn observe(&mut self) {
        let mut seen = self.seen.clone();
        for replica in self.serving() {
            let pool = self.plan.slots[replica].pool as usize;
            seen.pools[pool].engines += self.plan.pools[pool].engines;
            seen.pools[pool].endpoints += self.plan.pools[pool].instances;
        }
        self.call(&|manager, now, journal, out| manager.observed(&seen, now, journal, out));
    }

    fn drained(&mut self, replica: u32) {
        self.call(&|manager, now, journal, out| manager.drained(replica, now, journal, out));
    }

    fn demand(&mut self) {
        self.call(&|manager, now, journal, out| manager.demanded(now, journal, out));
    }

    fn serving(&self) -> Vec<usize> {
        (0..self.replicas.len()).filter(|it| self.replicas[*it] == Life::Serving).collect()
    }

    /// The second of each decision, and the instances that the fleet then had or awaited.
    fn sizes(&self) -> Vec<(u64, u32)> {
        let log = self.manager.log().iter();
        let decisions =
            log.filter(|it| [ChangeKind::ScaleUp, ChangeKind::ScaleDown].contains(&it.kind));
        let size = |it: &Census| it.ready + it.loading + it.failed;
        decisions.map(|it| (it.time.micros() / 1_000_000, size(&it.fleet))).collect()
    }

    fn story(&self) -> Vec<String> {
        self.manager.log().iter().map(|it| format!("{:.0} {it}", it.time.as_secs_f64())).collect()
    }
}

/// Room for two replicas on each of 32 nodes.
fn fleet_of(replicas: u32) -> String {
    format!(
        "--scenario llama-8b-single-h100 --set cluster.nodes=32 --set pools.0.nodes=32 \
         --set cluster.gpus_per_node=2 --set cluster.gpus_per_rack=4 --set cluster.fabric=ib-400g \
         --num-instances {replicas}"
    )
}
