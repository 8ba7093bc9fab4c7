//! Reads timestamps in their common spellings.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;

use crate::spec::table::{BadCell, grouped};
use crate::workload::trace::TimeUnit;

const NOT_A_TIME: BadCell = BadCell {
    problem: "is not a date and time",
    remedy: "write it like 2023-11-16 18:15:46.68, or as Unix time",
};
const NOT_A_NUMBER: BadCell = BadCell {
    problem: "is not a number, nor a date and time",
    remedy: "correct it or remove the row",
};
const NO_UNIT: BadCell = BadCell {
    problem: "is too small for Unix time, and may count seconds, milliseconds or days",
    remedy: "name the unit with --time-unit, or write it like 2023-11-16 18:15:46.68",
};
const TOO_LARGE: BadCell =
    BadCell { problem: "is too large a time", remedy: "check the unit, or set --time-unit" };
const GROUPED: BadCell = BadCell {
    problem: "may have a decimal mark or a thousands separator",
    remedy: "write times without separators",
};
const MIXED_KINDS: BadCell = BadCell {
    problem: "cannot be compared with the rows above, as only some are dates",
    remedy: "write every timestamp the same way",
};
/// About the year 9999, which leaves room for any difference of two times.
const MAX_MICROS: f64 = 2.5e17;
const MIXED_ZONES: BadCell = BadCell {
    problem: "cannot be compared with the rows above, as only some name a time zone",
    remedy: "give every timestamp a zone, or none",
};
const EPOCH: Date = Date::constant(1970, 1, 1);
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// How to read a date such as 01/02/03, which does not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    MonthDayYear,
    DayMonthYear,
    YearMonthDay,
}

/// What a bare number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// Unix time, whose unit shows in its size.
    Unix,
    Stated(TimeUnit),
    /// The format's unit, unless the first number has the size of Unix time.
    Customary(TimeUnit),
}

/// Reads the cells of one column, from the top down.
pub struct TimeColumn {
    order: DateOrder,
    numbers: Numbers,
    comma_separated: bool,
    order_mattered: bool,
    zoned: Option<bool>,
    counted: Option<bool>,
    /// The last number, while all could be whole ones with thousands separators.
    last_whole_us: Option<i64>,
}

/// A time as written, in microseconds since the epoch, and its zone's offset from UTC in seconds.
type Stamp = (i64, Option<i32>);

impl TimeColumn {
    pub fn new(order: DateOrder, numbers: Numbers, delimiter: u8) -> TimeColumn {
        TimeColumn {
            order,
            numbers,
            comma_separated: delimiter == b',',
            order_mattered: false,
            zoned: None,
            counted: None,
            last_whole_us: Some(0),
        }
    }

    /// Whether the cells count from the trace's own start, and are not read off a clock.
    pub fn is_counted(&self) -> bool {
        self.counted == Some(true)
    }

    /// Whether any cell so far might read differently in another [`DateOrder`].
    pub fn order_mattered(&self) -> bool {
        self.order_mattered
    }

    /// Microseconds since the Unix epoch or the trace's start. A time without a zone counts as UTC.
    pub fn parse(&mut self, cell: &str) -> Result<i64, BadCell> {
        let digits = decimal(cell);
        // With a space or several marks, the groups cannot be decimals.
        if let Some(number) = digits.map_or_else(|| grouped(cell), |_| None) {
            return self.parse(&number.to_string());
        }
        if let (Numbers::Customary(unit), Some((whole, _))) = (self.numbers, digits) {
            self.numbers = if whole.len() < 10 { Numbers::Stated(unit) } else { Numbers::Unix };
        }
        let counted = match self.numbers {
            Numbers::Stated(unit) | Numbers::Customary(unit) => self.count(cell, unit)?,
            Numbers::Unix => None,
        };
        let unreadable = if self.numbers == Numbers::Unix { NOT_A_TIME } else { NOT_A_NUMBER };
        let (local_us, offset_s) = match (counted, digits) {
            (Some(micros), _) => (micros, None),
            (_, Some((whole, fraction))) => (unix_time(whole, fraction).ok_or(NO_UNIT)?, Some(0)),
            _ => iso_8601(cell).or_else(|| self.free_form(cell)).ok_or(unreadable)?,
        };
        if *self.counted.get_or_insert(counted.is_some()) != counted.is_some() {
            return Err(MIXED_KINDS);
        }
        if *self.zoned.get_or_insert(offset_s.is_some()) != offset_s.is_some() {
            return Err(MIXED_ZONES);
        }
        Ok(local_us - i64::from(offset_s.unwrap_or(0)) * 1_000_000)
    }

    /// The cell as so many of `unit`, if it is a number.
    fn count(&mut self, cell: &str, unit: TimeUnit) -> Result<Option<i64>, BadCell> {
        let parsed = cell.parse().or_else(|_| cell.replace(',', ".").parse::<f64>());
        let Some(value) = parsed.ok().filter(|value| value.is_finite()) else { return Ok(None) };
        let rough = value * libm::exp10(unit.decimals().into());
        if rough.abs() > MAX_MICROS {
            return Err(TOO_LARGE);
        }
        let Some((whole, fraction)) = decimal(cell) else { return Ok(Some(rough.round() as i64)) };
        // A float that was printed in full, such as 0.29999999999999999, needs the rounding.
        let tenths = leading_digits(whole, fraction, whole.len() as i32 + unit.decimals() + 1);
        let micros = (tenths + 5) / 10;
        let may_be_grouped = fraction.len() == 3
            && whole.len() <= 3
            && !whole.starts_with('0')
            && !(self.comma_separated && cell.contains('.'));
        match self.last_whole_us {
            Some(last_us) if may_be_grouped && micros < last_us => return Err(GROUPED),
            Some(_) if fraction.is_empty() => self.last_whole_us = Some(micros),
            _ if may_be_grouped => {}
            _ => self.last_whole_us = None,
        }
        Ok(Some(micros))
    }

