//! Chooses how far apart a trace's copies are, if the user has not.
//!
//! Copies in step would turn each request into a burst, and copies far apart would even out the
//! peaks. So they are spread over a small part of the shortest peak, which is the busiest stretch
//! of the trace that has no burst in it beyond what chance gives.

use std::collections::VecDeque;
use std::io;

use super::Recording;

/// The stretches that are compared hold 2, 4 and so on up to 2⁹ gaps. Over a quarter of that many,
/// the chance variation in the rate that all copies have in common is under a tenth.
const DOUBLINGS: usize = 9;
/// The copies are spread over this part of a peak, so most of it has them all.
const PARTS_OF_A_PEAK: u64 = 4;
/// Times further apart than this are those of batches, and not the ticks of a coarse clock.
/// Mooncake's ticks every 3 s.
const LONGEST_TICK_US: u64 = 5_000_000;
/// The odds against taking chance for a burst, anywhere in a trace.
const ODDS: f64 = 100.0;

/// The time over which the starts of `copies` are spread evenly.
pub fn keeping_peaks(trace: &Recording, copies: u32) -> io::Result<u64> {
    // A trace of one instant is a batch, and its copies are a larger one.
    if trace.extent.span_us() == 0 {
        return Ok(0);
    }
    let Busiest { tick_us, spans_us } = Busiest::of(trace)?;
    let entries = trace.extent.entries;
    let stretches = spans_us.iter().zip(1..).map(|(&us, power)| (1u64 << power, us.max(tick_us)));
    let stretches =
        Vec::from_iter(stretches.take_while(|(gaps, _)| PARTS_OF_A_PEAK * gaps <= entries));
    let is_even = |&&(gaps, span_us): &&(u64, u64)| {
        stretches.iter().take_while(|inner| inner.0 < gaps).all(|&(inner_gaps, inner_us)| {
            let expected = gaps as f64 * inner_us as f64 / span_us as f64;
            surprise(inner_gaps as f64, expected) < libm::log(ODDS * entries as f64)
        })
    };
    let peak_us = stretches.iter().rfind(is_even).map_or(0, |(_, span_us)| *span_us);
    // With a count of ticks that is prime to the copies', each copy falls elsewhere between ticks.
    let ticks = (1..=(peak_us / PARTS_OF_A_PEAK / tick_us).max(1))
        .rfind(|&ticks| gcd(ticks, copies.into()) == 1)
        .unwrap_or(1);
    Ok((ticks * tick_us).max(copies.into()))
}

struct Busiest {
    /// The least gap between two different times.
    tick_us: u64,
    /// The least time that holds 2 gaps, 4 gaps and so on.
    spans_us: [u64; DOUBLINGS],
}

impl Busiest {
    fn of(trace: &Recording) -> io::Result<Busiest> {
        let (mut least_gap_us, mut spans_us) = (None, [u64::MAX; DOUBLINGS]);
        let mut latest: VecDeque<i64> = VecDeque::new();
        for entry in trace.tape.read() {
            let time_us = entry?.first.time_us;
            let since = |gaps: usize| latest.get(gaps - 1).map(|it| time_us.abs_diff(*it));
            least_gap_us = least_gap_us.into_iter().chain(since(1).filter(|it| *it > 0)).min();
            for (span_us, power) in spans_us.iter_mut().zip(1..) {
                *span_us = since(1 << power).map_or(*span_us, |us| us.min(*span_us));
            }
            latest.push_front(time_us);
            latest.truncate(1 << DOUBLINGS);
        }
        Ok(Busiest { tick_us: least_gap_us.unwrap_or(1).min(LONGEST_TICK_US), spans_us })
    }
}

/// Minus the logarithm of Chernoff's bound on the chance that a Poisson count reaches `count`.
fn surprise(count: f64, expected: f64) -> f64 {
    if count > expected { count * libm::log(count / expected) - count + expected } else { 0.0 }
}

pub fn gcd(one: u64, other: u64) -> u64 {
    if other == 0 { one } else { gcd(other, one % other) }
}
