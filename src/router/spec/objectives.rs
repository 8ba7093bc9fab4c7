//! What the objects that refer to a router's pool say of a request: its priority, and the model
//! that is served in place of the one that it names.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Priorities {
    /// A request that none of them covers has priority 0, rather than its class's usual one.
    pub stated: bool,
    pub by_objective: BTreeMap<String, i32>,
}

#[derive(Clone, Debug, Default)]
pub struct ModelRewrites(pub Vec<Rewrite>);

#[derive(Clone, Debug)]
pub struct Rewrite {
    pub origin: String,
    /// None means every model.
    pub models: Vec<String>,
    /// Each with a weight above 0. There is at least one.
    pub targets: Vec<(String, u32)>,
}

impl Priorities {
    /// Whether objectives are stated, but none for any of `classes`.
    pub fn miss<'a>(&self, mut classes: impl Iterator<Item = &'a str>) -> bool {
        !self.by_objective.is_empty() && !classes.any(|it| self.by_objective.contains_key(it))
    }

    /// The priority of a class's requests, or `None` if no objectives were stated.
    pub fn of(&self, objective: &str) -> Option<i32> {
        self.stated.then(|| self.by_objective.get(objective).copied().unwrap_or(0))
    }
}

impl ModelRewrites {
    /// The first rule that names `model`, or else the first that matches every model.
    pub fn of(&self, model: &str) -> Option<&Rewrite> {
        let named = self.0.iter().find(|rule| rule.models.iter().any(|name| name == model));
        named.or_else(|| self.0.iter().find(|rule| rule.models.is_empty()))
    }
}
