//! The flows that have requests waiting, arranged so that a policy which weighs a flow's service
//! against its wait need not score them all.
//!
//! Each band has a treap of its flows in the order that they began to wait. A node knows the least
//! service below it, so no flow there scores more than that service would with the longest wait.

use std::cmp::Reverse;

use fleetwarp_warp::journal::{Journal, UndoOrderedMap, UndoSlab, UndoVec, rollback_fields};
use fleetwarp_warp::{SimTime, digest};

use super::policy::FlowId;

/// What a flow's score is made of.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub flow: FlowId,
    /// When its head was queued.
    pub queued: SimTime,
    pub service: Service,
    /// After this its service counts as none.
    pub kept_until: SimTime,
}

/// The service that a flow had at some time. All flows' service decays at one rate.
#[derive(Clone, Copy, Debug)]
pub struct Service {
    pub amount: f64,
    pub at: SimTime,
    /// Of two flows, the one with the greater level has more service at any time.
    pub level: f64,
}

/// The extremes over some flows.
#[derive(Clone, Copy, Debug)]
pub struct Extremes {
    pub earliest: SimTime,
    pub latest: SimTime,
    pub least: Service,
    pub most: Service,
    first_flow: FlowId,
}

type Link = Option<u32>;

#[derive(Clone, Copy, Debug)]
struct Node {
    standing: Standing,
    children: [Link; 2],
    /// Over it and all below it.
    extremes: Extremes,
}

#[derive(Debug)]
pub struct Standings {
    nodes: UndoSlab<Node>,
    /// One for each band.
    roots: UndoVec<Link>,
    /// The node of each flow in each band.
    by_flow: UndoOrderedMap<(FlowId, usize), u32>,
    by_expiry: UndoOrderedMap<(SimTime, FlowId, usize), u32>,
}

rollback_fields!(Standings { nodes, roots, by_flow, by_expiry });

/// Of equal scores, the first flow's wins.
type Claim = (f64, Reverse<FlowId>);

impl Service {
    pub const NONE: Service = Service { amount: 0.0, at: SimTime::ZERO, level: f64::NEG_INFINITY };
}

impl Standing {
    fn key(&self) -> (SimTime, FlowId) {
        (self.queued, self.flow)
    }

    fn extremes(&self) -> Extremes {
        let Standing { flow, queued, service, .. } = *self;
        Extremes {
            earliest: queued,
            latest: queued,
            least: service,
            most: service,
            first_flow: flow,
        }
    }
}

impl Extremes {
    fn with(self, other: Extremes) -> Extremes {
        Extremes {
            earliest: self.earliest.min(other.earliest),
            latest: self.latest.max(other.latest),
            least: if other.least.level < self.least.level { other.least } else { self.least },
            most: if other.most.level > self.most.level { other.most } else { self.most },
            first_flow: self.first_flow.min(other.first_flow),
        }
    }

    /// No flow within them has a better one.
    fn claim(&self, score: &impl Fn(Service, SimTime) -> f64) -> Claim {
        (score(self.least, self.earliest), Reverse(self.first_flow))
    }
}

impl Standings {
    pub fn new(bands: usize) -> Standings {
        Standings {
            nodes: UndoSlab::default(),
            roots: vec![None; bands].into(),
            by_flow: UndoOrderedMap::default(),
            by_expiry: UndoOrderedMap::default(),
        }
    }

    /// `None` if the band has no flow.
    pub fn extremes(&self, band: usize) -> Option<Extremes> {
        self.roots[band].map(|root| self.nodes[root].extremes)
    }

    /// The flow with the highest score. A score must not rise with the service or the time queued.
    pub fn best(&self, band: usize, score: impl Fn(Service, SimTime) -> f64) -> Option<FlowId> {
        let mut best = (f64::NEG_INFINITY, Reverse(FlowId::MAX));
        self.search(self.roots[band]?, &score, &mut best);
        Some(best.1.0)
    }

