//! How full a pool is: the mean of its endpoints' pressures, kept up by differences.

use std::sync::Arc;

use fleetwarp_warp::SimTime;

use super::endpoints::{Cursor, Endpoints, Stage};
use super::policy::{Detector, Staleness};

/// A pressure of 1, in the integer units that are summed.
const FULL: f64 = (1u64 << 32) as f64;

/// One of the detectors whose greatest reading is a pool's saturation.
#[derive(Clone)]
pub struct Sensor {
    pub detector: Arc<dyn Detector>,
    /// Whether flow control reads it over the prefill endpoints, and over the decode endpoints.
    pub stages: [bool; 2],
}

/// One router's readings. They are derived from journaled state, and rebuilt after a rollback.
#[derive(Default)]
pub struct Saturation {
    /// Whether each endpoint counts for each [`Group`].
    members: Vec<[bool; 3]>,
    sizes: [u32; 3],
    /// One for each sensor.
    sums: Vec<Sums>,
}

#[derive(Clone, Copy)]
enum Group {
    Prefill,
    Decode,
    Pool,
}

struct Sums {
    pressures: Vec<u64>,
    by_group: [u128; 3],
    cursor: Cursor,
}

impl Saturation {
    /// Over every endpoint, as legacy admission reads it.
    pub fn of_pool(&mut self, sensors: &[Sensor], endpoints: &Endpoints, now: SimTime) -> f64 {
        self.update(sensors, endpoints);
        let readings = (0..sensors.len())
            .filter_map(|at| self.mean((&sensors[at], at), Group::Pool, endpoints, now));
        readings.reduce(f64::max).unwrap_or(1.0)
    }

    /// That of the prefill or of the decode endpoints, whichever is greater, as flow control reads
    /// it.
    pub fn of_stages(&mut self, sensors: &[Sensor], endpoints: &Endpoints, now: SimTime) -> f64 {
        self.update(sensors, endpoints);
        let has_stages =
            self.sizes[Group::Prefill as usize] + self.sizes[Group::Decode as usize] > 0;
        let mut most: f64 = if has_stages { 0.0 } else { 1.0 };
        for (at, sensor) in sensors.iter().enumerate() {
            for group in [Group::Prefill, Group::Decode] {
                if sensor.stages[group as usize] {
                    most = most.max(self.mean((sensor, at), group, endpoints, now).unwrap_or(0.0));
                }
            }
        }
        most
    }

    fn update(&mut self, sensors: &[Sensor], endpoints: &Endpoints) {
        if self.sums.is_empty() {
            self.build(sensors.len(), endpoints);
        }
        for (sensor, sums) in sensors.iter().zip(&mut self.sums) {
            for &endpoint in endpoints.changed_since(&mut sums.cursor) {
                // Rounded up, so that a pool that is exactly full never reads as less.
                let new = (sensor.detector.pressure(endpoints, endpoint) * FULL) as u64;
                let new = new.saturating_add(1);
                let old = std::mem::replace(&mut sums.pressures[endpoint as usize], new);
                for (sum, is_member) in
                    sums.by_group.iter_mut().zip(self.members[endpoint as usize])
                {
                    if is_member {
                        *sum = *sum + u128::from(new) - u128::from(old);
                    }
                }
            }
        }
    }

    #[cold]
    fn build(&mut self, sensors: usize, endpoints: &Endpoints) {
        let groups = |&endpoint| {
            let serves = |stage| endpoints.get(endpoint).serves(stage);
            let groups = [serves(Stage::Prefill), serves(Stage::Decode), true];
            groups.map(|is_member| is_member && endpoints.listed().contains(endpoint))
        };
        self.members = endpoints.everyone().iter().map(groups).collect();
        self.sizes = [0, 1, 2].map(|at| self.members.iter().filter(|it| it[at]).count() as u32);
        self.sums.resize_with(sensors, || Sums {
            pressures: vec![0; endpoints.count()],
            by_group: [0; 3],
            cursor: Cursor::default(),
        });
    }

    /// `None` for an empty group.
    fn mean(
        &self,
        (sensor, at): (&Sensor, usize),
        group: Group,
        endpoints: &Endpoints,
        now: SimTime,
    ) -> Option<f64> {
        let (sums, group) = (&self.sums[at], group as usize);
        let (mut sum, mut count) = (sums.by_group[group], self.sizes[group]);
        if count == 0 {
            return None;
        }
        if let Some(Staleness { after, is_ignored }) = sensor.detector.staleness() {
            let members =
                endpoints.everyone().iter().filter(|&&it| self.members[it as usize][group]);
            for &stale in members.filter(|&&it| endpoints.sample_age(it, now) > after) {
                sum -= u128::from(sums.pressures[stale as usize]);
                sum += if is_ignored { 0 } else { FULL as u128 };
                count -= u32::from(is_ignored);
            }
        }
        Some(sum as f64 / FULL / f64::from(count.max(1)))
    }
}
