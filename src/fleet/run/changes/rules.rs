//! Gives each autoscaler its pools.

use fleetwarp_base::InputError;
use fleetwarp_warp::SimDuration;

use super::Changes;
use crate::run::routers::Routers;
use crate::scaling::{Autoscaler, MetricType, Rule, ScaledObject, Series, Trigger};
use crate::scenario::{Autoscaling, Pool};

const INTERVAL_FLAG: &str = "‹model_autoscaler_interval_us›";

impl Changes<'_> {
    pub(super) fn add_rules(&mut self) -> Result<(), InputError> {
        let Autoscaling { scaled_objects, interval, warnings } = &self.scenario.service.autoscaling;
        self.warnings.extend_from_slice(warnings);
        scaled_objects.iter().try_for_each(|object| self.add_hpa(object.clone()))?;
        let mut settings = self.policy.autoscaler.clone().unwrap_or_default();
        settings.interval = interval.unwrap_or(settings.interval);
        match (self.rules.first(), settings.interval > SimDuration::ZERO) {
            (Some(Rule::Hpa { object, .. }), true) => {
                let remedy = format!("keep one; `{INTERVAL_FLAG} 0` turns BLIS's off");
                let problem = "would scale the fleet together with BLIS's autoscaler";
                return Err(InputError::new(&object.origin, "", problem, remedy));
            }
            (_, true) => self.add_analyzers(settings),
            (None, false) if self.policy.autoscaler.is_some() && interval.is_none() => {
                let warning = "is off, since `interval_us` is 0";
                self.warnings.push(format!("{}: autoscaler: {warning}", self.origin));
            }
            (_, false) => {}
        }
        Ok(())
    }

    fn add_analyzers(&mut self, settings: Autoscaler) {
        let stated = self.stated;
        let mut pools: Vec<u32> = (0..stated.len() as u32).collect();
        if self.scenario.service.is_disaggregated() {
            let rule = |pool| Rule::Analyzer { settings: settings.clone(), pools: vec![pool] };
            return self.rules.extend(pools.into_iter().map(rule));
        }
        // Without a price for every pool, the GPUs of a replica stand for its cost.
        let prices: Option<Vec<f64>> = (0..stated.len()).map(|it| self.gpu_hour_usd(it)).collect();
        let cost = |&pool: &u32| {
            let price = prices.as_ref().map_or(1.0, |prices| prices[pool as usize]);
            price * f64::from(stated[pool as usize].deployment.gpus())
        };
        pools.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
        self.rules.push(Rule::Analyzer { settings, pools });
    }

    fn add_hpa(&mut self, object: ScaledObject) -> Result<(), InputError> {
        let pools = self.stated;
        let error = |problem: String, remedy: String| {
            InputError::new(&object.origin, "spec.scaleTargetRef.name", problem, remedy)
        };
        let named = if pools.len() == 1 { vec![0] } else { pools_named(pools, &object.target) };
        let [pool] = named.try_into().map_err(|_| {
            let names: Vec<&str> = pools.iter().map(|pool| pool.name.as_str()).collect();
            let remedy = format!("use one of {}, or give a pool that `name`", names.join(", "));
            error(format!("`{}` does not pick one pool", object.target), remedy)
        })?;
        if self.rules.iter().any(|it| matches!(it, Rule::Hpa { pool: taken, .. } if *taken == pool))
        {
            let problem = format!("`{}` has a ScaledObject already", pools[pool as usize].name);
            return Err(error(problem, "put all its triggers in one".to_owned()));
        }
        let sources = object.triggers.iter().map(|trigger| pools_read(pools, trigger, pool));
        self.rules.push(Rule::Hpa { sources: sources.collect(), object, pool });
        Ok(())
    }

    /// Warns of triggers that could never fire, and of pools that could never wake.
    pub(super) fn check_signals(&mut self, routers: &Routers) {
        let queues = routers.spec.flow_control.is_some();
        let holds = self.policy.autoscaler.as_ref().is_some_and(|it| it.hold > SimDuration::ZERO);
        for rule in &self.rules {
            let Rule::Hpa { object, .. } = rule else { continue };
            let mut warn = |text| self.warnings.push(format!("{}: {text}", object.origin));
            let reads_queue = reads(rule, Series::Queued);
            if !queues && (reads(rule, Series::Saturation) || (reads_queue && !holds)) {
                warn("a trigger reads flow control, which is off; turn it on in ‹router_config›");
            }
            let sees_traffic = (object.triggers.iter())
                .any(|trigger| matches!(trigger.query.series, Series::HasTraffic { .. }));
            let can_wake = sees_traffic || (reads_queue && (queues || holds));
            if object.sleep.is_some() && !can_wake {
                warn(
                    "once at zero replicas it may never wake; set `minReplicaCount: 1`, or add a \
                     trigger on flow control's queue",
                );
            }
        }
    }
}

pub(super) fn reads(rule: &Rule, series: Series) -> bool {
    let Rule::Hpa { object, .. } = rule else { return false };
    object.triggers.iter().any(|trigger| trigger.query.series == series)
}

/// The pools that a trigger's matchers leave. One that picks pods by a name which is no pool's is
/// taken to pick those of the `scaled` pool.
fn pools_read(pools: &[Pool], trigger: &Trigger, scaled: u32) -> Vec<u32> {
    if pools.len() == 1 || trigger.metric_type == MetricType::Pods {
        return vec![scaled];
    }
    let (mut read, mut is_named, mut picks_pods) =
        (Vec::from_iter(0..pools.len() as u32), false, false);
    for matcher in trigger.query.selectors() {
        let named = pools_named(pools, &matcher.value);
        read.retain(|pool| named.is_empty() || named.contains(pool) != matcher.is_negated);
        is_named |= !named.is_empty();
        picks_pods |= matcher.picks_pods() && !matcher.is_negated;
    }
    if picks_pods && !is_named { vec![scaled] } else { read }
}

/// The pool called `text`, or else those whose names, or else whose roles, are among its words.
fn pools_named(pools: &[Pool], text: &str) -> Vec<u32> {
    let words = |text: &str| format!("-{}-", text.replace(|it: char| !it.is_alphanumeric(), "-"));
    let mentions = |name: &str| words(text).contains(&words(name));
    let tests: [&dyn Fn(&Pool) -> bool; 3] =
        [&|pool| pool.name == text, &|pool| mentions(&pool.name), &|pool| {
            mentions(pool.deployment.role.name())
        }];
    let passing = |test: &&dyn Fn(&Pool) -> bool| {
        Vec::from_iter((0..).zip(pools).filter(|(_, pool)| test(pool)).map(|(index, _)| index))
    };
    tests.iter().map(passing).find(|found| !found.is_empty()).unwrap_or_default()
}
