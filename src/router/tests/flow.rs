//! Flow control's queues, gates and timers.

use super::*;

const STANDARD: u32 = 0;
const SHEDDABLE: u32 = 1;
const CRITICAL: u32 = 2;
const ANN: u32 = 3;
const BOB: u32 = 4;

/// A router whose one endpoint is full with ten requests, driven as a shard would drive it.
struct Gate {
    router: Router,
    now: SimTime,
    running: Vec<Sent>,
    next_id: u64,
}

impl Gate {
    fn new(plugin: &str, keys: &str) -> Gate {
        let body = format!(
            "featureGates: [flowControl]
plugins: [{{type: concurrency-detector, name: full, parameters: {{maxConcurrency: 10}}}}, {{name: it, type: {plugin}}}]
schedulingProfiles: [{{name: default}}]
flowControl: {{saturationDetector: {{pluginRef: full}}, {keys}}}"
        );
        Gate { router: router(&body, 1), now: SimTime::ZERO, running: Vec::new(), next_id: 0 }
    }

    /// Queues a request of each client, a millisecond apart. Returns how many fit.
    fn queue(&mut self, clients: &[u32]) -> usize {
        let mut fits = |client| {
            (self.next_id, self.now) =
                (self.next_id + 1, self.now + SimDuration::from_micros(1_000));
            let request = Request { client, ..request(self.next_id, shared_prompt(0, 100, 0)) };
            matches!(self.router.admit(&Journal::off(), self.now, &request), Admission::Queued)
        };
        clients.iter().filter(|&&client| fits(client)).count()
    }

    /// The clients of the requests that some cycles release.
    fn release(&mut self, cycles: usize) -> Vec<u32> {
        let cycle = |_| {
            let Cycle::Release(Waiting { request, .. }) =
                self.router.cycle(&Journal::off(), self.now)
            else {
                return None;
            };
            self.running.push(sent(&request, route(&mut self.router, &request)));
            self.router.started(&Journal::off(), &request, request.id as u32);
            Some(request.client)
        };
        (0..cycles).filter_map(cycle).collect()
    }

    fn end(&mut self, position: usize) -> bool {
        self.router.ended(&Journal::off(), self.now, self.running.remove(position), 10)
    }

    fn wake_ups(&mut self) -> [Option<u64>; 2] {
        self.router
            .new_wake_ups(&Journal::off(), self.now, true)
            .map(|time| time.map(SimTime::micros))
    }
}

#[test]
fn bands_go_by_priority_and_flows_by_their_policy() {
    let order = |policy| {
        let mut gate = Gate::new(policy, "defaultPriorityBand: {fairnessPolicyRef: it}");
        gate.queue(&[BOB]);
        gate.release(1);
        gate.end(0);
        gate.queue(&[SHEDDABLE, BOB, BOB, ANN, ANN, CRITICAL]);
        gate.release(9)
    };
    assert_eq!(order("global-strict-fairness-policy"), [CRITICAL, BOB, BOB, ANN, ANN, SHEDDABLE]);
    assert_eq!(order("round-robin-fairness-policy"), [CRITICAL, ANN, BOB, ANN, BOB, SHEDDABLE]);
    assert_eq!(order("program-aware-fairness"), [CRITICAL, ANN, ANN, BOB, BOB, SHEDDABLE]);
}

#[test]
fn the_nearest_target_goes_first_and_no_target_last() {
    let mut gate =
        Gate::new("slo-deadline-ordering-policy", "defaultPriorityBand: {orderingPolicyRef: it}");
    gate.queue(&[STANDARD, ANN, BOB]);
    assert_eq!(gate.release(3), [BOB, ANN, STANDARD]);
}

#[test]
fn each_limit_rejects_what_would_exceed_it() {
    let fitting =
        |keys| Gate::new("fcfs-ordering-policy", keys).queue(&[ANN, ANN, ANN, BOB, BOB, CRITICAL]);
    assert_eq!(fitting("maxRequests: 4"), 4);
    assert_eq!(fitting("maxBytes: 1199"), 2);
    assert_eq!(fitting("priorityBands: [{priority: 3, maxRequests: 2}]"), 3);
    assert_eq!(fitting("defaultPriorityBand: {maxRequestsPerFlow: 2}"), 5);
}

#[test]
fn a_lower_band_is_held_back_before_the_pool_is_full() {
    let limited = |policy| Gate::new(policy, "usageLimitPolicyPluginRef: it");
    let mut gate = limited("priority-holdback-policy, parameters: {minCeiling: 0.5}");
    gate.queue(&[SHEDDABLE; 9]);
    assert_eq!(gate.release(9).len(), 5);
    gate.queue(&[CRITICAL; 9]);
    assert_eq!(gate.release(9).len(), 5);

    let mut gate = limited("soft-reflective-ceiling-policy");
    gate.queue(&[SHEDDABLE; 20]);
    assert_eq!([gate.release(8).len(), gate.release(8).len(), gate.release(99).len()], [7, 2, 1]);
}

#[test]
fn a_closed_gate_asks_for_no_tick_and_a_sweep_finds_what_has_expired() {
    let mut gate = Gate::new("fcfs-ordering-policy", "defaultRequestTTL: 1500ms");
    gate.queue(&[STANDARD; 12]);
    assert_eq!(gate.release(12).len(), 10);
    assert_eq!([gate.wake_ups(), gate.wake_ups()], [[None, Some(2_000_000)], [None, None]]);
    gate.end(0);
    assert_eq!([gate.wake_ups(), gate.wake_ups()], [[Some(13_000), None], [None, None]]);
    let mut expired =
        |micros| gate.router.pop_exited(&Journal::off(), SimTime::from_micros(micros)).is_some();
    assert_eq!(
        [1_999_999, 2_000_000, 2_000_000, 2_000_000].map(&mut expired),
        [false, true, true, false]
    );
}

#[test]
fn eviction_takes_the_newest_sheddable_request_and_waits_for_its_end() {
    let mut gate = Gate::new("fcfs-ordering-policy", "enableEviction: true");
    let evicted = |gate: &mut Gate| match gate.router.cycle(&Journal::off(), gate.now) {
        Cycle::Evict(victims) => victims.to_vec(),
        _ => Vec::new(),
    };
    gate.queue(&[SHEDDABLE; 11]);
    gate.release(10);
    assert_eq!(evicted(&mut gate), [0; 0]);
    gate.queue(&[CRITICAL; 2]);
    assert_eq!([evicted(&mut gate), evicted(&mut gate)], [vec![10], vec![]]);
    assert!(gate.end(9));
    assert_eq!(gate.release(1), [CRITICAL]);
    assert_eq!(evicted(&mut gate), [9]);
    assert!(!gate.end(0));
}
