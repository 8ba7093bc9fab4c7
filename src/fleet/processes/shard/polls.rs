//! A shard's answers to the controller's polls.

use fleetwarp_router::Seen;
use fleetwarp_warp::SimTime;

use super::RouterShard;
use super::changes::Changes;
use crate::processes::order::{News, Poll, Reading};
use crate::processes::scrape::RankGauges;
use crate::processes::{Context, RequestRecord};
use crate::scaling::{Observation, PoolLoad};

impl RouterShard {
    pub(super) fn answer(&mut self, poll: Poll, context: &mut Context<'_>) {
        let saturation = self.router.saturation(context.now());
        let Changes { state, attempts, .. } = self.changes();
        let observation = Observation {
            pools: if poll.is_heartbeat { Vec::new() } else { self.pool_loads(context.me().0) },
            queued: self.router.backlog() + attempts.held(),
            running: self.open.used().into(),
            saturation_ppm: if state.answering > 0 { millionths(saturation) } else { 0 },
            last_request: state.last_request.min(context.now()),
            last_arrival: state.last_arrival,
        };
        let busy_until = if poll.is_heartbeat { self.busy_until(context) } else { SimTime::ZERO };
        let reading = Box::new(Reading { observation, busy_until });
        self.tell_controller(News::Polled(poll, reading), context);
    }

    fn busy_until(&self, context: &Context<'_>) -> SimTime {
        let Changes { state, attempts, .. } = self.changes();
        // Requests that wait for a stopped router's answer have no time of their own.
        let waits = if attempts.parked() > 0 { context.now() } else { SimTime::ZERO };
        let times = [state.last_request, attempts.last_due(), self.clients.last_due(), waits];
        times.into_iter().max().unwrap_or_default()
    }

    fn pool_loads(&self, shard: u32) -> Vec<PoolLoad> {
        let topology = &self.fleet.topology;
        let pool_of = |endpoint| topology.location(*self.first_instance + endpoint).pool as usize;
        let mut pools = vec![PoolLoad::default(); self.fleet.pools.len()];
        for (endpoint, seen) in self.router.listed() {
            // Replicas scrape the same engines, which count once.
            let engines = match shard == 0 || !topology.is_replicated() {
                true => self.engine_loads(endpoint, &seen),
                false => PoolLoad::default(),
            };
            pools[pool_of(endpoint)].add(&PoolLoad {
                endpoints: 1,
                in_flight: seen.in_flight.into(),
                most_in_flight: seen.in_flight.into(),
                in_flight_tokens: seen.in_flight_tokens.unwrap_or(0),
                ..engines
            });
        }
        // With no plugin that counts tokens, they are those of the prompts not yet answered.
        if self.changes().plan.reads_tokens && !self.router.counts_tokens() {
            let is_unanswered = |it: &&RequestRecord| it.first_token == SimTime::NEVER;
            for request in self.open.iter().map(|(_, request)| request).filter(is_unanswered) {
                let route = self.route_of(request);
                pools[pool_of(route.prefill.unwrap_or(route.primary))].in_flight_tokens +=
                    u64::from(request.prompt_tokens);
            }
        }
        pools
    }

    /// The series of all an endpoint's ranks. The router's own scrape reads only the first.
    fn engine_loads(&self, endpoint: u32, seen: &Seen) -> PoolLoad {
        let pool = self.fleet.pool_of(*self.first_instance + endpoint);
        let RankGauges { sum, most } = self.changes().ranks[endpoint as usize];
        let usage = |blocks| f64::from(blocks) / f64::from(pool.engine.usable_blocks());
        let [sum, most] = match pool.ranks_per_instance {
            1 => [(seen.waiting, seen.running, seen.kv_usage); 2],
            _ => [sum, most].map(|it| (it.waiting, it.running, usage(it.used_blocks))),
        };
        PoolLoad {
            engines: pool.ranks_per_instance,
            waiting: sum.0.into(),
            most_waiting: most.0.into(),
            running: sum.1.into(),
            most_running: most.1.into(),
            kv_usage_ppm: millionths(sum.2),
            most_kv_usage_ppm: millionths(most.2),
            ..PoolLoad::default()
        }
    }
}

fn millionths(share: f64) -> u64 {
    (share * 1e6).round() as u64
}
