//! Reads wall-clock timestamps in their common spellings.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;

use crate::spec::table::BadCell;

const NOT_A_TIME: BadCell = BadCell {
    problem: "is not a date and time",
    remedy: "write it like 2023-11-16 18:15:46.68, or as Unix time",
};
const NO_UNIT: BadCell = BadCell {
    problem: "is too small for Unix time, and may count seconds, milliseconds or days",
    remedy: NOT_A_TIME.remedy,
};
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

/// Reads the cells of one column, from the top down.
pub struct TimeColumn {
    order: DateOrder,
    order_mattered: bool,
    zoned: Option<bool>,
}

/// A time as written, in microseconds since the epoch, and its zone's offset from UTC in seconds.
type Stamp = (i64, Option<i32>);

impl TimeColumn {
    pub fn new(order: DateOrder) -> TimeColumn {
        TimeColumn { order, order_mattered: false, zoned: None }
    }

    /// Whether any cell so far might read differently in another [`DateOrder`].
    pub fn order_mattered(&self) -> bool {
        self.order_mattered
    }

    /// Microseconds since the Unix epoch. A time without a zone counts as UTC.
    pub fn parse(&mut self, cell: &str) -> Result<i64, BadCell> {
        let (local_us, offset_s) = match decimal(cell) {
            Some((whole, fraction)) => (unix_time(whole, fraction).ok_or(NO_UNIT)?, Some(0)),
            None => iso_8601(cell).or_else(|| self.free_form(cell)).ok_or(NOT_A_TIME)?,
        };
        if *self.zoned.get_or_insert(offset_s.is_some()) != offset_s.is_some() {
            return Err(MIXED_ZONES);
        }
        Ok(local_us - i64::from(offset_s.unwrap_or(0)) * 1_000_000)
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
    fraction.bytes().all(|byte| byte.is_ascii_digit()).then_some((whole, fraction))
}

/// From 2001 to 2286, the number of digits tells seconds, ms, µs and ns apart.
fn unix_time(whole: &str, fraction: &str) -> Option<i64> {
    const DIGITS_IN_MICROS: usize = 16;
    let digits = whole.bytes().chain(fraction.bytes()).chain(std::iter::repeat(b'0'));
    let micros = digits.take(DIGITS_IN_MICROS).fold(0, |sum, d| sum * 10 + i64::from(d - b'0'));
    matches!(whole.len(), 10 | 13 | 16 | 19).then_some(micros)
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