    fn free_form(&mut self, cell: &str) -> Option<Stamp> {
        let cell = cell.to_ascii_lowercase();
        let Some((before_colon, _)) = cell.split_once(':') else {
            return Some((micros(self.date(&cell)?, Time::midnight()), None));
        };
        let (date, clock) =
            cell.split_at(before_colon.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (time, offset_s) = time_and_zone(clock)?;
        Some((micros(self.date(date)?, time), offset_s))
    }

    fn date(&mut self, text: &str) -> Option<Date> {
        let mut named_month = None;
        for word in text.split(|c: char| !c.is_alphabetic()) {
            if let Some(index) = MONTHS.iter().position(|month| word.starts_with(month)) {
                named_month = Some(index as i16 + 1);
            } else if !matches!(word, "" | "t" | "at" | "st" | "nd" | "rd" | "th") {
                WEEKDAYS.iter().find(|weekday| word.starts_with(**weekday))?;
            }
        }
        let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty());
        let numbers: Vec<i16> = numbers.map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let (year, month, day) = match (named_month, numbers.as_slice()) {
            (Some(month), &[year @ 100..=9999, day] | &[day, year]) => (year, month, day),
            (None, &[year @ 100..=9999, month, day]) => (year, month, day),
            (None, &[first, second, third]) => self.arrange(first, second, third),
            _ => return None,
        };
        let year = if year < 100 { 2000 + year } else { year };
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
    }

    fn arrange(&mut self, first: i16, second: i16, third: i16) -> (i16, i16, i16) {
        self.order_mattered = true;
        match self.order {
            DateOrder::MonthDayYear => (third, first, second),
            DateOrder::DayMonthYear => (third, second, first),
            DateOrder::YearMonthDay => (first, second, third),
        }
    }
}

/// The digits before and after the mark, if the cell is a plain number.
fn decimal(cell: &str) -> Option<(&str, &str)> {
    let (whole, rest) = cell.split_at(cell.bytes().take_while(u8::is_ascii_digit).count());
    let fraction = if rest.is_empty() { rest } else { rest.strip_prefix(['.', ','])? };
    (!whole.is_empty() && fraction.bytes().all(|byte| byte.is_ascii_digit()))
        .then_some((whole, fraction))
}

/// From 2001 to 2286, the number of digits tells seconds, ms, µs and ns apart.
fn unix_time(whole: &str, fraction: &str) -> Option<i64> {
    matches!(whole.len(), 10 | 13 | 16 | 19).then(|| leading_digits(whole, fraction, 16))
}

/// The number that the first `count` digits make, with zeros added as needed.
fn leading_digits(whole: &str, fraction: &str, count: i32) -> i64 {
    let digits = whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat(b'0'));
    digits.take(count.max(0) as usize).fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}

fn iso_8601(cell: &str) -> Option<Stamp> {
    let pieces = Pieces::parse(cell).ok()?;
    let offset_s = pieces.to_numeric_offset().map(|offset| offset.seconds());
    Some((micros(pieces.date(), pieces.time().unwrap_or(Time::midnight())), offset_s))
}

/// Reads lower-case text such as `6:15:46,68 pm utc+01:00`.
fn time_and_zone(text: &str) -> Option<(Time, Option<i32>)> {
    let digits_end = text.find(|c: char| !matches!(c, '0'..='9' | ':' | '.' | ','));
    let (digits, rest) = text.split_at(digits_end.unwrap_or(text.len()));
    let format = if digits.matches(':').count() == 1 { "%H:%M" } else { "%H:%M:%S%.f" };
    let time = Time::strptime(format, digits.replace(',', ".")).ok()?;
    let rest: String = rest.chars().filter(|&c| !c.is_whitespace() && c != '.').collect();
    let (hour, zone) = match (rest.split_at_checked(2), time.hour()) {
        (Some(("am", zone)), hour @ 1..=12) => (hour % 12, zone),
        (Some(("pm", zone)), hour @ 1..=12) => (hour % 12 + 12, zone),
        (_, hour) => (hour, rest.as_str()),
    };
    let offset_s = if zone.is_empty() { None } else { Some(offset_seconds(zone)?) };
    Some((time.with().hour(hour).build().ok()?, offset_s))
}

fn offset_seconds(zone: &str) -> Option<i32> {
    let offset = zone.trim_start_matches("utc").trim_start_matches("gmt").trim_end_matches("utc");
    if matches!(offset, "" | "z") {
        return Some(0);
    }
    let parsed =
        ["%:z", "%z", "%:::z"].iter().find_map(|form| strtime::parse(form, offset).ok())?;
    Some(parsed.offset()?.seconds())
}

fn micros(date: Date, time: Time) -> i64 {
    let day_s = date.duration_since(EPOCH).as_secs();
    day_s * 1_000_000 + time.duration_since(Time::midnight()).as_micros() as i64
}

/// Microseconds since the Unix epoch, of a time in ISO 8601. Without a zone it is UTC.
pub fn iso_8601_us(text: &str) -> Option<i64> {
    iso_8601(text)
        .map(|(local_us, offset_s)| local_us - i64::from(offset_s.unwrap_or(0)) * 1_000_000)
}
