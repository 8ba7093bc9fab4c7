//! The reference executor: one queue, and every event commits as soon as it has run.

use super::journal::Journal;
use super::process::Output;
use super::queue::{EventQueue, Pending};
use super::simulation::InputReader;
use super::{
    CommittedEvent, Context, EventKey, Finished, Ledger, Message, Process, RunError, SimTime,
    Simulation, Stats, Stream, digest,
};

pub(super) fn run<P: Process, L: Ledger<P::Record>>(
    simulation: Simulation<'_, P, L>,
    mut execute: impl FnMut(&mut P, &P::Message, &mut Context<'_, P::Message, P::Record>),
) -> Result<Finished<P, L>, RunError> {
    let Simulation { mut processes, inputs, until, new_ledger, stream } = simulation;
    let mut inputs = InputReader::new(inputs)?;
    let mut queue = EventQueue::new();
    let mut ledger = new_ledger();
    let mut sequences = vec![0; processes.len()];
    let (mut sends, mut outputs) = (Vec::new(), Vec::new());
    let (mut run_digest, mut events) = (0u64, 0);
    let wants_events = stream.wants_events();

    while let Some(event) = next_event(&mut queue, &mut inputs, until)? {
        queue.prefetch(|receiver| &processes[receiver.index()]);
        let (key, message) = (event.sending.key, queue.message(&event));
        let sequence = &mut sequences[key.receiver.index()];
        let mut context = Context { key, sequence, sends: &mut sends, outputs: &mut outputs };
        execute(&mut processes[key.receiver.index()], message, &mut context);

        let digest = digest::of_event(&key, message, &outputs);
        run_digest = run_digest.wrapping_add(digest);
        events += 1;
        if wants_events {
            stream.event(CommittedEvent { key, kind: message.kind(), digest })?;
        }
        commit(&key, &outputs, &mut ledger, stream)?;
        outputs.clear();
        queue.release(&event);
        sends.drain(..).for_each(|sent| queue.push(sent.key.into(), sent.message));
    }
    let stats = Stats { worker_events: vec![events], ..Stats::default() };
    Ok(Finished { processes, ledgers: vec![ledger], digest: run_digest, stats })
}

#[inline]
pub(super) fn execute<P: Process>(
    process: &mut P,
    message: &P::Message,
    context: &mut Context<'_, P::Message, P::Record>,
) {
    process.handle(message, &Journal::off(), context);
}

/// Takes the earliest event before `until`, first queueing the inputs that could precede it.
#[inline]
fn next_event<M>(
    queue: &mut EventQueue<M>,
    inputs: &mut InputReader<'_, M>,
    until: SimTime,
) -> Result<Option<Pending>, RunError> {
    loop {
        let next = queue.peek().map_or(SimTime::NEVER, |event| event.sending.key.time);
        if next.min(inputs.frontier()) >= until {
            return Ok(None);
        }
        if next < inputs.frontier() {
            return Ok(queue.pop());
        }
        if let Some(input) = inputs.take()? {
            queue.push(input.key.into(), input.message);
        }
    }
}

#[inline]
fn commit<R, L: Ledger<R>>(
    key: &EventKey,
    outputs: &[Output<R>],
    ledger: &mut L,
    stream: &mut dyn Stream<L::Row>,
) -> Result<(), RunError> {
    for output in outputs {
        match output {
            Output::Record(record) => {
                ledger.commit(key, record).map_or(Ok(()), |row| stream.row(row))?;
            }
            Output::Note(bytes) => stream.note(bytes)?,
            Output::Failure(reason) => {
                return Err(RunError::Model { key: *key, reason: reason.to_string() });
            }
        }
    }
    Ok(())
}
