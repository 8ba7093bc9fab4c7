//! Gives each autoscaler its pools.

use super::{ChangeOptions, Changes};
use crate::run::routers::Routers;
use crate::scaling::Rule;
use crate::spec::autoscaler::{Autoscaler, check_tick};
use crate::spec::keda::{self, ScaledObject, Series};
use crate::spec::{InputError, Pool, Source};
use crate::warp::SimDuration;

const INTERVAL_FLAG: &str = "--model-autoscaler-interval-us";

impl Changes<'_> {
    pub(super) fn read_rules(&mut self, options: &ChangeOptions) -> Result<(), InputError> {
        let typed = options.scaled_objects.iter().map(|path| Source::read(path));
        let typed = typed.collect::<Result<Vec<_>, _>>()?;
        let named = &self.scenario.change_files.scaled_objects;
        for file in if typed.is_empty() { named } else { &typed } {
            for object in keda::read(file, &mut self.warnings)? {
                self.add_hpa(object)?;
            }
        }
        let mut settings = self.policy.autoscaler.clone().unwrap_or_default();
        if let Some(interval) = options.autoscaler_interval {
            check_tick(INTERVAL_FLAG, "", interval)?;
            settings.interval = interval;
        }
        match (self.rules.first(), settings.interval > SimDuration::ZERO) {
            (Some(Rule::Hpa { object, .. }), true) => {
                let remedy = format!("keep one; `{INTERVAL_FLAG} 0` turns BLIS's off");
                let problem = "would scale the fleet together with BLIS's autoscaler";
                return Err(InputError::new(&object.origin, "", problem, remedy));
            }
            (_, true) => self.add_analyzers(settings),
            (None, false)
                if self.policy.autoscaler.is_some() && options.autoscaler_interval.is_none() =>
            {
                let warning = "is off, since `interval_us` is 0";
                self.warnings.push(format!("{}: autoscaler: {warning}", self.origin));
            }
            (_, false) => {}
        }
        Ok(())
    }

    fn add_analyzers(&mut self, settings: Autoscaler) {
        let stated = &self.scenario.pools;
        let mut pools: Vec<u32> = (0..stated.len() as u32).collect();
        if self.scenario.is_disaggregated() {
            let rule = |pool| Rule::Analyzer { settings: settings.clone(), pools: vec![pool] };
            return self.rules.extend(pools.into_iter().map(rule));
        }
        // Without a price for every pool, the GPUs of a replica stand for its cost.
        let prices: Option<Vec<f64>> = (0..stated.len()).map(|it| self.gpu_hour_usd(it)).collect();
        let cost = |&pool: &u32| {
            let price = prices.as_ref().map_or(1.0, |prices| prices[pool as usize]);
            price * f64::from(stated[pool as usize].gpus_per_instance())
        };
        pools.sort_by(|one, other| cost(one).total_cmp(&cost(other)));
        self.rules.push(Rule::Analyzer { settings, pools });
    }

    fn add_hpa(&mut self, object: ScaledObject) -> Result<(), InputError> {
        let pools = &self.scenario.pools;
        let error = |problem: String, remedy: String| {
            InputError::new(&object.origin, "spec.scaleTargetRef.name", problem, remedy)
        };
        let pool = pool_named(pools, &object.target).ok_or_else(|| {
            let names: Vec<&str> = pools.iter().map(|pool| pool.name.as_str()).collect();
            let remedy = format!("use one of {}, or give a pool that `name`", names.join(", "));
            error(format!("`{}` does not pick one pool", object.target), remedy)
        })?;
        if self.rules.iter().any(|it| matches!(it, Rule::Hpa { pool: taken, .. } if *taken == pool))
        {
            let problem = format!("`{}` has a ScaledObject already", pools[pool as usize].name);
            return Err(error(problem, "put all its triggers in one".to_owned()));
        }
        let sources = object.triggers.iter().map(|trigger| {
            trigger.query.selected_pods().find_map(|it| pool_named(pools, it)).unwrap_or(pool)
        });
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
                warn("a trigger reads flow control, which is off; turn it on in --router-config");
            }
            if object.sleeps && !(reads_queue && (queues || holds)) {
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

/// The only pool, the one called `text`, or the one whose name or role is among the words of `text`.
fn pool_named(pools: &[Pool], text: &str) -> Option<u32> {
    let words = |text: &str| format!("-{}-", text.replace(|it: char| !it.is_alphanumeric(), "-"));
    let mentions = |name: &str| words(text).contains(&words(name));
    let tests: [&dyn Fn(&Pool) -> bool; 4] =
        [&|_| true, &|pool| pool.name == text, &|pool| mentions(&pool.name), &|pool| {
            mentions(pool.role.name())
        }];
    tests.iter().find_map(|test| {
        let mut found = (0..).zip(pools).filter(|(_, pool)| test(pool));
        found.next().filter(|_| found.next().is_none()).map(|(index, _)| index)
    })
}
