//! Merges a spec's open-loop clients into one stream of requests.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use fleetwarp_base::InputError;
use fleetwarp_warp::{SimDuration, SimTime, digest, prefetch};

use super::clock::expected_arrivals;
use super::conversation::Conversation;
use super::lanes::{Batch, END_OF_TIME, Lanes};
use super::session::{Reply, Session};
use super::spec::{ClientSpec, Lengths, Rounds, Timing, WorkloadSpec};
use super::{Request, Turn, repeated};

/// Draws that were made ahead come from memory, and are asked for this many early.
const PREFETCHED_DRAWS: usize = 2;

/// The requests in arrival order, ties in client order.
pub struct Generator {
    spec: Arc<WorkloadSpec>,
    pub lanes: Arc<Lanes>,
    /// One for each lane.
    senders: Vec<Sender>,
    /// Every sender's next arrival.
    upcoming: BinaryHeap<Reverse<Due>>,
    sessions: Sessions,
    /// The last arrival. A curve's arithmetic may not put the next before it.
    now: SimTime,
    next_id: u64,
    end_id: u64,
}

struct Sender {
    client: u32,
    address: u64,
    /// Its next draws. It is empty only if there are no more.
    batch: Batch,
    sessions: u64,
}

struct Sessions {
    opened: u64,
    /// The most rounds of a client's only session.
    longest_single: u32,
    /// The next round of each session that does not wait for replies.
    unsent: BTreeMap<(SimTime, u64), (Request, Conversation)>,
}

impl Generator {
    pub fn new(spec: Arc<WorkloadSpec>) -> Generator {
        let lanes = Arc::new(Lanes::new(Arc::clone(&spec)));
        let sender =
            |(client, address)| Sender { client, address, batch: Batch::new(), sessions: 0 };
        let mut senders: Vec<Sender> = lanes.owners().map(sender).collect();
        let mut upcoming = BinaryHeap::new();
        for (index, Sender { batch, .. }) in (0..).zip(&mut senders) {
            lanes.refill(index as usize, batch);
            upcoming.extend(batch.front().map(|draw| Reverse(Due::new(draw.arrival, index))));
        }
        let end_id = spec.num_requests.unwrap_or(u64::MAX);
        let longest_single = longest_single_session(&spec.clients, end_id);
        let sessions = Sessions { opened: 0, longest_single, unsent: BTreeMap::new() };
        let now = SimTime::ZERO;
        Generator { spec, lanes, senders, upcoming, sessions, now, next_id: 0, end_id }
    }

    /// The request of the sender that is due, which takes the ids of all rounds that wait for it.
    #[inline]
    fn start(&mut self) -> Option<Request> {
        let mut first = self.upcoming.peek_mut()?;
        let index = first.0.sender();
        let sender = &mut self.senders[index as usize];
        let client = &self.spec.clients[sender.client as usize];
        let draw = sender.batch.pop_front()?;
        let lengths = draw.lengths.as_ref().unwrap_or(&client.lengths);
        let request = match client.rounds {
            None => {
                let mut request =
                    draw.request?.sent(self.next_id, sender.client, self.now, client.timeout);
                if let Some(name) = client.repeated_prompt {
                    request.prompt = repeated::prompt(self.spec.seed, name, lengths, client.prefix);
                }
                request
            }
            Some(rounds) => {
                let rounds = self.sessions.cut(rounds, client, self.end_id - self.next_id);
                let conversation =
                    sender.converse(self.spec.seed, client, Arc::clone(lengths), rounds);
                let request = self.sessions.open(conversation, self.next_id, self.now);
                self.next_id += request.session().map_or(0, |session| session.requests() - 1);
                request
            }
        };
        if sender.batch.is_empty() {
            self.lanes.refill(index as usize, &mut sender.batch);
        }
        sender.batch.get(PREFETCHED_DRAWS).into_iter().for_each(prefetch);
        match sender.batch.front() {
            Some(next) => first.0 = Due::new(next.arrival, index),
            None => drop(PeekMut::pop(first)),
        }
        Some(request)
    }

    #[cold]
    fn out_of_time(&mut self) -> InputError {
        self.end_id = self.next_id;
        let problem = format!("request {} would arrive after 285 years", self.next_id);
        let remedy = "raise the rate, send fewer requests or set a horizon";
        InputError::new(&self.spec.origin, "", problem, remedy)
    }
}

impl Iterator for Generator {
    type Item = Result<Request, InputError>;

