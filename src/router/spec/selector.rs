//! Kubernetes labels, and the selectors that choose objects by them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::Deserialize;

pub type Labels = BTreeMap<String, String>;

pub const ROLE_LABEL: &str = "llm-d.ai/role";
pub const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

const NAME: &str = "[A-Za-z0-9](?:[-\\w.]{0,61}[A-Za-z0-9])?";
const DOMAIN: &str = "[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?";

/// Checks a label's syntax.
pub fn check_label(key: &str, value: &str) -> Result<(), String> {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{DOMAIN}/)?{NAME}$")));
    static VALUE: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("^(?:{NAME})?$")));
    match (KEY.is_match(key), VALUE.is_match(value)) {
        (false, _) => Err(format!("`{key}` is not a Kubernetes label's key")),
        (_, false) => Err(format!("`{value}` is not a Kubernetes label's value")),
        _ => Ok(()),
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are fixed")
}

/// Matches the labels that meet all of its requirements.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "SelectorKeys")]
pub struct Selector(Vec<Requirement>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SelectorKeys {
    match_labels: Option<Labels>,
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl TryFrom<SelectorKeys> for Selector {
    type Error = String;

    fn try_from(keys: SelectorKeys) -> Result<Selector, String> {
        let Selector(mut requirements) = keys.match_labels.unwrap_or_default().into();
        requirements.extend(keys.match_expressions.unwrap_or_default());
        requirements.iter().try_for_each(Requirement::check)?;
        Ok(Selector(requirements))
    }
}

impl From<Labels> for Selector {
    fn from(labels: Labels) -> Selector {
        let equal = |(key, value)| Requirement { key, operator: Operator::In, values: vec![value] };
        Selector(labels.into_iter().map(equal).collect())
    }
}

impl Selector {
    /// Reads the form of a command line, such as `app=vllm,tier in (a, b),!canary`.
    pub fn parse(text: &str) -> Result<Selector, String> {
        let mut in_list = false;
        let terms = text.split(|character| {
            in_list = character == '(' || (in_list && character != ')');
            character == ',' && !in_list
        });
        let terms = terms.map(str::trim).filter(|term| !term.is_empty());
        terms.map(Requirement::parse).collect::<Result<_, _>>().map(Selector)
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.is_met(labels.get(&requirement.key)))
    }

    /// The fewest labels that it matches, if it matches any.
    pub fn required(&self) -> impl Iterator<Item = (&str, &str)> {
        let present = |it: &&Requirement| matches!(it.operator, Operator::In | Operator::Exists);
        (self.0.iter().filter(present))
            .map(|it| (it.key.as_str(), it.values.first().map_or("", String::as_str)))
    }
}

impl Requirement {
    fn parse(term: &str) -> Result<Requirement, String> {
        let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
            let words: Vec<&str> = head.split_whitespace().collect();
            match (words.as_slice(), list.strip_suffix(')')) {
                (&[key, "in"], Some(list)) => (key, Operator::In, list.split(',').collect()),
                (&[key, "notin"], Some(list)) => (key, Operator::NotIn, list.split(',').collect()),
                _ => return Err(format!("`{term}` is not a selector such as `tier in (a, b)`")),
            }
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Operator::NotIn, vec![value])
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            (key, Operator::In, vec![value])
        } else if let Some(key) = term.strip_prefix('!') {
            (key, Operator::DoesNotExist, vec![])
        } else {
            (term, Operator::Exists, vec![])
        };
        let values = values.into_iter().map(|value| value.trim().to_owned()).collect();
        let requirement = Requirement { key: key.trim().to_owned(), operator, values };
        requirement.check().map(|()| requirement)
    }

    fn check(&self) -> Result<(), String> {
        let Requirement { key, operator, values } = self;
        let takes_values = matches!(operator, Operator::In | Operator::NotIn);
        if takes_values == values.is_empty() {
            let wanted = if takes_values { "needs" } else { "takes no" };
            return Err(format!("`{operator:?}` on `{key}` {wanted} values"));
        }
        check_label(key, "")?;
        values.iter().try_for_each(|value| check_label(key, value))
    }

    fn is_met(&self, value: Option<&String>) -> bool {
        let listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => listed,
            Operator::NotIn => !listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fleetwarp_base::testing::assert_refused;
    use fleetwarp_base::yaml;

    #[test]
    fn a_selector_matches_as_kubernetes_does() {
        let labels = Labels::from([("app".into(), "vllm".into()), ("tier".into(), "b".into())]);
        let matches = |text| Selector::parse(text).unwrap().matches(&labels);
        assert_eq!(
            ["", "app=vllm,tier in (a, b),!canary", "zone!=x", "app"].map(matches),
            [true; 4]
        );
        assert_eq!(["app==sglang", "tier notin (b)", "zone", "app,!tier"].map(matches), [false; 4]);
        assert!(Selector::parse("tier in a").is_err() && Selector::parse("a=b c").is_err());
        let empty = "matchExpressions: [{key: a, operator: In}]";
        assert_refused(yaml::parse::<Selector>(&"", empty), &["needs values"]);
    }
}
