//! The fitted and quoted numbers that the laws take, each checked against its use as it is read.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use fleetwarp_base::InputError;
use serde::{Deserialize, Serialize};

use super::Deployment;

/// The terms of BLIS's memory law, which version 1 registries have and no law here reads.
const BLIS_MEMORY_TERMS: [&str; 6] = [
    "activation_buffer_count",
    "activation_scratch_floor_bytes",
    "cudagraph_capture_bytes",
    "encoder_bytes_per_weight",
    "engine_workspace_bytes",
    "nccl_communicator_bytes",
];

/// The coefficients in scope for one deployment, by name.
pub type CoefficientTable = BTreeMap<String, Coefficient>;

#[derive(Clone, Debug)]
pub struct Coefficient {
    pub value: f64,
    pub method: Method,
    /// The file that has it.
    pub origin: Arc<str>,
}

/// How a value was arrived at.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Measured,
    VendorSpec,
    Literature,
    Copied,
    Assumed,
    NotCharged,
}

/// Hands a deployment's coefficients to the laws, and notes which they ask for.
pub struct Coefficients<'a> {
    deployment: &'a Deployment,
    values: &'a CoefficientTable,
    used: RefCell<BTreeSet<&'a str>>,
}

/// What a law takes a coefficient for, which bounds its value.
#[derive(Clone, Copy, Debug)]
pub enum Quantity {
    /// A share of a peak rate, which is divided by.
    Efficiency,
    /// A share from none to all.
    Share,
    /// A rate or a factor, which is divided by.
    Divisor,
    Micros,
    /// Bytes, tokens or buffers.
    Count,
}

impl<'a> Coefficients<'a> {
    pub fn of(deployment: &'a Deployment) -> Coefficients<'a> {
        Coefficients { deployment, values: &deployment.coefficients, used: RefCell::default() }
    }

    /// The value of `name`, if an entry is in scope.
    pub fn optional(&self, name: &str, quantity: Quantity) -> Result<Option<f64>, InputError> {
        let Some((name, chosen)) = self.values.get_key_value(name) else { return Ok(None) };
        let (value, range) = (chosen.value, quantity.range());
        if !range.contains(&value) {
            let problem = format!("{value} is out of range");
            let remedy = format!("give a value from {} to {}", range.start(), range.end());
            return Err(InputError::new(&chosen.origin, name, problem, remedy));
        }
        self.used.borrow_mut().insert(name);
        Ok(Some(value))
    }

    /// The value of a term that is left out of its law when no entry is in scope.
    pub fn or_zero(&self, name: &str, quantity: Quantity) -> Result<f64, InputError> {
        Ok(self.optional(name, quantity)?.unwrap_or(0.0))
    }

    /// The value of a coefficient that its law cannot do without.
    pub fn required(&self, name: &str, quantity: Quantity) -> Result<f64, InputError> {
        self.optional(name, quantity)?.ok_or_else(|| {
            self.deployment.origin.error(
                "coefficients",
                format!("no set in use has `{name}` for `{}`", self.deployment.hardware),
                "list a set that has it, or give ‹registry› a folder that covers this deployment",
            )
        })
    }

    /// The value of the first of `names` that is in scope.
    pub fn first(
        &self,
        names: impl IntoIterator<Item = String>,
        quantity: Quantity,
    ) -> Result<Option<f64>, InputError> {
        let name = names.into_iter().find(|name| self.has(name));
        name.map_or(Ok(None), |name| self.optional(&name, quantity))
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    /// The names in scope, in order, each with the file that it comes from. Terms of BLIS's memory
    /// law are left out, unless someone measured them and so expects them to count.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        let counts = |(name, chosen): &(&String, &Coefficient)| {
            chosen.method == Method::Measured
                || !BLIS_MEMORY_TERMS.iter().any(|term| name.starts_with(term))
        };
        self.values.iter().filter(counts).map(|(name, chosen)| (name.as_str(), &*chosen.origin))
    }

    /// The coefficients whose values have been asked for.
    pub fn used(&self) -> Vec<(String, f64, Method)> {
        let listed = |name: &&str| {
            let Coefficient { value, method, .. } = self.values[*name];
            ((*name).to_owned(), value, method)
        };
        self.used.borrow().iter().map(listed).collect()
    }
}

impl Quantity {
    fn range(self) -> RangeInclusive<f64> {
        match self {
            Quantity::Efficiency => 1e-6..=1.0,
            Quantity::Share => 0.0..=1.0,
            Quantity::Divisor => 1e-6..=1e15,
            Quantity::Micros => 0.0..=1e9,
            Quantity::Count => 0.0..=1e15,
        }
    }
}
