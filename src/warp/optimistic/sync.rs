//! The primitives that the [network](super::network) is built of. The model check in `tests/loom`
//! compiles it with loom's in their place.

#[cfg(loom)]
pub(super) use checked::{Condvar, Mutex, wait};
#[cfg(loom)]
pub(super) use loom::sync::atomic::{AtomicBool, AtomicU64};
#[cfg(not(loom))]
pub(super) use {
    parking_lot::{Condvar, Mutex},
    std::sync::atomic::{AtomicBool, AtomicU64},
};

#[cfg(not(loom))]
pub(super) fn wait<'a, T>(
    condvar: &Condvar,
    mut guard: parking_lot::MutexGuard<'a, T>,
) -> parking_lot::MutexGuard<'a, T> {
    condvar.wait(&mut guard);
    guard
}

/// Gives loom's locks the interface of parking_lot's.
#[cfg(loom)]
mod checked {
    pub use loom::sync::Condvar;
    use loom::sync::MutexGuard;

    pub struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub fn new(value: T) -> Self {
            Mutex(loom::sync::Mutex::new(value))
        }

        pub fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().expect("no holder has panicked")
        }

        pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
            self.0.try_lock().ok()
        }
    }

    pub fn wait<'a, T>(condvar: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        condvar.wait(guard).expect("no holder has panicked")
    }
}
