//! Streams a trace's requests by the clock, merging any number of copies of it.
//!
//! Copies that sent in step would turn each request into a burst. So each is a little later than
//! the one before. Given a stagger, which may be as long as the trace, each instead starts at another
//! point of the trace and goes round to that point again, and all take as long as the trace does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;

use fleetwarp_base::spill::TapeReader;
use fleetwarp_warp::SimTime;

use super::{Entry, Extent, Recording, RequestFactory, Sending, TraceScale, stagger};
use crate::Request;
use crate::session::Cutoff;

/// When a copy starts, how far into the trace, and at which offset of the tape.
#[derive(Clone, Copy, Default)]
pub struct Start {
    delay_us: u64,
    skipped_us: u64,
    offset: u64,
}

pub struct Copies {
    factory: RequestFactory,
    extent: Extent,
    copies: Vec<Cursor>,
    /// When each copy's next entry is due, in the trace's own time.
    upcoming: BinaryHeap<Reverse<(u64, u32)>>,
    next_id: u64,
}

struct Cursor {
    entries: std::iter::Chain<TapeReader<Entry>, TapeReader<Entry>>,
    start: Start,
    next: Option<Entry>,
}

/// Finds the start of each copy.
pub fn starts(trace: &Recording, scale: &TraceScale) -> io::Result<Vec<Start>> {
    let (copies, stagger) = (scale.whole_copies(), scale.stagger);
    let share =
        |us: u64, copy: u32| (u128::from(us) * u128::from(copy) / u128::from(copies)) as u64;
    let Some(stagger) = stagger else {
        let spread_us = if copies > 1 { stagger::keeping_peaks(trace, copies)? } else { 0 };
        let delayed = |copy| Start { delay_us: share(spread_us, copy), ..Start::default() };
        return Ok((0..copies).map(delayed).collect());
    };
    let spread_us = stagger.micros().min(trace.extent.period_us());
    let mut entries = trace.tape.read();
    let (mut offset, mut next) = (0, entries.take_next()?);
    let start = |copy: u32| {
        let skipped_us = share(spread_us, copy);
        let is_skipped = |it: &Entry| it.first.time_us.abs_diff(trace.extent.start_us) < skipped_us;
        while next.as_ref().is_some_and(is_skipped) {
            (offset, next) = (entries.offset(), entries.take_next()?);
        }
        Ok(Start { delay_us: 0, skipped_us, offset })
    };
    (0..copies).map(start).collect()
}

pub fn last_delay_us(starts: &[Start]) -> u64 {
    starts.last().map_or(0, |start| start.delay_us)
}

impl Copies {
    pub fn new(trace: &Recording, starts: &[Start], factory: RequestFactory) -> io::Result<Copies> {
        let (extent, tape) = (trace.extent, &trace.tape);
        let (mut copies, mut upcoming) = (Vec::new(), BinaryHeap::new());
        for (copy, &start) in (0..).zip(starts) {
            let offset = start.offset;
            let entries = tape.read_part(offset..tape.end()).chain(tape.read_part(0..offset));
            let mut cursor = Cursor { entries, start, next: None };
            upcoming.extend(
                cursor.advance(&extent, &factory, copy)?.map(|due_us| Reverse((due_us, copy))),
            );
            copies.push(cursor);
        }
        Ok(Copies { factory, extent, copies, upcoming, next_id: 0 })
    }

    fn request(&mut self) -> io::Result<Option<Request>> {
        let Some(mut first) = self.upcoming.peek_mut() else { return Ok(None) };
        let (due_us, copy) = first.0;
        let cursor = &mut self.copies[copy as usize];
        let entry = cursor.next.take().expect("a copy that is due has an entry");
        match cursor.advance(&self.extent, &self.factory, copy)? {
            Some(next_us) => first.0.0 = next_us,
            None => drop(PeekMut::pop(first)),
        }
        let sending = Sending {
            arrival: SimTime::ZERO + self.factory.scale.duration(due_us),
            copy: copy.into(),
            first_id: entry.first.id.is_none().then_some(self.next_id),
            session: None,
            cutoff: Cutoff::NONE,
        };
        self.next_id += entry.requests();
        Ok(Some(self.factory.make(&entry, sending)))
    }
}

impl Iterator for Copies {
    type Item = io::Result<Request>;

    fn next(&mut self) -> Option<io::Result<Request>> {
        self.request().transpose()
    }
}

impl Cursor {
    /// Reads the next entry, and tells when it is due.
    fn advance(
        &mut self,
        extent: &Extent,
        factory: &RequestFactory,
        copy: u32,
    ) -> io::Result<Option<u64>> {
        let is_sent =
            |it: &io::Result<Entry>| it.as_ref().map_or(true, |it| factory.sends(copy, it));
        self.next = self.entries.find(is_sent).transpose()?;
        let Start { delay_us, skipped_us, .. } = self.start;
        Ok(self.next.as_ref().map(|entry| {
            let recorded_us = entry.first.time_us.abs_diff(extent.start_us);
            let wrapped = || recorded_us + extent.period_us() - skipped_us;
            delay_us + recorded_us.checked_sub(skipped_us).unwrap_or_else(wrapped)
        }))
    }
}
