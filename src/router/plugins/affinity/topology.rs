//! Keeps a disaggregated request's second endpoint close to its first.

use crate::endpoints::LabelColumn;
use crate::plugins::prelude::*;
use crate::spec::HOSTNAME_LABEL;

/// For sharing a host, a rack, a zone and a region.
const SCORES: [f64; 4] = [1.0, 0.2, 0.05, 0.02];

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    #[default]
    Host,
    Rack,
    Zone,
    Region,
}

/// The labels of the levels, closest first.
struct Topology([String; 4]);

struct TopologyFilter {
    topology: Topology,
    furthest: Level,
}

pub fn extractor(setup: &mut Setup) -> Built {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Parameters {
        hostname: Option<String>,
        rack: Option<String>,
        zone: Option<String>,
        region: Option<String>,
    }
    let Parameters { hostname, rack, zone, region } = setup.parameters()?;
    let labels = [
        (hostname, HOSTNAME_LABEL),
        (rack, "topology.kubernetes.io/rack"),
        (zone, "topology.kubernetes.io/zone"),
        (region, "topology.kubernetes.io/region"),
    ];
    let or_usual = |(stated, usual): (Option<String>, &str)| {
        stated.filter(|label| !label.is_empty()).unwrap_or_else(|| usual.to_owned())
    };
    Ok(vec![Role::TopologyProducer(labels.map(or_usual))])
}

pub fn scorer(setup: &mut Setup) -> Built {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct Parameters {
        topology_producer_name: Option<String>,
    }
    let Parameters { topology_producer_name } = setup.parameters()?;
    let topology = Topology(setup.topology_labels(topology_producer_name.as_deref())?);
    Ok(vec![Role::Scorer(Arc::new(topology))])
}

pub fn filter(setup: &mut Setup) -> Built {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, rename_all = "camelCase")]
    struct Parameters {
        topology_producer_name: Option<String>,
        #[serde(default)]
        min_affinity: Level,
    }
    let Parameters { topology_producer_name, min_affinity: furthest } = setup.parameters()?;
    let topology = Topology(setup.topology_labels(topology_producer_name.as_deref())?);
    Ok(vec![Role::Filter(Arc::new(TopologyFilter { topology, furthest }))])
}

impl Topology {
    /// Gives the closest level that an endpoint shares with the peer. `None` without a peer.
    fn closeness(&self, decision: &Decision) -> Option<impl Fn(u32) -> Option<usize>> {
        let peer = decision.peer?;
        let places_peer =
            |column: &&LabelColumn| column.value(peer).is_some_and(|it| !it.is_empty());
        let columns =
            self.0.each_ref().map(|key| decision.endpoints.label(key).filter(places_peer));
        Some(move |endpoint| {
            columns.iter().position(|column| column.is_some_and(|it| it.agree(peer, endpoint)))
        })
    }
}

impl Scorer for Topology {
    fn score(
        &self,
        decision: &Decision,
        _: &Memory,
        candidates: &EndpointSet,
        scores: &mut Scores,
    ) {
        if let Some(closeness) = self.closeness(decision) {
            scores.set(candidates.iter().filter_map(|it| Some((it, SCORES[closeness(it)?]))));
        }
    }
}

impl Filter for TopologyFilter {
    fn filter(&self, decision: &Decision, _: &Memory, candidates: &mut EndpointSet) {
        if let Some(closeness) = self.topology.closeness(decision) {
            candidates
                .prefer(|it| closeness(it).is_some_and(|level| level <= self.furthest as usize));
        }
    }
}
