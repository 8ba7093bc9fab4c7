//! The plugins of one configuration, each built when it is first needed.

use std::fmt::Display;
use std::sync::Arc;

use fleetwarp_base::InputError;
use serde_yaml::Mapping;

use super::{Reads, Setup};
use crate::plugins::Role;
use crate::plugins::registry::{self, Support};
use crate::prefix::{PrefixId, PrefixProducer};
use crate::saturation::Sensor;
use crate::spec::RouterSpec;
use crate::tokens::TokenRule;

/// A function that takes one kind of role's content out of a role.
macro_rules! role {
    ($kind:ident) => {
        |role: &Role| if let Role::$kind(content) = role { Some(content.clone()) } else { None }
    };
}
pub(super) use role;

/// How many plugins can be waiting for the one that they name to be built.
const MAX_NESTING: usize = 16;

pub struct Wiring<'a> {
    pub spec: &'a RouterSpec,
    /// The declared ones in their order, and then those injected.
    pub plugins: Vec<Plugin>,
    /// The producers that are read, each with its plugin's position.
    pub prefix_producers: Vec<(usize, Arc<dyn PrefixProducer>)>,
    pub ledgers: Vec<(usize, TokenRule)>,
    pub reads: Reads,
    pub warnings: Vec<String>,
    pub media_refusal: Option<String>,
    /// The positions of the plugins that are being built, outermost first.
    building: Vec<usize>,
}

pub struct Plugin {
    pub kind: String,
    pub name: String,
    pub parameters: Mapping,
    /// `None` until it is built.
    roles: Option<Vec<Role>>,
}

