//! Multi-turn clients.

use fleetwarp_warp::SimDuration;
use fleetwarp_warp::journal::Journal;
use fleetwarp_workload::session::{Reply, Sessions};

use super::*;

fn chat(cap: u32, keys: &str, turns: &str) -> Vec<Request> {
    sent(&format!(
        "aggregate_rate: 1, num_requests: {cap}, cohorts: [{{@, rate_fraction: 1, arrival: {{process: constant}},
         prefix_group: g, {keys}, reasoning: {{multi_turn: {{think_time_us: 6e5, {turns}}}}}}}]"
    ))
}

/// All the rounds of a session whose every reply takes 7 µs.
pub fn rounds(first: &Request) -> Vec<Request> {
    if first.session().is_none() {
        return vec![first.clone()];
    }
    let (mut sessions, journal) = (Sessions::default(), Journal::off());
    sessions.open(first, &journal, |_| unreachable!());
    let mut rounds = vec![first.clone()];
    loop {
        let last = &rounds[rounds.len() - 1];
        let (tokens, end) =
            (last.prompt.tokens() + last.output_tokens, last.arrival + SimDuration::from_micros(7));
        let reply = Reply {
            id: last.id,
            turn: last.turn().unwrap(),
            tokens,
            end,
            pause: SimDuration::ZERO,
        };
        if sessions.ended(reply, &journal, |next| rounds.push(next)).is_some() {
            return rounds;
        }
    }
}

#[test]
fn a_context_grows_by_every_prompt_and_whole_reply() {
    let rounds = rounds(&chat(9, "population: 1", "max_rounds: 3, context_growth: accumulate")[1]);
    let seen: Vec<_> =
        rounds.iter().map(|it| (it.id, it.arrival.micros(), it.prompt.tokens())).collect();
    assert_eq!(seen, [(3, 2_000_000, 150), (4, 2_600_007, 260), (5, 3_200_014, 370)]);
    for round in &rounds {
        assert_eq!(round.output_content(), Some(rounds[0].prompt.named[1].content));
        assert_eq!(round.deadline - round.arrival, SimDuration::from_micros(300_000_000));
    }
    let fresh = self::rounds(&chat(9, "population: 1", "max_rounds: 3")[0]);
    assert!(fresh.iter().all(|it| (it.prompt.named_tokens(), it.prompt.tokens()) == (50, 150)));
}

#[test]
fn the_cap_counts_every_round() {
    let lengths =
        |sent: Vec<Request>| sent.iter().map(|first| rounds(first).len()).collect::<Vec<_>>();
    assert_eq!(lengths(chat(10, "population: 1", "max_rounds: 4")), [4, 4, 2]);
    assert_eq!(
        lengths(chat(11, "population: 3", "max_rounds: 999, single_session: true")),
        [4, 4, 3]
    );
    assert_eq!(lengths(chat(0, "population: 2", "max_rounds: 5, single_session: true")), [5, 5]);
}

#[test]
fn open_loop_rounds_follow_the_clock() {
    let sent =
        chat(5, "population: 1, closed_loop: false", "max_rounds: 3, context_growth: accumulate");
    let seen: Vec<_> = sent
        .iter()
        .map(|it| (it.arrival.micros(), it.turn().unwrap(), it.prompt.tokens()))
        .collect();
    let expected = [
        (1_000_000, 0, 0, 150),
        (1_600_010, 0, 1, 260),
        (2_000_000, 1, 0, 150),
        (2_200_020, 0, 2, 370),
        (2_600_010, 1, 1, 260),
    ];
    assert_eq!(
        seen,
        expected.map(|(at, session, round, tokens)| (at, Turn::new(session, round), tokens))
    );
    assert!(sent.iter().all(|request| request.session().is_none()));
}
