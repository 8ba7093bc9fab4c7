//! A reader that fails once it has given too much, where `Take` would pretend that it had ended.

use std::io::{self, Read};

pub(super) struct Capped<R> {
    reader: R,
    limit_bytes: u64,
    read_bytes: u64,
    /// What passing the limit means, for the error.
    excess: String,
}

impl<R> Capped<R> {
    pub fn new(reader: R, limit_bytes: u64, excess: String) -> Capped<R> {
        Capped { reader, limit_bytes, read_bytes: 0, excess }
    }

    /// Counts from here.
    pub fn restart(&mut self) {
        self.read_bytes = 0;
    }

    pub fn is_exceeded(&self) -> bool {
        self.read_bytes > self.limit_bytes
    }
}

impl<R: Read> Read for Capped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(buffer)?;
        self.read_bytes += read as u64;
        if self.is_exceeded() { Err(io::Error::other(self.excess.as_str())) } else { Ok(read) }
    }
}
