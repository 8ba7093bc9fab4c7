//! Gives each worker a thread.

use super::RunError;
use super::simulation::catching_panics;

/// Has `work` done on every worker at once, the first on the calling thread. An error or a panic
/// calls `stop`, which must make the others return.
pub(super) fn on_threads<W: Send>(
    workers: &mut [W],
    work: impl Fn(&mut W) -> Result<(), RunError> + Sync,
    stop: impl Fn() + Sync,
) -> Result<(), RunError> {
    let stopping = |error| {
        stop();
        error
    };
    let work = |worker: &mut W| catching_panics(|| work(worker)).map_err(stopping);
    let (first, others) = workers.split_first_mut().expect("there is a worker");
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, worker) in (1..).zip(others) {
            let thread = std::thread::Builder::new().name(format!("worker-{index}"));
            let thread = thread.spawn_scoped(scope, move || work(worker));
            threads.push(thread.map_err(RunError::Spawn).map_err(stopping)?);
        }
        work(first)?;
        threads.into_iter().try_for_each(|thread| thread.join().expect("workers catch panics"))
    })
}
