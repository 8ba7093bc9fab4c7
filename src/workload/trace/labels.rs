//! Turns the labels of a trace's rows into clients, one for each combination.

use rustc_hash::FxHashMap;

use crate::spec::InputError;
use crate::spec::table::Records;
use crate::workload::Client;

/// Every client holds memory for the whole run.
const MAX_CLIENTS: usize = 1 << 20;

#[derive(Default)]
pub struct Labels {
    /// Those of the row being read.
    pub current: Client,
    numbers: FxHashMap<Client, u32>,
    clients: Vec<Client>,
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

    pub fn into_clients(self) -> Vec<Client> {
        self.clients
    }
}
