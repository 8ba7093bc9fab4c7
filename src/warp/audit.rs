//! The do, undo, redo check. It compares `Debug` output, which a derive makes cover every field.

use super::journal::{Journal, Stamp};
use super::{Context, Process};

type ContextOf<'a, P> = Context<'a, <P as Process>::Message, <P as Process>::Record>;

/// Runs each event twice with a rollback between, and panics if either leaves a trace.
pub(super) fn executor<P: Process>() -> impl FnMut(&mut P, &P::Message, &mut ContextOf<'_, P>) {
    let mut stamp: Stamp = 0;
    move |process, message, context| {
        stamp += 1;
        let (before, sequence) = (format!("{process:?}"), *context.sequence);
        let attempt = |process: &mut P, context: &mut ContextOf<'_, P>| {
            process.handle(message, &Journal::for_event(stamp, stamp - 1), context);
            format!("{process:?} {:?} {:?}", context.sends, context.outputs)
        };
        let first = attempt(process, context);

        process.rollback(stamp);
        assert_eq!(format!("{process:?}"), before, "undoing {message:?} left a trace");
        *context.sequence = sequence;
        context.sends.clear();
        context.outputs.clear();

        assert_eq!(attempt(process, context), first, "redoing {message:?} gave another result");
    }
}
