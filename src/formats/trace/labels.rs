//! Turns the labels of a trace's rows into clients, one for each combination.

use fleetwarp_base::InputError;
use fleetwarp_workload::Client;
use rustc_hash::FxHashMap;

use crate::table::Records;

/// Every client holds memory for the whole run.
const MAX_CLIENTS: usize = 1 << 20;

#[derive(Default)]
pub struct Labels {
    /// Those of the row being read.
    pub current: Client,
    numbers: FxHashMap<Client, u32>,
    pub clients: Vec<Client>,
}

impl Labels {
    /// Gives `clients` the first numbers. Rows name no phase, so they match a client in any.
    pub fn starting_with(clients: Vec<Client>) -> Labels {
        let mut numbers = FxHashMap::default();
        for (number, client) in (0..).zip(&clients) {
            numbers.entry(Client { phase: String::new(), ..client.clone() }).or_insert(number);
        }
        Labels { current: Client::default(), numbers, clients }
    }

    /// The client that has the current labels.
    pub fn number(&mut self, records: &Records) -> Result<u32, InputError> {
        if let Some(&number) = self.numbers.get(&self.current) {
            return Ok(number);
        }
        if self.clients.len() >= MAX_CLIENTS {
            let problem = format!("the rows have over {MAX_CLIENTS} combinations of labels");
            return Err(records.error(problem, "remove a column of labels, such as the tenant's"));
        }
        let number = self.clients.len() as u32;
        self.numbers.insert(self.current.clone(), number);
        self.clients.push(self.current.clone());
        Ok(number)
    }

    /// For each kind of label, the first two that are likely to be one name spelled two ways.
    pub fn warnings(&self, origin: &str) -> Vec<String> {
        let warning = |kind: &str, label: fn(&Client) -> &String| {
            let [one, other] = lookalikes(self.clients.iter().map(label))?;
            Some(format!("{origin}: {kind}: {one:?} and {other:?} look alike, but count as two"))
        };
        let warnings = [
            warning("tenant_id", |client| &client.tenant_id),
            warning("slo_class", |client| &client.slo_class),
            warning("model", |client| &client.model),
            warning("adapter", |client| &client.adapter),
            warning("prefix_group", |client| &client.prefix_group),
        ];
        warnings.into_iter().flatten().collect()
    }
}

/// Two names that differ only in letter case, in what cannot be seen, or in a full stop at the end.
fn lookalikes<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<[&'a String; 2]> {
    let mut seen = FxHashMap::<String, &String>::default();
    names.find_map(|name| {
        let visible = name.trim_end_matches('.').chars();
        let visible = visible.filter(|letter| !letter.is_whitespace() && !letter.is_control());
        let first = *seen.entry(visible.flat_map(char::to_lowercase).collect()).or_insert(name);
        (first != name).then_some([first, name])
    })
}
