//! Reads the inputs in slabs, and sorts them by island.

use super::Schedule;
use crate::warp::event::Envelope;
use crate::warp::inputs::InputReader;
use crate::warp::{RunError, SimTime, prefetch};

pub(super) struct Reader<'a, M> {
    inputs: InputReader<'a, M>,
    until: SimTime,
    /// Empty lists. Fresh memory would cost as much as the reading.
    pub spare: Vec<Vec<Envelope<M>>>,
}

pub(super) struct Slab<M> {
    /// Each group's, in time order.
    pub inputs: Vec<Vec<Envelope<M>>>,
    /// Every earlier input has been read.
    pub end: SimTime,
    /// Why the inputs from `end` on cannot be.
    pub error: Option<RunError>,
}

impl<'a, M> Reader<'a, M> {
    pub fn new(inputs: InputReader<'a, M>, until: SimTime) -> Self {
        Reader { inputs, until, spare: Vec::new() }
    }

    pub fn frontier(&self) -> SimTime {
        self.inputs.frontier()
    }

    pub fn read(&mut self, schedule: &Schedule) -> Slab<M> {
        let share = schedule.slab_inputs / schedule.groups;
        // Lists that a busy island made long would all be so in the end.
        self.spare.retain(|list| list.capacity() <= 2 * share);
        let list = |_| self.spare.pop().unwrap_or_else(|| Vec::with_capacity(share + share / 8));
        let inputs = (0..schedule.groups).map(list).collect();
        let mut slab = Slab { inputs, end: self.frontier(), error: None };
        for _ in 0..schedule.slab_inputs {
            if slab.end >= self.until {
                break;
            }
            let outcome = self.inputs.read(|input| {
                let group = schedule.group_of[input.key.receiver.index()];
                let list = &mut slab.inputs[group as usize];
                list.push(input);
                // There are more lists than the processor follows by itself.
                list.spare_capacity_mut().first().into_iter().for_each(prefetch);
            });
            if let Err(error) = outcome {
                return Slab { error: Some(error), ..slab };
            }
            slab.end = self.frontier();
        }
        slab
    }
}
