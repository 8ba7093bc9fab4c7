//! The labels by which a router knows each instance: its pool's, and those of its node.

use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_pricing::Role;
use fleetwarp_router::spec::{HOSTNAME_LABEL, Labels, ROLE_LABEL, RouterSpec};

use crate::nodes::NodeInventory;
use crate::processes::Topology;
use crate::scenario::{Pool, Scenario};

const SERVING_LABEL: &str = "llm-d.ai/inference-serving";
const RACK_LABEL: &str = "topology.kubernetes.io/rack";

pub fn labels(
    scenario: &Scenario,
    topology: &Topology,
    map: &NodeInventory,
    spec: &mut RouterSpec,
) -> Result<Vec<Arc<Labels>>, InputError> {
    let of_pools = scenario.service.pools.iter().map(|pool| of_pool(pool, spec).map(Arc::new));
    let of_pools = of_pools.collect::<Result<Vec<_>, _>>()?;
    check_ports(topology, spec);
    let pools = (0..topology.instances()).map(|instance| topology.location(instance).pool as usize);
    // A map for each node is a cost that most configurations need not pay.
    if !spec.reads_places() {
        return Ok(pools.map(|pool| Arc::clone(&of_pools[pool])).collect());
    }
    let (stated, nodes) = (spec.nodes.len(), map.count() as usize);
    if stated != 0 && stated != nodes {
        let warning = format!("{stated} Node manifests describe a cluster of {nodes} nodes");
        spec.warnings.push(format!("{}: {warning}", scenario.origin));
    }
    let places: Vec<(usize, u32)> = pools.zip(nodes_of_instances(map, topology)).collect();
    let shared = places.chunk_by(PartialEq::eq).flat_map(|neighbours| {
        let (pool, node) = neighbours[0];
        let mut labels = of_node(map, spec, node);
        labels.extend(Labels::clone(&of_pools[pool]));
        std::iter::repeat_n(Arc::new(labels), neighbours.len())
    });
    Ok(shared.collect())
}

/// A scenario need not repeat the labels that the router selects by, but may not contradict them.
fn of_pool(pool: &Pool, spec: &RouterSpec) -> Result<Labels, InputError> {
    let mut labels = Labels::from([(SERVING_LABEL.to_owned(), "true".to_owned())]);
    let required = spec.pods.iter().flat_map(|pods| pods.selector.required());
    labels.extend(required.map(|(key, value)| (key.to_owned(), value.to_owned())));
    labels.extend(pool.labels.clone());
    let role = pool.deployment.role.label().to_owned();
    // Deployments also call a pod that does both stages `decode` or `both`.
    if pool.deployment.role != Role::Colocated || !labels.contains_key(ROLE_LABEL) {
        labels.insert(ROLE_LABEL.to_owned(), role.clone());
    }
    if let Some(pods) = spec.pods.as_ref().filter(|pods| !pods.selector.matches(&labels)) {
        let problem = format!("its pods would get no traffic: {} rejects them", pods.origin);
        let remedy = "make the labels and the selector agree";
        return Err(pool.deployment.error("labels", problem, remedy));
    }
    labels.insert(ROLE_LABEL.to_owned(), role);
    Ok(labels)
}

fn check_ports(topology: &Topology, spec: &mut RouterSpec) {
    let is_one_each = topology.groups().count() == topology.instances() as usize;
    if let Some(pods) = &spec.pods
        && let Some(ports @ 2..) = pods.ports.filter(|_| is_one_each)
    {
        spec.warnings.push(format!(
            "{}: the pods have {ports} ports, but each instance here is one endpoint; to route to \
             ranks, set `parallel.dp` and `parallel.data_parallel_load_balancing: external`",
            pods.origin
        ));
    }
}

fn of_node(nodes: &NodeInventory, spec: &RouterSpec, node: u32) -> Labels {
    let mut labels = Labels::from([(HOSTNAME_LABEL.to_owned(), format!("node-{node}"))]);
    if let Some(rack) = nodes.rack_of(node) {
        labels.insert(RACK_LABEL.to_owned(), format!("rack-{rack}"));
    }
    labels.extend(spec.nodes.get(node as usize).cloned().unwrap_or_default());
    labels
}

/// The node of each instance's first GPU.
fn nodes_of_instances(nodes: &NodeInventory, topology: &Topology) -> Vec<u32> {
    let locations: Vec<_> = (0..topology.instances()).map(|it| topology.location(it)).collect();
    let groups = locations.chunk_by(PartialEq::eq).zip(nodes.of_groups(topology));
    let firsts = groups.flat_map(|(members, nodes)| {
        let (count, spanned) = (members.len() as u32, nodes.len() as u32);
        (0..count).map(move |member| nodes.start + member * spanned / count)
    });
    firsts.collect()
}
