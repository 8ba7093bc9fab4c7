//! Finds times that are each readable, but that together cannot be a log's.

use fleetwarp_workload::trace::gcd;

use super::timestamp::{TimeColumn, UNIX_TIME_US};
use crate::trace::TimeUnit;

const DAY_US: i64 = 86_400_000_000;
/// Ten minutes, of which a minute and the powers of ten up to 100 s are factors.
const COARSEST_US: u64 = 600_000_000;
/// Logs often have whole seconds. Coarser times have lost digits.
const ROUNDED_US: u64 = 10_000_000;
const MINUTE_US: u64 = 60_000_000;

/// What is wrong, and the remedy.
type Fault = (String, &'static str);

pub struct Spacing {
    pub rows: u64,
    /// Every time is a multiple of it.
    step_us: u64,
    /// The rows that have the time of the one above.
    repeats: u64,
    goes_back: bool,
    last_us: i64,
    least_us: i64,
    most_us: i64,
}

impl Spacing {
    pub fn new() -> Spacing {
        let (least_us, most_us) = (i64::MAX, i64::MIN);
        Spacing {
            rows: 0,
            step_us: COARSEST_US,
            repeats: 0,
            goes_back: false,
            last_us: most_us,
            least_us,
            most_us,
        }
    }

    pub fn add(&mut self, time_us: i64) {
        self.rows += 1;
        self.goes_back |= time_us < self.last_us;
        self.step_us = gcd(time_us.unsigned_abs(), self.step_us);
        self.repeats += u64::from(std::mem::replace(&mut self.last_us, time_us) == time_us);
        (self.least_us, self.most_us) = (self.least_us.min(time_us), self.most_us.max(time_us));
    }

    /// Whether the times are read off a clock, and have no seconds.
    pub fn has_whole_minutes(&self, times: &TimeColumn) -> bool {
        self.rows > 1 && self.is_of_a_clock(times) && self.step_us.is_multiple_of(MINUTE_US)
    }

    /// Fails if rounding has put requests at one instant.
    pub fn check_rounding(&self, times: &TimeColumn) -> Result<(), Fault> {
        // Rows that are out of order show their ties by outnumbering the possible times.
        let ties = self.repeats.max(self.rows.saturating_sub(self.span_us() / self.step_us + 1));
        let cause = match (self.step_us >= ROUNDED_US, ties) {
            (true, 1..) if times.has_exponents => "as a spreadsheet does in scientific notation",
            (true, 2..) if self.has_whole_minutes(times) => {
                "as when a spreadsheet drops the seconds"
            }
            (true, 2..) if self.is_of_a_clock(times) => "as when a spreadsheet drops digits",
            _ => return Ok(()),
        };
        let problem = format!(
            "the times are rounded, {cause}, so that {ties} of {} requests would arrive with another",
            self.rows
        );
        Err((problem, "export them again with all their digits, or pass ‹keep_rounded_times›"))
    }

    /// Fails if Mooncake's keys seem to hold whole seconds, which as milliseconds would put the
    /// whole log into a moment at a rate that few fleets see. Also fails on a date that was not set.
    pub fn check_unit(&self, times: &TimeColumn) -> Result<(), Fault> {
        let span_ms = self.span_us() / 1_000;
        let has_epoch = self.least_us < DAY_US && self.most_us >= UNIX_TIME_US.start;
        if has_epoch && !times.is_counted() {
            let problem = "a request is dated 1970 or earlier, as a time that was never set is";
            return Err((problem.to_owned(), "correct or remove that row"));
        }
        // A short example may well have its requests a few milliseconds apart.
        let least_gap_ms = if self.rows < 300 { 1 } else { 10 };
        let is_a_moment = (1..(least_gap_ms * self.rows).min(10_000)).contains(&span_ms);
        if !times.is_mooncakes() || self.rows < 10 || !is_a_moment {
            return Ok(());
        }
        let problem = format!(
            "the unit of the times is unclear: in Mooncake's milliseconds, all {} requests arrive \
             within {span_ms} ms",
            self.rows
        );
        Err((problem, "name the unit with ‹time_unit›"))
    }

    /// Fails if numbers whose column names `unit` make as good a log as Unix time in a larger one.
    /// A count since a machine started can have that size too, but as Unix time it would put its
    /// requests minutes apart, over days.
    pub fn check_named_unit(&self, unit: TimeUnit) -> Result<(), Fault> {
        let longest_us = self.rows.saturating_mul(MINUTE_US).max(DAY_US.unsigned_abs());
        let fits = |larger: TimeUnit| {
            let factor = 10i64.pow(larger.decimals().abs_diff(unit.decimals()));
            let [least, most] = [self.least_us, self.most_us].map(|it| it.saturating_mul(factor));
            larger.decimals() > unit.decimals()
                && [least, most].iter().all(|it| UNIX_TIME_US.contains(it))
                && most.abs_diff(least) < longest_us
        };
        let units = [
            (TimeUnit::Seconds, "seconds"),
            (TimeUnit::Millis, "milliseconds"),
            (TimeUnit::Micros, "microseconds"),
        ];
        match units.into_iter().find(|it| self.rows > 1 && fits(it.0)) {
            None => Ok(()),
            Some((_, name)) => {
                let problem = format!(
                    "the times look like Unix time in {name}, which is not the unit in the column's name"
                );
                Err((problem, "name the unit with ‹time_unit›"))
            }
        }
    }

    /// Whether `stamps`, of the same rows, speak against these being arrivals. Latencies go up and
    /// down, and do not grow with the log.
    pub fn contradicts(&self, stamps: &Spacing) -> bool {
        stamps.rows > 1
            && stamps.span_us() > 0
            && (self.goes_back || stamps.span_us() / 2 > self.span_us())
    }

    fn span_us(&self) -> u64 {
        self.most_us.abs_diff(self.least_us)
    }

    fn is_of_a_clock(&self, times: &TimeColumn) -> bool {
        !times.is_counted() || self.least_us >= UNIX_TIME_US.start
    }
}
