//! Which endpoints changed lately, so that a cache of their figures recomputes only those.

/// The latest changes, in order and perhaps with repeats.
#[derive(Default)]
pub struct Changes {
    log: Vec<u32>,
    /// How many entries have been dropped from the front of the log.
    dropped: u64,
}

/// How far a cache has read the changes. A new one has read nothing, and must compute everything.
#[derive(Clone, Copy, Default)]
pub struct Cursor(Option<u64>);

impl Changes {
    /// A reader further behind than there are `endpoints` does better to recompute them all, so
    /// the log need be no longer.
    #[inline]
    pub fn note(&mut self, endpoint: u32, endpoints: usize) {
        if self.log.len() == 2 * endpoints {
            self.log.drain(..endpoints);
            self.dropped += endpoints as u64;
        }
        self.log.push(endpoint);
    }

    /// What changed since `cursor` last read, or `None` if that is not known.
    #[inline]
    pub fn since(&self, cursor: &mut Cursor) -> Option<&[u32]> {
        let read = cursor.0.replace(self.dropped + self.log.len() as u64)?;
        self.log.get(read.checked_sub(self.dropped)? as usize..)
    }
}
