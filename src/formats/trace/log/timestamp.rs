//! Reads a log's times, which are dates or numbers, and finds what only the whole column shows.

use fleetwarp_base::number::{grouped, marked};
use jiff::tz::TimeZone;

use super::date::{DateOrder, Written};
use crate::table::BadCell;
use crate::trace::TimeUnit;

const NOT_A_TIME: BadCell = BadCell {
    problem: "is not a date and time",
    remedy: "write it like 2023-11-16 18:15:46.68, or as Unix time",
};
const NOT_A_NUMBER: BadCell = BadCell {
    problem: "is not a number, nor a date and time",
    remedy: "correct it or remove the row",
};
const NAME_THE_UNIT: &str =
    "name the unit with ‹time_unit›, or write it like 2023-11-16 18:15:46.68";
const NO_UNIT: BadCell = BadCell {
    problem: "is too small for Unix time, so its unit is unclear: it may count seconds, \
              milliseconds or days",
    remedy: NAME_THE_UNIT,
};
const NOT_UNIX_TIME: BadCell = BadCell {
    problem: "is no Unix time from 2001 to 2039, so its unit is unclear",
    remedy: NAME_THE_UNIT,
};
const NOT_MOONCAKES: BadCell = BadCell {
    problem: "is not whole as Mooncake's milliseconds are, so its unit is unclear",
    remedy: NAME_THE_UNIT,
};
const TOO_LARGE: BadCell =
    BadCell { problem: "is too large a time", remedy: "check the unit, or set ‹time_unit›" };
const GROUPED: BadCell = BadCell {
    problem: "may have a decimal mark or a thousands separator",
    remedy: "write times without separators",
};
const MIXED_KINDS: BadCell = BadCell {
    problem: "cannot be compared with the rows above, as only some are dates",
    remedy: "write every timestamp the same way",
};
const MIXED_ZONES: BadCell = BadCell {
    problem: "cannot be compared with the rows above, as only some name a time zone",
    remedy: "give every timestamp a zone, or none",
};
/// About the year 9999, which leaves room for any difference of two times.
const MAX_MICROS: f64 = 2.5e17;
/// From September 2001 to 2039. A number outside it is more likely a machine's count since it started.
pub const UNIX_TIME_US: std::ops::Range<i64> = 1_000_000_000_000_000..2_200_000_000_000_000;

/// What a bare number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// Unix time, whose unit shows in its size.
    Unix,
    Stated(TimeUnit),
    /// That of the format whose columns the log has, unless the first has the size of Unix time.
    Customary(TimeUnit),
}

/// Reads the cells of one column, from the top down.
pub struct TimeColumn {
    order: DateOrder,
    numbers: Numbers,
    /// The zone that the column's name gives.
    zone: Option<TimeZone>,
    delimiter: u8,
    /// Whether any cell so far might read differently in another [`DateOrder`].
    pub(super) order_mattered: bool,
    zoned: Option<bool>,
    counted: Option<bool>,
    /// Whether any cell so far was written like `1.7105E+12`.
    pub(super) has_exponents: bool,
    /// The last number, while all could be whole ones with thousands separators.
    last_whole_us: Option<i64>,
    /// Whether such a number had the mark that does not go with the file's delimiter.
    has_unusual_mark: bool,
}

impl TimeColumn {
    pub fn new(order: DateOrder, numbers: Numbers, delimiter: u8) -> TimeColumn {
        TimeColumn {
            order,
            numbers,
            zone: None,
            delimiter,
            order_mattered: false,
            zoned: None,
            counted: None,
            has_exponents: false,
            last_whole_us: Some(0),
            has_unusual_mark: false,
        }
    }

    /// Reads the dates that name no zone as being in `zone`.
    pub fn in_zone(self, zone: Option<TimeZone>) -> TimeColumn {
        TimeColumn { zone, ..self }
    }

    /// Whether the cells are numbers of a known unit, and not dates or bare Unix time.
    pub fn is_counted(&self) -> bool {
        self.counted == Some(true)
    }

    /// Whether the cells were taken for milliseconds on the strength of Mooncake's keys alone.
    pub fn is_mooncakes(&self) -> bool {
        self.is_counted() && self.numbers == Numbers::Customary(TimeUnit::Millis)
    }

    /// Fails if a mark was read as a decimal one, and no cell has ruled out thousands.
    pub fn check_marks(&self) -> Result<(), BadCell> {
        if self.has_unusual_mark && self.last_whole_us.is_some() { Err(GROUPED) } else { Ok(()) }
    }

