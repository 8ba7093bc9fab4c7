//! Pod labels as columns, so that comparing two endpoints compares no text.

use std::collections::BTreeMap;

use super::Endpoint;

/// Each endpoint's value of one label.
pub struct LabelColumn {
    /// The distinct values, after a `None` that stands for the label's absence.
    values: Vec<Option<String>>,
    positions: Vec<u32>,
}

impl LabelColumn {
    /// A column for each label that some endpoint has.
    pub fn all(endpoints: &[Endpoint]) -> BTreeMap<String, LabelColumn> {
        let mut columns = BTreeMap::new();
        for key in endpoints.iter().flat_map(|endpoint| endpoint.labels.keys()) {
            if !columns.contains_key(key) {
                columns.insert(key.clone(), LabelColumn::new(endpoints, key));
            }
        }
        columns
    }

    fn new(endpoints: &[Endpoint], key: &str) -> LabelColumn {
        let (mut values, mut known) = (vec![None], BTreeMap::new());
        let mut positions = vec![0; endpoints.len()];
        for (endpoint, position) in endpoints.iter().zip(&mut positions) {
            if let Some(value) = endpoint.labels.get(key) {
                *position = *known.entry(value).or_insert_with(|| {
                    values.push(Some(value.clone()));
                    values.len() as u32 - 1
                });
            }
        }
        LabelColumn { values, positions }
    }

    #[inline]
    pub fn value(&self, endpoint: u32) -> Option<&str> {
        self.values[self.positions[endpoint as usize] as usize].as_deref()
    }

    /// Whether two endpoints have the same value, or both have none.
    #[inline]
    pub fn agree(&self, one: u32, other: u32) -> bool {
        self.positions[one as usize] == self.positions[other as usize]
    }

    /// `rule` of each endpoint's value. Neighbours mostly agree, and then share one call.
    pub fn map<T: Copy>(&self, rule: impl Fn(Option<&str>) -> T) -> impl Iterator<Item = T> {
        self.positions.chunk_by(u32::eq).flat_map(move |run| {
            std::iter::repeat_n(rule(self.values[run[0] as usize].as_deref()), run.len())
        })
    }
}
