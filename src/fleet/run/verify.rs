//! Executes a run both ways at once, and compares every event as it commits.

use crossbeam::channel::{self, Sender};
use fleetwarp_warp::{CommittedEvent, Executor, OutsideError, RunError};

use super::{Outcome, Progress, Run};
use crate::report::Detail;

/// Events cross between the two executions in batches, of which few are under way at a time.
const BATCH_EVENTS: usize = 1 << 12;
const BATCHES_AHEAD: usize = 4;

pub enum Verdict {
    /// Every event agreed. The reference's outcome is first.
    SameEvents(Box<[Outcome; 2]>),
    /// Describes the first event that did not.
    Differs(String),
}

impl Run {
    /// Compares `subject` under `executor` with this run under the sequential executor.
    pub fn compare(
        &self,
        subject: &Run,
        executor: &Executor,
        detail: Detail,
        progress: Progress,
    ) -> Result<Verdict, RunError> {
        let (sender, receiver) = channel::bounded(BATCHES_AHEAD);
        std::thread::scope(|scope| {
            let reference = std::thread::Builder::new()
                .spawn_scoped(scope, || self.send_events(detail, sender))
                .map_err(RunError::Spawn)?;
            let (mut expected, mut agreed, mut mismatch) =
                (receiver.into_iter().flatten(), 0, None);
            let mut watch = |event| {
                let wanted = expected.next();
                if wanted != Some(event) {
                    mismatch = Some((wanted, Some(event)));
                    return Err("the executors differ".into());
                }
                agreed += 1;
                Ok(())
            };
            let outcome = subject.execute_watched(
                executor,
                detail,
                progress,
                Some(&mut watch),
                None,
                &mut |_| (),
            );
            if outcome.is_ok() {
                mismatch = expected.next().map(|wanted| (Some(wanted), None));
            }
            // The reference would not get past an event that really fails.
            let only_here = match &outcome {
                Err(RunError::Model { key, .. }) => expected.any(|event| event.key > *key),
                _ => false,
            };
            // Hanging up stops a reference that is still running.
            drop(expected);
            let reference = reference.join().expect("a run catches its panics");
            match mismatch {
                None if only_here => Ok(Verdict::Differs(format!(
                    "only Time Warp fails: {}",
                    outcome.err().expect("it has failed")
                ))),
                None => outcome.and_then(|it| Ok(Verdict::SameEvents(Box::new([reference?, it])))),
                Some((None, _)) if reference.is_err() => {
                    Err(reference.err().expect("just checked"))
                }
                Some((wanted, found)) => Ok(Verdict::Differs(format!(
                    "event {} differs\n  sequential: {}\n  Time Warp:  {}",
                    agreed + 1u64,
                    self.describe(wanted),
                    self.describe(found),
                ))),
            }
        })
    }

    fn send_events(
        &self,
        detail: Detail,
        sender: Sender<Vec<CommittedEvent>>,
    ) -> Result<Outcome, RunError> {
        let mut batch = Vec::new();
        let mut watch = |event| -> Result<(), OutsideError> {
            batch.push(event);
            if batch.len() == BATCH_EVENTS {
                sender.send(std::mem::take(&mut batch))?;
            }
            Ok(())
        };
        let outcome = self.execute_watched(
            &Executor::Sequential,
            detail,
            &|_| (),
            Some(&mut watch),
            None,
            &mut |_| (),
        );
        sender.send(batch).map_err(OutsideError::from)?;
        outcome
    }

    fn describe(&self, event: Option<CommittedEvent>) -> String {
        let Some(CommittedEvent { key, kind, digest }) = event else {
            return "none, as the run had ended".to_owned();
        };
        let [sender, receiver] = [key.sender, key.receiver].map(|it| self.fleet.topology.name(it));
        format!("{kind} from {sender} to {receiver} at {}, with digest {digest:016x}", key.time)
    }
}
