//! Wrong messages that would stay a step ahead of their anti-messages for ever.

use std::cell::Cell;

use super::*;
use crate::journal::{Fixed, Undo, rollback_fields};

const HUSH: u8 = 0;
const ALARM: u8 = 1;
const CALL: u8 = 2;

thread_local! {
    static CALLS: Cell<u64> = const { Cell::new(0) };
}

/// Processes 0 and 1 call each other without end once an alarm goes off, unless process 2 has
/// hushed them. It always does so in time, so only speculation makes a call.
#[derive(Debug)]
struct Caller {
    delay: Fixed<SimDuration>,
    is_hushed: Undo<bool>,
}

rollback_fields!(Caller { delay, is_hushed });

impl Process for Caller {
    type Message = Token;
    type Record = u64;

    fn handle(&mut self, token: &Token, journal: &Journal, context: &mut Context<'_, Token, u64>) {
        let (me, now) = (context.me().0, context.now());
        let mut send = |to, time, hops| context.send(ProcessId(to), time, Token { value: 0, hops });
        match token.hops {
            HUSH => *self.is_hushed.edit(journal) = true,
            ALARM if *self.is_hushed => {}
            ALARM | CALL => {
                assert!(CALLS.replace(CALLS.get() + 1) < 100_000, "the calls never end");
                send(1 - me, now + *self.delay, CALL);
            }
            _ if me == 2 => (0..2).for_each(|caller| send(caller, now, HUSH)),
            _ => send(me, now + SimDuration::from_micros(2_000), ALARM),
        }
    }
}

#[test]
fn anti_messages_catch_up_with_an_endless_exchange() {
    let model = Model { processes: 3, inputs: 20, ..BUSY };
    for delay in [0, 1].map(SimDuration::from_micros) {
        let caller = |_| Caller { delay: Fixed::new(delay), is_hushed: Undo::default() };
        let (expected, _) = model.run_with(&Executor::Sequential, caller).unwrap();
        let mut most_calls = 0;
        for seed in 0..100 {
            let options = model.time_warp(3, Some(5_000), Some(seed));
            let executor = Executor::Placed(TimeWarp { placement: vec![0, 1, 2], ..options });
            assert_eq!(model.run_with(&executor, caller).unwrap().0, expected);
            most_calls = most_calls.max(CALLS.take());
        }
        assert!(most_calls > 100, "no chase began");
    }
}

#[test]
fn a_loop_that_stops_the_clock_ends_the_run() {
    #[derive(Debug)]
    struct Echo {
        heard: Undo<u64>,
    }
    rollback_fields!(Echo { heard });
    impl Process for Echo {
        type Message = Token;
        type Record = u64;

        fn handle(&mut self, _: &Token, journal: &Journal, context: &mut Context<'_, Token, u64>) {
            *self.heard.edit(journal) += 1;
            context.send(ProcessId(1 - context.me().0), context.now(), Token { value: 0, hops: 0 });
        }
    }
    let model = Model { processes: 2, inputs: 1, ..BUSY };
    let apart = TimeWarp { placement: vec![0, 1], ..model.time_warp(2, Some(5_000), Some(1)) };
    for executor in [Executor::Sequential, Executor::Placed(apart)] {
        let failure = model.run_with(&executor, |_| Echo { heard: Undo::default() }).err();
        assert!(format!("{failure:?}").contains("followed each other in no time"), "{failure:?}");
    }
}
