//! Reads the inputs in slabs, and sorts them by island.

use super::Schedule;
use crate::warp::event::Envelope;
use crate::warp::world::InputReader;
use crate::warp::{RunError, SimTime};

pub(super) struct Reader<'a, M> {
    inputs: InputReader<'a, M>,
    until: SimTime,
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
        Reader { inputs, until }
    }

    pub fn frontier(&self) -> SimTime {
        self.inputs.frontier()
    }

    pub fn read(&mut self, schedule: &Schedule) -> Slab<M> {
        let share = schedule.slab_inputs / schedule.groups;
        let inputs = (0..schedule.groups).map(|_| Vec::with_capacity(share + share / 8)).collect();
        let mut slab = Slab { inputs, end: self.frontier(), error: None };
        for _ in 0..schedule.slab_inputs {
            if slab.end >= self.until {
                break;
            }
            match self.inputs.take() {
                Ok(input) => {
                    let input = input.expect("there is an input at the frontier");
                    slab.inputs[schedule.group_of[input.key.receiver.index()] as usize].push(input);
                    slab.end = self.frontier();
                }
                Err(error) => return Slab { error: Some(error), ..slab },
            }
        }
        slab
    }
}