    fn search(&self, node: u32, score: &impl Fn(Service, SimTime) -> f64, best: &mut Claim) {
        fleetwarp_base::work::count();
        let Node { standing, children, .. } = &self.nodes[node];
        let own = standing.extremes().claim(score);
        if own > *best {
            *best = own;
        }
        let mut branches =
            children.map(|child| child.map(|it| (self.nodes[it].extremes.claim(score), it)));
        if branches[1] > branches[0] {
            branches.reverse();
        }
        for (claim, child) in branches.into_iter().flatten() {
            if claim > *best {
                self.search(child, score, best);
            }
        }
    }

    /// The bands in which `flow` waits.
    pub fn bands_of(&self, flow: FlowId) -> impl Iterator<Item = usize> {
        self.by_flow.range((flow, 0)..=(flow, usize::MAX)).map(|(&(_, band), _)| band)
    }

    /// Gives a flow its standing in a band, or takes it out.
    pub fn set(&mut self, journal: &Journal, band: usize, flow: FlowId, new: Option<Standing>) {
        let mut root = self.roots[band];
        if let Some(node) = self.by_flow.remove(journal, (flow, band)) {
            let old = self.nodes[node].standing;
            root = self.without(journal, root, old.key());
            self.by_expiry.remove(journal, (old.kept_until, flow, band));
            self.nodes.remove(journal, node);
        }
        if let Some(standing) = new {
            let leaf = Node { standing, children: [None; 2], extremes: standing.extremes() };
            let node = self.nodes.insert(journal, leaf);
            self.by_flow.insert(journal, (flow, band), node);
            if standing.kept_until != SimTime::NEVER {
                self.by_expiry.insert(journal, (standing.kept_until, flow, band), node);
            }
            let [before, after] = self.split(journal, root, standing.key());
            let before = self.join(journal, before, Some(node));
            root = self.join(journal, before, after);
        }
        if root != self.roots[band] {
            *self.roots.edit(journal, band) = root;
        }
    }

    /// Forgets the service that is not kept until `now`.
    pub fn expire(&mut self, journal: &Journal, now: SimTime) {
        while let Some((&(kept_until, flow, band), &node)) = self.by_expiry.first_key_value()
            && kept_until < now
        {
            let (old, service) = (self.nodes[node].standing, Service::NONE);
            let new = Standing { service, kept_until: SimTime::NEVER, ..old };
            self.set(journal, band, flow, Some(new));
        }
    }

    fn without(&mut self, journal: &Journal, tree: Link, key: (SimTime, FlowId)) -> Link {
        let Node { standing, children, .. } = self.nodes[tree?];
        if standing.key() == key {
            return self.join(journal, children[0], children[1]);
        }
        let side = usize::from(standing.key() < key);
        let child = self.without(journal, children[side], key);
        self.attach(journal, tree?, side, child)
    }

    /// The nodes before `key`, and the rest.
    fn split(&mut self, journal: &Journal, tree: Link, key: (SimTime, FlowId)) -> [Link; 2] {
        let Some(node) = tree else { return [None; 2] };
        let side = usize::from(self.nodes[node].standing.key() < key);
        let mut parts = self.split(journal, self.nodes[node].children[side], key);
        parts[1 - side] = self.attach(journal, node, side, parts[1 - side]);
        parts
    }

    fn join(&mut self, journal: &Journal, before: Link, after: Link) -> Link {
        let (Some(left), Some(right)) = (before, after) else { return before.or(after) };
        let weight = |node: u32| digest::of(self.nodes[node].standing.key());
        if weight(left) > weight(right) {
            let child = self.join(journal, self.nodes[left].children[1], after);
            self.attach(journal, left, 1, child)
        } else {
            let child = self.join(journal, before, self.nodes[right].children[0]);
            self.attach(journal, right, 0, child)
        }
    }

    /// Gives `node` a child, and returns the link to `node`.
    fn attach(&mut self, journal: &Journal, node: u32, side: usize, child: Link) -> Link {
        let Node { standing, mut children, .. } = self.nodes[node];
        children[side] = child;
        let below = children.iter().flatten().map(|child| self.nodes[*child].extremes);
        let extremes = below.fold(standing.extremes(), Extremes::with);
        *self.nodes.edit(journal, node) = Node { standing, children, extremes };
        Some(node)
    }
}