    /// Microseconds since the Unix epoch or the trace's start.
    pub fn parse(&mut self, cell: &str) -> Result<i64, BadCell> {
        let (time_us, counted, zoned) = match decimal(cell) {
            Some((whole, fraction)) => self.number(cell, whole, fraction)?,
            // With a space or several marks, the groups cannot be decimals.
            None if let Some(number) = grouped(cell) => return self.parse(&number.to_string()),
            // A sign, an exponent, or both kinds of mark.
            None if !cell.contains(':')
                && let Some((number, _)) = marked(cell) =>
            {
                self.has_exponents |= cell.contains(['e', 'E']);
                self.last_whole_us = None;
                return Ok(self.parse(&number.abs().to_string())? * number.signum() as i64);
            }
            None if let Some(number) = self.without_own_unit(cell) => return self.parse(number),
            None => {
                let unreadable =
                    if self.numbers == Numbers::Unix { NOT_A_TIME } else { NOT_A_NUMBER };
                let written = Written::parse(cell, self.order);
                self.order_mattered |= written.as_ref().is_none_or(|it| it.order_mattered);
                let written = written.ok_or(unreadable)?;
                let zoned = written.has_zone() || self.zone.is_some();
                (written.micros(self.zone.as_ref())?, false, zoned)
            }
        };
        if *self.counted.get_or_insert(counted) != counted {
            return Err(MIXED_KINDS);
        }
        if *self.zoned.get_or_insert(zoned) != zoned {
            return Err(MIXED_ZONES);
        }
        Ok(time_us)
    }

    /// The number of a cell such as `1.5 s`, whose unit is the column's.
    fn without_own_unit<'c>(&self, cell: &'c str) -> Option<&'c str> {
        let number = cell.trim_end_matches(char::is_alphabetic);
        let unit = TimeUnit::named(&cell[number.len()..])?;
        (self.numbers == Numbers::Stated(unit))
            .then_some(number.trim_end())
            .filter(|it| decimal(it).is_some())
    }

    /// Its time, whether that is counted, and whether it has a zone.
    fn number(
        &mut self,
        cell: &str,
        whole: &str,
        fraction: &str,
    ) -> Result<(i64, bool, bool), BadCell> {
        let is_zero = |digits: &str| digits.bytes().all(|digit| digit == b'0');
        if matches!(self.numbers, Numbers::Customary(_))
            && self.counted.is_none()
            && whole.len() >= 10
        {
            self.numbers = Numbers::Unix;
        }
        let unit = match self.numbers {
            Numbers::Customary(TimeUnit::Millis) if !is_zero(fraction) => {
                return Err(NOT_MOONCAKES);
            }
            Numbers::Stated(unit) | Numbers::Customary(unit) => unit,
            // Zero is the same in every unit.
            Numbers::Unix if is_zero(whole) && is_zero(fraction) => TimeUnit::Seconds,
            Numbers::Unix => return Ok((unix_time(whole, fraction)?, false, true)),
        };
        let digits = whole.trim_start_matches('0').len() as i32 + unit.decimals();
        if libm::exp10(digits.into()) > 10.0 * MAX_MICROS {
            return Err(TOO_LARGE);
        }
        // A float that was printed in full, such as 0.29999999999999999, needs the rounding.
        let tenths = leading_digits(whole, fraction, whole.len() as i32 + unit.decimals() + 1);
        let micros = ((tenths + 5) / 10) as i64;
        if micros as f64 > MAX_MICROS {
            return Err(TOO_LARGE);
        }
        let is_usual = cell.contains(if self.delimiter == b';' { ',' } else { '.' });
        let may_be_grouped = fraction.len() == 3
            && whole.len() <= 3
            && !whole.starts_with('0')
            && !(is_usual && self.delimiter == b',');
        match self.last_whole_us {
            Some(last_us) if may_be_grouped && micros < last_us => {
                return Err(GROUPED);
            }
            Some(_) if fraction.is_empty() => self.last_whole_us = Some(micros),
            _ if may_be_grouped => self.has_unusual_mark |= !is_usual,
            _ => self.last_whole_us = None,
        }
        Ok((micros, true, false))
    }
}

/// The digits before and after the mark, if the cell is a plain number.
fn decimal(cell: &str) -> Option<(&str, &str)> {
    let (whole, rest) = cell.split_at(cell.bytes().take_while(u8::is_ascii_digit).count());
    let fraction = if rest.is_empty() { rest } else { rest.strip_prefix(['.', ','])? };
    (!whole.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((whole, fraction))
}

/// The number of digits tells seconds, ms, µs and ns apart.
fn unix_time(whole: &str, fraction: &str) -> Result<i64, BadCell> {
    let time_us = leading_digits(whole, fraction, 16) as i64;
    match whole.len() {
        ..10 => Err(NO_UNIT),
        10 | 13 | 16 | 19 if UNIX_TIME_US.contains(&time_us) => Ok(time_us),
        _ => Err(NOT_UNIX_TIME),
    }
}

/// The number that the first `count` digits make, with zeros added as needed.
fn leading_digits(whole: &str, fraction: &str, count: i32) -> u64 {
    let digits = whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat(b'0'));
    digits.take(count.max(0) as usize).fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'))
}
