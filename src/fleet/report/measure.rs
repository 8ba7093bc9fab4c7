//! What a run is asked to measure, and how its requests are grouped for that.

use std::collections::BTreeSet;
use std::ops::Range;

use fleetwarp_base::InputError;
use fleetwarp_engine::Scheduler;
use fleetwarp_warp::{SimDuration, SimTime};
use fleetwarp_workload::agentic::AgenticSpec;
use fleetwarp_workload::spec::{Target, Targets, WARMUP_PHASE};
use fleetwarp_workload::{Client, Workload};

use super::{Fate, Fitness};
use crate::processes::{Fleet, Outcome, RequestRecord};

/// The flags that shape the figures.
#[derive(Clone, Debug, Default)]
pub struct MeasureOptions {
    pub warmup: SimDuration,
    /// These win over the workload's.
    pub targets: Targets,
    pub fitness: Option<Fitness>,
}

pub struct Measure {
    /// Requests that arrive before this, are in no count or latency, and nor is what
    /// engines do before it.
    pub start: SimTime,
    pub(super) horizon: SimTime,
    /// The requests of a spec's warm-up phase.
    warmup_ids: Range<u64>,
    /// The agentic benchmark that the run is, which sets the metrics file's window.
    pub benchmark: Option<AgenticSpec>,
    pub(super) fitness: Option<Fitness>,
    /// Whether any engine orders its queue by priority.
    pub(super) has_priorities: bool,
    /// Ascending, as are the models and the tenants.
    pub(super) classes: Vec<String>,
    pub(super) models: Vec<String>,
    pub(super) tenants: Vec<String>,
    /// For each class.
    pub(super) targets: Vec<Option<Target>>,
    /// For each client.
    groups: Vec<Groups>,
}

/// A client's places in the lists of a [`Measure`].
#[derive(Clone, Copy)]
pub(super) struct Groups {
    pub class: usize,
    pub model: Option<usize>,
    pub tenant: Option<usize>,
    pub is_warmup: bool,
}

impl Measure {
    /// Adds to `warnings` what the user should know of the targets.
    pub fn new(
        options: &MeasureOptions,
        fleet: &Fleet,
        workload: &Workload,
        warnings: &mut Vec<String>,
    ) -> Result<Measure, InputError> {
        let start = SimTime::ZERO + options.warmup;
        if start >= fleet.horizon {
            let problem = format!("does not end before the run does, at {}", fleet.horizon);
            return Err(InputError::new(
                "‹warmup›",
                "",
                problem,
                "shorten it, or raise the horizon",
            ));
        }
        let clients = &fleet.clients;
        let names = |name: fn(&Client) -> &str| -> Vec<String> {
            let names: BTreeSet<&str> =
                clients.iter().map(name).filter(|it| !it.is_empty()).collect();
            names.into_iter().map(str::to_owned).collect()
        };
        let (classes, models, tenants) =
            (names(Client::class), names(|it| &it.model), names(|it| &it.tenant_id));
        let place =
            |names: &[String], name: &str| names.binary_search_by(|it| it.as_str().cmp(name)).ok();
        let groups = clients.iter().map(|client| Groups {
            class: place(&classes, client.class()).expect("every class is listed"),
            model: place(&models, &client.model),
            tenant: place(&tenants, &client.tenant_id),
            is_warmup: client.phase == WARMUP_PHASE,
        });
        let mut targets = workload.targets.clone();
        targets.overlay(&options.targets);
        warnings.extend(targets.unused(clients));
        Ok(Measure {
            start,
            horizon: fleet.horizon,
            warmup_ids: workload.ids_of_phase(WARMUP_PHASE),
            benchmark: workload.benchmark.clone(),
            fitness: options.fitness.clone(),
            has_priorities: fleet
                .pools
                .iter()
                .any(|pool| pool.engine.policy.scheduler == Scheduler::PriorityFcfs),
            groups: groups.collect(),
            targets: classes.iter().map(|class| targets.0.get(class).copied()).collect(),
            classes,
            models,
            tenants,
        })
    }

    #[inline]
    pub(super) fn groups(&self, request: &RequestRecord) -> Groups {
        self.groups[request.client as usize]
    }

    /// Whether the metrics file leaves the request out of its window.
    pub fn is_warmup(&self, request: &RequestRecord) -> bool {
        request.arrival < self.start || self.groups(request).is_warmup
    }

    /// Whether it leaves out the cache lookup of request `id`.
    #[inline]
    pub(super) fn is_warmup_lookup(&self, id: u64) -> bool {
        self.warmup_ids.contains(&id)
    }

    /// The workload's targets under the typed ones, for the classes that have requests.
    pub fn class_targets(&self) -> Targets {
        let targets = self.classes.iter().zip(&self.targets);
        Targets(targets.filter_map(|(class, target)| Some((class.clone(), (*target)?))).collect())
    }

    pub fn has_target(&self, class: &str) -> bool {
        let mut classes = self.classes.iter().zip(&self.targets);
        classes.any(|(name, target)| name == class && target.is_some())
    }

    pub(super) fn has_targets(&self) -> bool {
        self.targets.iter().any(Option::is_some)
    }

    /// Whether the horizon cut the request off while it could still have met `target`.
    pub(super) fn is_undecided(&self, target: Target, request: &RequestRecord) -> bool {
        let so_far = RequestRecord {
            first_token: request.first_token.min(self.horizon),
            outcome: Outcome::Completed,
            ..*request
        };
        Fate::of(request, self.horizon) == Fate::Open && met(target, &so_far) == [true; 3]
    }

    /// Whether the request completed within its class's targets, if the class has any.
    pub fn is_good(&self, request: &RequestRecord) -> Option<bool> {
        let target = self.targets[self.groups(request).class]?;
        Some(request.outcome.is_completed() && met(target, request) == [true; 3])
    }
}

/// Whether a completed request met the targets for its TTFT, its mean ITL and its E2E.
pub(super) fn met(target: Target, request: &RequestRecord) -> [bool; 3] {
    let within = |target_ms: f64, taken: Option<SimDuration>, count: u32| {
        let allowed_us = (target_ms * 1e3 * f64::from(count)).round();
        target_ms == 0.0 || taken.is_some_and(|taken| taken.micros() as f64 <= allowed_us)
    };
    [
        within(target.ttft_ms, request.ttft(), 1),
        within(target.itl_ms, Some(request.decode), request.output_tokens.max(2) - 1),
        within(target.e2e_ms, request.end_to_end(), 1),
    ]
}
