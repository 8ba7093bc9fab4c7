//! Sorts more records than fit in memory.
//!
//! Full batches are sorted and appended to one temporary file as runs, which are then merged.
//! Memory stays near 2 MB for the batch, and later the same for the merge, whatever the count.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

const BATCH_BYTES: usize = 2 << 20;
/// The most runs merged at once. Two rounds sort 128 GB.
const FAN_IN: usize = 256;
const READ_BYTES: usize = 8 << 10;
const WRITE_BYTES: usize = 64 << 10;

/// A value with an encoding of fixed size.
pub trait Record: Ord {
    /// The size of the encoding, at least 1.
    const BYTES: usize;

    /// Fills `bytes`, which is `BYTES` long.
    fn encode(&self, bytes: &mut [u8]);

    /// The inverse of `encode`.
    fn decode(bytes: &[u8]) -> Self;
}

/// Takes records in any order and gives them back ascending. Equal records come in no set order.
pub struct Sorter<T> {
    batch: Vec<T>,
    batch_records: usize,
    fan_in: usize,
    /// Absent until a batch fills, so that a small sort touches no disk.
    spilled: Option<RunWriter<T>>,
}

impl<T: Record> Default for Sorter<T> {
    fn default() -> Sorter<T> {
        Sorter::new()
    }
}

impl<T: Record> Sorter<T> {
    pub fn new() -> Sorter<T> {
        Sorter::with_limits(BATCH_BYTES.div_ceil(size_of::<T>().max(1)), FAN_IN)
    }

    fn with_limits(batch_records: usize, fan_in: usize) -> Sorter<T> {
        Sorter { batch: Vec::with_capacity(batch_records), batch_records, fan_in, spilled: None }
    }

    pub fn push(&mut self, record: T) -> io::Result<()> {
        if self.batch.len() == self.batch_records {
            let writer = match &mut self.spilled {
                Some(writer) => writer,
                absent => absent.insert(RunWriter::new()?),
            };
            self.batch.sort_unstable();
            self.batch.drain(..).try_for_each(|record| writer.push(record))?;
        }
        self.batch.push(record);
        Ok(())
    }

    pub fn finish(self) -> io::Result<Sorted<T>> {
        let Sorter { mut batch, fan_in, spilled, .. } = self;
        batch.sort_unstable();
        let Some(mut writer) = spilled else {
            return Ok(Sorted(Source::Memory(batch.into_iter())));
        };
        batch.into_iter().try_for_each(|record| writer.push(record))?;
        let (mut file, mut runs) = writer.finish()?;
        while runs.len() > fan_in {
            (file, runs) = merge_in_groups::<T>(&file, &runs, fan_in)?;
        }
        let merge = Merge::new(&file, &runs)?;
        Ok(Sorted(Source::Disk(file, merge)))
    }
}

/// The records of a [`Sorter`], ascending. Dropping it frees the temporary file.
pub struct Sorted<T>(Source<T>);

enum Source<T> {
    Memory(std::vec::IntoIter<T>),
    Disk(File, Merge<T>),
}

impl<T: Record> Iterator for Sorted<T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<io::Result<T>> {
        match &mut self.0 {
            Source::Memory(records) => records.next().map(Ok),
            Source::Disk(file, merge) => merge.next(file).transpose(),
        }
    }
}

/// The bytes of the temporary file that hold one ascending sequence of records.
type Run = Range<u64>;

fn merge_in_groups<T: Record>(
    file: &File,
    runs: &[Run],
    fan_in: usize,
) -> io::Result<(File, Vec<Run>)> {
    let mut writer = RunWriter::<T>::new()?;
    for group in runs.chunks(fan_in) {
        let mut merge = Merge::new(file, group)?;
        while let Some(record) = merge.next(file)? {
            writer.push(record)?;
        }
    }
    writer.finish()
}

/// Appends records to a temporary file. Only a descent starts a run, so sorted input makes one.
struct RunWriter<T> {
    file: File,
    unwritten: Vec<u8>,
    runs: Vec<Run>,
    current: Run,
    last: Option<T>,
}

impl<T: Record> RunWriter<T> {
    fn new() -> io::Result<RunWriter<T>> {
        let file = tempfile::tempfile()?;
        Ok(RunWriter { file, unwritten: Vec::new(), runs: Vec::new(), current: 0..0, last: None })
    }

