//! Counts the turns of loops whose length must not grow with a backlog, so that tests can bound
//! them without a clock. Other builds count nothing.

#[cfg(any(test, feature = "testing"))]
thread_local! {
    static TURNS: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

#[inline]
pub fn count() {
    #[cfg(any(test, feature = "testing"))]
    TURNS.set(TURNS.get() + 1);
}

/// The turns that `job` takes on this thread.
#[cfg(any(test, feature = "testing"))]
pub fn of(job: impl FnOnce()) -> u64 {
    let before = TURNS.get();
    job();
    TURNS.get() - before
}
