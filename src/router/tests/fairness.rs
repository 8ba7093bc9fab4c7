//! Fairness among many flows.

use std::collections::{BTreeMap, VecDeque};

use fleetwarp_base::work;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const STANDARD: u32 = 0;
const CRITICAL: u32 = 2;

/// A router that is never full, and whose sessions are flows.
fn gate(policy: &str) -> Router {
    let body = format!(
        "featureGates: [flowControl]
plugins: [{{type: agent-identity}}, {{name: it, type: {policy}}}]
schedulingProfiles: [{{name: default}}]
flowControl: {{defaultPriorityBand: {{fairnessPolicyRef: it}}, defaultRequestTTL: 0s}}"
    );
    router(&body, 1)
}

fn turn(id: u64, session: u64, tokens: u32) -> Request {
    Request { id, prompt: shared_prompt(0, tokens, 0), ..super::policies::in_session(session, 0) }
}

fn release(router: &mut Router, now: SimTime) -> Option<(Request, Sent)> {
    let Cycle::Release(Waiting { request, .. }) = router.cycle(&Journal::off(), now) else {
        return None;
    };
    let sent = sent(&request, route(router, &request));
    Some((request, sent))
}

/// A request's id, when it was queued, and its deadline.
type Queued = (u64, SimTime, SimTime);

/// llm-d's rule as it is stated, which scores every flow for each request.
#[derive(Default)]
struct EveryFlow {
    weights: [f64; 2],
    half_life_us: f64,
    ttl_us: u64,
    /// By band, most urgent first, and by session.
    queues: BTreeMap<(bool, u64), VecDeque<Queued>>,
    services: BTreeMap<u64, (f64, SimTime)>,
}

impl EveryFlow {
    fn service(&self, session: u64, now: SimTime) -> f64 {
        let kept = self.services.get(&session).filter(|it| (now - it.1).micros() <= self.ttl_us);
        kept.map_or(0.0, |(amount, at)| {
            amount * libm::exp2(-((now - *at).micros() as f64 * (1.0 / self.half_life_us)))
        })
    }

    fn release(&mut self, now: SimTime) -> Option<u64> {
        self.queues.retain(|_, queue| !queue.is_empty());
        let band = self.queues.first_key_value()?.0.0;
        let flows = self.queues.iter().filter(|(key, _)| key.0 == band);
        let flows: Vec<(u64, [f64; 2])> = flows
            .map(|(key, it)| (key.1, [self.service(key.1, now), (now - it[0].1).micros() as f64]))
            .collect();
        let relative = |figures: [f64; 2], which: usize| {
            let all = || flows.iter().map(|flow| flow.1[which]);
            let (least, most) = (all().fold(f64::MAX, f64::min), all().fold(0.0, f64::max));
            if least == most { 0.5 } else { (figures[which] - least) / (most - least) }
        };
        let score =
            |it| self.weights[0] * (1.0 - relative(it, 0)) + self.weights[1] * relative(it, 1);
        let best = flows.iter().rev().max_by(|one, other| score(one.1).total_cmp(&score(other.1)));
        Some(self.queues.get_mut(&(band, best?.0))?.pop_front()?.0)
    }
}

proptest! {
    #[test]
    fn program_aware_fairness_picks_the_flow_that_scoring_them_all_would(
        seed: u64,
        weights in prop::sample::select(vec![[0.8, 0.2], [0.1, 0.9], [1.0, 0.0], [0.0, 1.0], [0.0; 2]]),
        half_life_s in prop::sample::select(vec![0.0, 0.01, 60.0]),
        ttl_s in prop::sample::select(vec![0.02, 3_600.0]),
    ) {
        let (rng, journal) = (&mut ChaCha8Rng::seed_from_u64(seed), &Journal::off());
        let mut router = gate(&format!(
            "program-aware-fairness, parameters: {{lasWeightService: {}, lasWeightHeadWait: {}, \
             lasHalfLifeSeconds: {half_life_s}, evictionTtlSeconds: {ttl_s}}}",
            weights[0], weights[1]
        ));
        let half_life_us = if half_life_s > 0.0 { half_life_s * 1e6 } else { f64::INFINITY };
        let ttl_us = (ttl_s * 1e6) as u64;
        let mut model = EveryFlow { weights, half_life_us, ttl_us, ..EveryFlow::default() };
        let (mut now, mut running) = (SimTime::ZERO, Vec::new());
        for id in 0..400 {
            now += SimDuration::from_micros(rng.random_range(0..3) * 701);
            while router.pop_exited(journal, now).is_some() {}
            model.queues.values_mut().for_each(|queue| queue.retain(|it| it.2 > now));
            match rng.random_range(0..10) {
                0..4 => {
                    let (session, is_standard) = (rng.random_range(0..25), rng.random_bool(0.8));
                    let request = Request {
                        client: if is_standard { STANDARD } else { CRITICAL },
                        deadline: now + SimDuration::from_micros(rng.random_range(1..200_000)),
                        ..turn(id, session, rng.random_range(1..4) * 100)
                    };
                    router.admit(journal, now, &request);
                    let queue = model.queues.entry((is_standard, session)).or_default();
                    queue.push_back((id, now, request.deadline));
                }
                4..7 => {
                    let released = release(&mut router, now);
                    prop_assert_eq!(released.as_ref().map(|it| it.0.id), model.release(now));
                    running.extend(released.map(|it| it.1));
                }
                _ if running.is_empty() => {}
                _ => {
                    let sent = running.swap_remove(rng.random_range(0..running.len()));
                    router.ended(journal, now, sent, 10);
                    let session = sent.turn.unwrap().session();
                    let amount = model.service(session, now) + f64::from(sent.prompt_tokens) + 20.0;
                    model.services.insert(session, (amount, now));
                }
            }
        }
    }
}

#[test]
fn a_release_visits_few_of_many_flows() {
    const FLOWS: u64 = 10_000;
    for policy in [
        "global-strict-fairness-policy",
        "round-robin-fairness-policy",
        "program-aware-fairness",
        "program-aware-fairness, parameters: {lasWeightHeadWait: 0}",
        "program-aware-fairness, parameters: {lasWeightService: 0}",
    ] {
        let (mut router, rng) = (gate(policy), &mut ChaCha8Rng::seed_from_u64(1));
        let (journal, at) = (&Journal::off(), |id: u64| SimTime::from_micros(id * 1_000));
        for id in 0..FLOWS {
            router.admit(journal, at(id), &turn(id, id, rng.random_range(1..2_000)));
        }
        // Each session sends again as soon as it is served, so all of them always wait.
        let visits = work::of(|| {
            for id in FLOWS..4 * FLOWS {
                let (_, sent) = release(&mut router, at(id)).unwrap();
                router.ended(journal, at(id), sent, 10);
                let again = turn(id, sent.turn.unwrap().session(), rng.random_range(1..2_000));
                router.admit(journal, at(id), &again);
            }
        });
        assert!(visits / (3 * FLOWS) < FLOWS / 50, "{policy}: {visits}");
    }
}
