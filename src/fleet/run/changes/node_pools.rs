//! Gives the nodes of BLIS's `node_pools` to the scenario's pools.
//!
//! A node belongs to one pool for the whole run, so pools of one chip share out its node pool.

use fleetwarp_base::InputError;
use fleetwarp_pricing::catalog::GIB;
use fleetwarp_warp::SimDuration;

use super::Changes;
use crate::nodes::PoolNodes;
use crate::run::pools::Pools;
use crate::scaling::{ClusterAutoscaler, NodePool, NodeRules, SlotPlan};

/// One pool's share of a node pool.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    initial_nodes: u32,
    pub rules: NodeRules,
    pub gpu_hour_usd: Option<f64>,
}

impl Changes<'_> {
    pub(super) fn lease_nodes(&mut self, pools: &Pools) -> Result<(), InputError> {
        if self.policy.node_pools.is_empty() {
            return Ok(());
        }
        let mut leases = vec![None; self.stated.len()];
        for (index, node_pool) in self.policy.node_pools.iter().enumerate() {
            let place = format!("node_pools[{index}]");
            let tenants = self.tenants(&place, node_pool, pools)?;
            for (pool, lease) in tenants.iter().zip(self.share_out(&place, node_pool, &tenants)?) {
                leases[*pool] = Some(lease);
            }
        }
        let leases = leases.into_iter().zip(self.stated).map(|(lease, pool)| {
            let problem =
                format!("none has `{}`, the chip of `{}`", pool.deployment.hardware, pool.name);
            lease.ok_or_else(|| InputError::new(self.origin, "node_pools", problem, "add one"))
        });
        self.leases = leases.collect::<Result<_, _>>()?;
        Ok(())
    }

    /// The pools that have its chip. They take its size of node.
    fn tenants(
        &mut self,
        place: &str,
        node_pool: &NodePool,
        pools: &Pools,
    ) -> Result<Vec<usize>, InputError> {
        let (origin, stated) = (self.origin, self.stated);
        let has_chip =
            |it: &usize| stated[*it].deployment.hardware.eq_ignore_ascii_case(&node_pool.chip);
        let tenants: Vec<usize> = (0..stated.len()).filter(has_chip).collect();
        let Some(&first) = tenants.first() else {
            let problem = format!("no pool of {} has `{}`", self.scenario.origin, node_pool.chip);
            let remedy =
                format!("name a chip that one has, such as `{}`", stated[0].deployment.hardware);
            return Err(InputError::new(origin, format!("{place}.gpu_type"), problem, remedy));
        };
        let memory_gib = pools.memory(first).total / GIB;
        if (node_pool.gpu_memory_gib / memory_gib - 1.0).abs() > 0.1 {
            let warning = format!("has no effect: the catalog's {memory_gib:.0} GiB are used");
            self.warnings.push(format!("{origin}: {place}.gpu_memory_gib: {warning}"));
        }
        for &pool in &tenants {
            let nodes = &mut self.nodes.pools[pool];
            let leased = PoolNodes { gpus_per_node: node_pool.gpus_per_node, ..*nodes };
            let (priced, spanned) = (nodes.per_replica(), leased.per_replica());
            if priced != spanned {
                let problem = format!(
                    "an instance of `{}` would lie on {spanned} of these nodes, but on {priced} of \
                     the scenario's",
                    stated[pool].name
                );
                let remedy = "make it equal to `cluster.gpus_per_node`";
                let key = format!("{place}.gpus_per_node");
                return Err(InputError::new(origin, key, problem, remedy));
            }
            *nodes = leased;
        }
        Ok(tenants)
    }

    fn share_out(
        &mut self,
        place: &str,
        node_pool: &NodePool,
        tenants: &[usize],
    ) -> Result<Vec<Lease>, InputError> {
        let stated = self.stated;
        let scaler = self.policy.cluster_autoscaler.unwrap_or_else(|| implied_scaler(node_pool));
        let cap = scaler.max_nodes.unwrap_or(u32::MAX).max(node_pool.initial_nodes);
        let most = node_pool.max_nodes.min(cap.max(node_pool.min_nodes));
        let least = node_pool.min_nodes.max(scaler.min_nodes).min(most);
        let needed = |it: &usize| self.nodes.pools[*it].needed_by(stated[*it].replicas);
        let needs: Vec<u32> = tenants.iter().map(needed).collect();
        let (need, initial) = (needs.iter().sum::<u32>(), node_pool.initial_nodes.max(least));
        if need > most {
            let problem =
                format!("the initial instances need {need} nodes, and {most} are allowed");
            let remedy = "raise it, or start with fewer instances";
            let key = format!("{place}.max_nodes");
            return Err(InputError::new(self.origin, key, problem, remedy));
        }
        if need > initial {
            self.warnings.push(format!(
                "{}: {place}.initial_nodes: is below the {need} that the initial instances need, so \
                 some of them first wait for a node",
                self.origin
            ));
        }
        let weights: Vec<u32> = tenants.iter().map(|pool| stated[*pool].nodes).collect();
        let none = vec![0; tenants.len()];
        let most = apportion(most, &weights, &needs, &vec![most; tenants.len()]);
        let initial = match need <= initial {
            true => apportion(initial, &weights, &needs, &most),
            false => apportion(initial, &weights, &none, &needs),
        };
        let least = apportion(least, &weights, &none, &initial);
        let lease = |(share, &pool): (usize, &usize)| {
            self.nodes.pools[pool].count = most[share];
            let rules = NodeRules {
                patience: scaler.patience,
                provisioning: node_pool.provisioning,
                min_nodes: least[share],
                low_water_mark: scaler.low_water_mark,
            };
            let price = node_pool.node_hour_usd.map(|it| it / f64::from(node_pool.gpus_per_node));
            Lease { initial_nodes: initial[share], rules, gpu_hour_usd: price }
        };
        Ok(tenants.iter().enumerate().map(lease).collect())
    }

    /// Marks the pool's initial nodes, given its slots in the order that it would fill them.
    pub(super) fn raise_initial_nodes(
        &mut self,
        pool: usize,
        slots: &[&SlotPlan],
        up: &mut [bool],
    ) {
        let Some(&Lease { initial_nodes, .. }) = self.leases.get(pool) else { return };
        let stated = &self.stated[pool];
        let all_fit = self.nodes.pools[pool].needed_by(stated.replicas) <= initial_nodes;
        let nodes =
            slots.iter().flat_map(|it| it.nodes.clone().map(|node| (node, it.starts_taken)));
        let mut raised = 0;
        for (node, is_needed) in nodes.chain(self.nodes.of_pool(pool).map(|node| (node, false))) {
            if !up[node as usize] && (raised < initial_nodes || (is_needed && all_fit)) {
                up[node as usize] = true;
                raised += 1;
            }
        }
        if raised > initial_nodes {
            self.warnings.push(format!(
                "{}: node_pools: `{}` starts with {raised} nodes, not {initial_nodes}, since each \
                 cell has nodes of its own",
                self.origin, stated.name
            ));
        }
    }
}

/// With no `cluster_autoscaler`, a node pool that has room to grow follows its replicas both ways,
/// and one that starts whole stays so.
fn implied_scaler(node_pool: &NodePool) -> ClusterAutoscaler {
    let low_water_mark = if node_pool.max_nodes > node_pool.initial_nodes { 1.0 } else { 0.0 };
    ClusterAutoscaler { patience: SimDuration::ZERO, max_nodes: None, min_nodes: 0, low_water_mark }
}

/// Shares `total` in proportion to `weights`, as nearly as each share's bounds allow.
fn apportion(total: u32, weights: &[u32], floors: &[u32], ceilings: &[u32]) -> Vec<u32> {
    let mut shares = floors.to_vec();
    for _ in floors.iter().sum()..total {
        let fullness = |it: &usize| (f64::from(shares[*it]) + 0.5) / f64::from(weights[*it]);
        let open = (0..shares.len()).filter(|it| shares[*it] < ceilings[*it]);
        if let Some(next) = open.min_by(|one, other| fullness(one).total_cmp(&fullness(other))) {
            shares[next] += 1;
        }
    }
    shares
}
