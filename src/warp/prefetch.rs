//! Asks the processor to start loading memory that will be needed shortly.
//!
//! A large fleet's state is far bigger than a core's cache, and its events take turns, so nearly
//! every event would begin by waiting for memory. An executor knows its next few events, and has
//! their memory fetched while the present one runs.

const CACHE_LINE: usize = 64;

/// Starts loading every cache line of `value`. It has no other effect.
#[inline]
pub fn prefetch<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    for offset in (0..size_of::<T>()).step_by(CACHE_LINE) {
        prefetch_line(start.wrapping_add(offset));
    }
    prefetch_line(start.wrapping_add(size_of::<T>().saturating_sub(1)));
}

/// Stable Rust has no safe prefetch. `docs/performance.md` has the measured gain.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
#[inline]
fn prefetch_line(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults or changes memory.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch_line(_: *const i8) {}