    fn next(&mut self) -> Option<Self::Item> {
        let start = self.upcoming.peek().map(|first| first.0.time());
        let round = self.sessions.unsent.first_key_value().map(|(&(time, _), _)| time);
        let round = round.filter(|&round| start.is_none_or(|start| round <= start));
        self.now = round.or(start)?.max(self.now);
        if self.next_id == self.end_id || self.spec.horizon.is_some_and(|end| self.now >= end) {
            return None;
        }
        if self.now >= END_OF_TIME {
            return Some(Err(self.out_of_time()));
        }
        let request = match round {
            Some(_) => self.sessions.next_round(self.next_id),
            None => self.start(),
        };
        self.next_id += 1;
        request.map(Ok)
    }
}

impl Sender {
    fn converse(
        &mut self,
        seed: u64,
        client: &ClientSpec,
        lengths: Arc<Lengths>,
        rounds: Rounds,
    ) -> Conversation {
        self.sessions += 1;
        let address = digest::of((self.address, self.sessions));
        let (prefix, timeout) = (client.prefix, client.timeout);
        Conversation { seed, address, client: self.client, prefix, lengths, rounds, timeout }
    }
}

impl Sessions {
    /// The rounds that a session may have, with `room` requests left under the cap.
    fn cut(&self, rounds: Rounds, client: &ClientSpec, room: u64) -> Rounds {
        let most = if waits_once(client) { room.min(self.longest_single.into()) } else { room };
        Rounds { count: most.min(rounds.count.into()) as u32, ..rounds }
    }

    fn open(&mut self, conversation: Conversation, id: u64, arrival: SimTime) -> Request {
        let mut first = conversation.request(id, Turn::new(self.opened, 0), 0, arrival);
        self.opened += 1;
        match conversation.rounds.closed_loop {
            true => {
                first.extra.get_or_insert_default().session =
                    Some(Arc::new(Session::Generated(conversation)))
            }
            false => self.plan_after(&first, conversation),
        }
        first
    }

    fn next_round(&mut self, id: u64) -> Option<Request> {
        let (_, (request, conversation)) = self.unsent.pop_first()?;
        self.plan_after(&request, conversation);
        Some(Request { id, ..request })
    }

    /// As in BLIS, a client that does not wait takes a reply to last a microsecond a token.
    fn plan_after(&mut self, request: &Request, conversation: Conversation) {
        let Some(turn) = request.turn() else { return };
        let end = request.arrival + SimDuration::from_micros(request.output_tokens.into());
        let tokens = request.prompt.tokens() + request.output_tokens;
        if let Some(next) = conversation.after(&Reply {
            id: request.id,
            turn,
            tokens,
            end,
            pause: SimDuration::ZERO,
        }) {
            self.unsent.insert((next.arrival, turn.session()), (next, conversation));
        }
    }
}

/// Whether the client has a single session, which takes its ids when it starts.
fn waits_once(client: &ClientSpec) -> bool {
    matches!(client.timing, Timing::Once(..))
        && client.rounds.is_some_and(|rounds| rounds.closed_loop)
}

/// The length at which to cut single sessions so that they share `cap` evenly. Otherwise the first
/// few to start would take all of it.
fn longest_single_session(clients: &[ClientSpec], cap: u64) -> u32 {
    let singles = clients.iter().filter(|client| waits_once(client));
    let mut counts: Vec<u32> = singles.filter_map(|client| Some(client.rounds?.count)).collect();
    counts.sort_unstable();
    let mut room = cap;
    for (index, &count) in counts.iter().enumerate() {
        let share = room.div_ceil((counts.len() - index) as u64);
        if share <= count.into() {
            return share as u32;
        }
        room -= u64::from(count);
    }
    u32::MAX
}

/// The cap, or the mean count before the horizon if that is less.
pub fn expected_requests(spec: &WorkloadSpec) -> Option<u64> {
    let horizon = spec.horizon.unwrap_or(SimTime::NEVER);
    let requests = |client: &ClientSpec| {
        expected_arrivals(&client.timing, horizon) * client.rounds.map_or(1.0, |it| it.count.into())
    };
    let mean: f64 = spec.clients.iter().map(requests).sum();
    spec.num_requests.into_iter().chain(mean.is_finite().then_some(mean.round() as u64)).min()
}

/// An arrival time and a sender's index, packed so that comparing two needs no branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Due(u128);

impl Due {
    fn new(arrival: SimTime, sender: u32) -> Due {
        Due(u128::from(arrival.micros()) << 64 | u128::from(sender))
    }

    fn time(self) -> SimTime {
        SimTime::from_micros((self.0 >> 64) as u64)
    }

    fn sender(self) -> u32 {
        self.0 as u32
    }
}