    fn push(&mut self, record: T) -> io::Result<()> {
        if self.last.as_ref().is_some_and(|last| record < *last) {
            self.runs.push(self.current.clone());
            self.current.start = self.current.end;
        }
        if self.unwritten.len() + T::BYTES > WRITE_BYTES {
            self.file.write_all(&self.unwritten)?;
            self.unwritten.clear();
        }
        let start = self.unwritten.len();
        self.unwritten.resize(start + T::BYTES, 0);
        record.encode(&mut self.unwritten[start..]);
        self.current.end += T::BYTES as u64;
        self.last = Some(record);
        Ok(())
    }

    fn finish(mut self) -> io::Result<(File, Vec<Run>)> {
        self.file.write_all(&self.unwritten)?;
        self.runs.push(self.current);
        Ok((self.file, self.runs))
    }
}

/// Merges runs of one file. While one run stays least, a record costs two comparisons.
struct Merge<T> {
    readers: Vec<RunReader>,
    heads: BinaryHeap<Reverse<(T, usize)>>,
}

impl<T: Record> Merge<T> {
    fn new(file: &File, runs: &[Run]) -> io::Result<Merge<T>> {
        let reader = |run: &Run| RunReader { unread: run.clone(), buffer: Vec::new(), taken: 0 };
        let mut readers: Vec<_> = runs.iter().map(reader).collect();
        let mut heads = BinaryHeap::with_capacity(runs.len());
        for (index, reader) in readers.iter_mut().enumerate() {
            heads.extend(reader.next(file)?.map(|record| Reverse((record, index))));
        }
        Ok(Merge { readers, heads })
    }

    fn next(&mut self, file: &File) -> io::Result<Option<T>> {
        let Some(mut least) = self.heads.peek_mut() else { return Ok(None) };
        Ok(Some(match self.readers[least.0.1].next(file)? {
            Some(successor) => std::mem::replace(&mut least.0.0, successor),
            None => PeekMut::pop(least).0.0,
        }))
    }
}

struct RunReader {
    unread: Run,
    buffer: Vec<u8>,
    taken: usize,
}

impl RunReader {
    fn next<T: Record>(&mut self, mut file: &File) -> io::Result<Option<T>> {
        if self.taken == self.buffer.len() {
            let whole_records = READ_BYTES.next_multiple_of(T::BYTES) as u64;
            let length = whole_records.min(self.unread.end - self.unread.start);
            if length == 0 {
                return Ok(None);
            }
            self.buffer.resize(length as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut self.buffer)?;
            self.unread.start += length;
            self.taken = 0;
        }
        let bytes = &self.buffer[self.taken..][..T::BYTES];
        self.taken += T::BYTES;
        Ok(Some(T::decode(bytes)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Three bytes, so that records do not divide the buffers evenly.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Triple([u8; 3]);

    impl Record for Triple {
        const BYTES: usize = 3;

        fn encode(&self, bytes: &mut [u8]) {
            bytes.copy_from_slice(&self.0);
        }

        fn decode(bytes: &[u8]) -> Triple {
            Triple(bytes.try_into().unwrap())
        }
    }

    fn filled(mut sorter: Sorter<Triple>, values: &[u32]) -> (Sorter<Triple>, Vec<Triple>) {
        let triple = |value: &u32| Triple::decode(&value.to_be_bytes()[1..]);
        let mut records: Vec<_> = values.iter().map(triple).collect();
        records.iter().for_each(|&record| sorter.push(record).unwrap());
        records.sort();
        (sorter, records)
    }

    fn check(sorter: Sorter<Triple>, values: &[u32]) {
        let (sorter, expected) = filled(sorter, values);
        let sorted: Vec<_> = sorter.finish().unwrap().map(Result::unwrap).collect();
        assert!(sorted == expected);
    }

    proptest! {
        #[test]
        fn sorts_through_any_number_of_merge_rounds(
            values in prop::collection::vec(0..300u32, 0..400),
            batch_records in 1..40usize,
            fan_in in 2..6usize,
        ) {
            check(Sorter::with_limits(batch_records, fan_in), &values);
        }
    }

    #[test]
    fn sorts_runs_longer_than_the_buffers() {
        let values: Vec<_> = (0..200_000u32).map(|n| n.wrapping_mul(2_654_435_761)).collect();
        check(Sorter::with_limits(30_000, 3), &values);
    }

    #[test]
    fn sorted_input_is_one_run() {
        let (sorter, _) = filled(Sorter::with_limits(10, 2), &Vec::from_iter(0..1000));
        assert_eq!(sorter.spilled.unwrap().finish().unwrap().1.len(), 1);
    }

    #[test]
    fn a_single_batch_touches_no_disk() {
        assert!(filled(Sorter::new(), &[3, 1, 2]).0.spilled.is_none());
    }
}