impl<'a> Wiring<'a> {
    pub fn new(spec: &'a RouterSpec) -> Wiring<'a> {
        let plugins = spec.plugins.iter().map(|plugin| Plugin {
            kind: plugin.kind.clone(),
            name: plugin.name().to_owned(),
            parameters: plugin.parameters.clone().unwrap_or_default(),
            roles: None,
        });
        Wiring {
            spec,
            plugins: plugins.collect(),
            prefix_producers: Vec::new(),
            ledgers: Vec::new(),
            reads: Reads::default(),
            warnings: Vec::new(),
            media_refusal: None,
            building: Vec::new(),
        }
    }

    /// Builds a plugin unless it has been built.
    pub fn build(&mut self, position: usize) -> Result<(), InputError> {
        let (Plugin { kind, name, roles: None, .. }, place) =
            (&self.plugins[position], format!("plugins[{position}]"))
        else {
            return Ok(());
        };
        if self.building.contains(&position) || self.building.len() == MAX_NESTING {
            let problem = format!("`{name}` is part of a loop or a long chain of references");
            return Err(self.spec.error(&place, problem, "name its parts directly"));
        }
        let renamed = registry::renamed(kind);
        let remedy = "remove it, or use a type that docs/reference/router-plugins.md lists";
        let build = match registry::look_up(renamed.unwrap_or(kind)) {
            Ok(Support::Stable(build)) => build,
            Ok(Support::Alpha(build)) if renamed.is_some() => build,
            Ok(Support::Alpha(build)) => self.check_alpha(position).map(|()| build)?,
            Err(problem) => return Err(self.spec.error(&format!("{place}.type"), problem, remedy)),
        };
        if let Some(kind) = renamed {
            self.warn(&format!("{place}.type"), format!("is an older spelling, read as `{kind}`"));
        }
        self.building.push(position);
        self.plugins[position].roles = Some(build(&mut Setup { wiring: self, position })?);
        self.building.pop();
        Ok(())
    }

    fn check_alpha(&mut self, position: usize) -> Result<(), InputError> {
        let flag = "--allow-experimental-plugins";
        let place = format!("plugins[{position}].type");
        let problem = format!("`{}` is an alpha plugin", self.plugins[position].kind);
        match self.spec.allow_experimental {
            _ if position >= self.spec.plugins.len() => {}
            Some(true) => {}
            Some(false) => {
                let remedy = format!("add {flag} to `router.epp_flags`, or give it to ‹epp_flag›");
                return Err(self.spec.error(&place, problem, remedy));
            }
            None => self.warn(&place, format!("{problem}, which llm-d runs only with {flag}")),
        }
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.plugins.iter().position(|plugin| plugin.name == name)
    }

    /// Builds the plugin that is named at `place`, and gives its position.
    pub fn named(&mut self, place: &str, name: &str) -> Result<usize, InputError> {
        let position = self.find(name).ok_or_else(|| self.spec.undeclared(place, name))?;
        self.build(position).map(|()| position)
    }

    /// Without a name it is the plugin that is named as the type `kind`, injected if need be.
    pub fn named_or_default(
        &mut self,
        place: &str,
        name: Option<&str>,
        kind: &str,
    ) -> Result<usize, InputError> {
        let name = name.filter(|name| !name.is_empty()).unwrap_or(kind);
        if name == kind {
            self.declare_default(kind);
        }
        self.named(place, name)
    }

    pub fn declare_default(&mut self, kind: &str) {
        if self.find(kind).is_none() {
            let (kind, name) = (kind.to_owned(), kind.to_owned());
            self.plugins.push(Plugin { kind, name, parameters: Mapping::new(), roles: None });
        }
    }

    pub fn roles(&self, position: usize) -> &[Role] {
        self.plugins[position].roles.as_deref().unwrap_or_default()
    }

    /// Every built plugin that has a role, with its position.
    pub fn all<T>(&self, role: impl Fn(&Role) -> Option<T>) -> impl Iterator<Item = (usize, T)> {
        (0..self.plugins.len())
            .filter_map(move |at| Some((at, self.roles(at).iter().find_map(&role)?)))
    }

    /// The role of a plugin that is named at `place`. `what` is the role in words.
    pub fn role<T>(
        &self,
        place: &str,
        position: usize,
        what: &str,
        role: impl Fn(&Role) -> Option<T>,
    ) -> Result<T, InputError> {
        self.roles(position).iter().find_map(role).ok_or_else(|| {
            let problem = format!("`{}` is not {what}", self.plugins[position].name);
            self.spec.error(place, problem, "name a plugin that is")
        })
    }

    pub fn sensors(&self, place: &str, position: usize) -> Result<Vec<Sensor>, InputError> {
        self.role(place, position, "a saturation detector", |role| match role {
            Role::Detector(it) => Some(vec![Sensor { detector: it.clone(), stages: [true; 2] }]),
            Role::CompositeDetector(sensors) => Some(sensors.clone()),
            _ => None,
        })
    }

    /// Has every router run the prefix producer that is named at `place`.
    pub fn read_prefixes(
        &mut self,
        place: &str,
        name: Option<&str>,
    ) -> Result<PrefixId, InputError> {
        let position = self.named_or_default(place, name, registry::PREFIX_PRODUCER)?;
        let producer = self.role(place, position, "a prefix producer", role!(PrefixProducer))?;
        Ok(PrefixId(enlist(&mut self.prefix_producers, position, producer)))
    }

    /// A ledger that names no prefix producer reads the default one, but does not have it injected.
    pub fn ledger_rules(&mut self) -> Result<Vec<TokenRule>, InputError> {
        let mut rules: Vec<_> = self.ledgers.iter().map(|&(_, rule)| rule).collect();
        if self.find(registry::PREFIX_PRODUCER).is_some() {
            for rule in rules.iter_mut().filter(|rule| rule.prefix.is_none()) {
                rule.prefix = Some(self.read_prefixes("plugins", None)?);
            }
        }
        Ok(rules)
    }

    pub fn warn(&mut self, place: &str, warning: impl Display) {
        self.warnings.push(format!("{}: {place}: {warning}", self.spec.origin));
    }
}

/// Where the plugin at `position` stands in `list`, to which it is added if it is new.
pub fn enlist<T>(list: &mut Vec<(usize, T)>, position: usize, item: T) -> usize {
    list.iter().position(|&(listed, _)| listed == position).unwrap_or_else(|| {
        list.push((position, item));
        list.len() - 1
    })
}
