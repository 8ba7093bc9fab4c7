//! Records written once and then read in order, from any place and by any number of readers.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

use super::Record;

/// A shorter tape touches no disk.
const MEMORY_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 8 << 10;
const WRITE_BYTES: usize = 64 << 10;

/// Appends records to a tape.
pub struct TapeWriter<T> {
    file: SpooledTempFile,
    written: u64,
    unwritten: Vec<u8>,
    records: PhantomData<fn(T)>,
}

impl<T: Record> Default for TapeWriter<T> {
    fn default() -> TapeWriter<T> {
        let file = SpooledTempFile::new(MEMORY_BYTES);
        TapeWriter { file, written: 0, unwritten: Vec::new(), records: PhantomData }
    }
}

impl<T: Record> TapeWriter<T> {
    /// Where the next record will start.
    pub fn offset(&self) -> u64 {
        self.written + self.unwritten.len() as u64
    }

    pub fn push(&mut self, record: &T) -> io::Result<()> {
        let buffer = std::mem::take(&mut self.unwritten);
        self.unwritten = postcard::to_extend(record, buffer).map_err(io::Error::other)?;
        if self.unwritten.len() < WRITE_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn finish(mut self) -> io::Result<Tape<T>> {
        self.flush()?;
        Ok(Tape { file: Arc::new(Mutex::new(self.file)), end: self.written, records: PhantomData })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.unwritten)?;
        self.written = self.offset();
        self.unwritten.clear();
        Ok(())
    }
}

/// The temporary file is freed when the tape and its last reader are dropped.
#[derive(Debug)]
pub struct Tape<T> {
    file: Arc<Mutex<SpooledTempFile>>,
    end: u64,
    records: PhantomData<fn() -> T>,
}

impl<T> Clone for Tape<T> {
    fn clone(&self) -> Tape<T> {
        Tape { file: Arc::clone(&self.file), end: self.end, records: PhantomData }
    }
}

impl<T: Record> Tape<T> {
    pub fn end(&self) -> u64 {
        self.end
    }

    pub fn read(&self) -> TapeReader<T> {
        self.read_part(0..self.end)
    }

    /// `part` runs between offsets that a writer or a reader gave.
    pub fn read_part(&self, part: Range<u64>) -> TapeReader<T> {
        let file = Arc::clone(&self.file);
        TapeReader { file, unread: part, buffer: Vec::new(), taken: 0, records: PhantomData }
    }
}

pub struct TapeReader<T> {
    file: Arc<Mutex<SpooledTempFile>>,
    unread: Range<u64>,
    buffer: Vec<u8>,
    taken: usize,
    records: PhantomData<fn() -> T>,
}

impl<T: Record> TapeReader<T> {
    /// Where the next record starts.
    pub fn offset(&self) -> u64 {
        self.unread.start - (self.buffer.len() - self.taken) as u64
    }

    pub fn take_next(&mut self) -> io::Result<Option<T>> {
        if self.offset() == self.unread.end {
            return Ok(None);
        }
        loop {
            match postcard::take_from_bytes(&self.buffer[self.taken..]) {
                Ok((record, rest)) => {
                    self.taken = self.buffer.len() - rest.len();
                    return Ok(Some(record));
                }
                Err(_) if !self.unread.is_empty() => self.refill()?,
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }

    /// At least doubles what is buffered, so that a long record is decoded only a few times.
    fn refill(&mut self) -> io::Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        let kept = self.buffer.len();
        let wanted = READ_BYTES.saturating_sub(kept).max(kept) as u64;
        let length = wanted.min(self.unread.end - self.unread.start);
        self.buffer.resize(kept + length as usize, 0);
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(self.unread.start))?;
        file.read_exact(&mut self.buffer[kept..])?;
        self.unread.start += length;
        Ok(())
    }
}

impl<T: Record> Iterator for TapeReader<T> {
    type Item = io::Result<T>;

    fn next(&mut self) -> Option<io::Result<T>> {
        self.take_next().transpose()
    }
}
