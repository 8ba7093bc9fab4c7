//! Dates and times in their common layouts, all of which jiff parses.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use regex::Regex;

use crate::formats::table::BadCell;

const UNKNOWN_ZONE: BadCell = BadCell {
    problem: "has a time zone that is not known, or that several places share",
    remedy: "write an offset such as -05:00, or a name such as America/New_York",
};
const CLOCK_CHANGE: BadCell = BadCell {
    problem: "comes twice or never in its time zone, as the clocks change then",
    remedy: "write the times with their offsets, or in UTC",
};
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// In a date's layout, `_` stands for each of these. A space also matches no space.
const SEPARATORS: [&str; 4] = ["-", "/", ".", " "];
/// These need the year's four digits, since two would not show that it is the year.
const YEAR_FIRST: [&str; 3] = ["%Y_%m_%d", "%Y_%b_%d", "%Y_%B_%d"];
const MONTH_NAMED: [&str; 4] = ["%d_%b_%Y", "%b_%d_%Y", "%d_%B_%Y", "%B_%d_%Y"];
const CLOCKS: [&str; 5] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M", "%I %p"];
const OFFSETS: [&str; 3] = ["%:z", "%z", "%:::z"];
/// What people write that jiff has no layout for, and what it is read as.
const RESPELLINGS: [(&str, &str); 8] = [
    (r"^\[(.*)\]$", "$1"),
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]?\s+", ""),
    (r"(?i)\s?([ap])\.\s?m\.", " ${1}m"),
    (r"(?i)(\d)(st|nd|rd|th)\b", "$1"),
    (r"(?i)\b(sep)t\b", "$1"),
    (r"(?i)[.,]?(\s+(at|of|-|@))?\s+", " "),
    (r"(:\d\d),(\d)", "$1.$2"),
    // C's `asctime` and `date` put the year last.
    (r"^(\pL+ \d+) (\d+:.*) (\d{4})$", "$1 $3 $2"),
];

/// How to read a date such as 01/02/03, which does not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    MonthDayYear,
    DayMonthYear,
    YearMonthDay,
}

/// A time as it is written.
pub struct Written {
    civil: DateTime,
    /// An error if the zone is named in a way that does not say which it is.
    zone: Option<Result<TimeZone, BadCell>>,
    /// Whether it might read differently in another [`DateOrder`].
    pub order_mattered: bool,
}

impl Written {
    pub fn parse(text: &str, order: DateOrder) -> Option<Written> {
        Written::iso_8601(text).or_else(|| Written::in_any_layout(&respelled(text), order))
    }

    fn iso_8601(text: &str) -> Option<Written> {
        let pieces = Pieces::parse(text).ok()?;
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        let named = || pieces.to_time_zone().map_err(|_| UNKNOWN_ZONE).transpose();
        let zone = pieces.to_numeric_offset().map(|it| Ok(TimeZone::fixed(it))).or_else(named);
        Some(Written { civil, zone, order_mattered: false })
    }

    fn in_any_layout(text: &str, order: DateOrder) -> Option<Written> {
        static LAYOUTS: LazyLock<[Vec<String>; 5]> = LazyLock::new(|| {
            [&YEAR_FIRST[..], &MONTH_NAMED, &["%m_%d_%Y"], &["%d_%m_%Y"], &["%Y_%m_%d"]].map(
                |all| {
                    Vec::from_iter(
                        all.iter().flat_map(|it| SEPARATORS.map(|mark| it.replace('_', mark))),
                    )
                },
            )
        });
        let [year_first, month_named, by_order @ ..] = &*LAYOUTS;
        let in_any = |layouts: &[String], least_year| {
            layouts.iter().find_map(|layout| Written::in_layout(text, layout, least_year))
        };
        in_any(year_first, 1_000).or_else(|| in_any(month_named, 0)).or_else(|| {
            Some(Written { order_mattered: true, ..in_any(&by_order[order as usize], 0)? })
        })
    }

    fn in_layout(text: &str, layout: &str, least_year: i16) -> Option<Written> {
        let (date, rest) = prefix(layout, text)?;
        let year = date.year().filter(|year| *year >= least_year)?;
        let date =
            Date::new(if year < 100 { 2000 + year } else { year }, date.month()?, date.day()?);
        let date = date.ok()?;
        // Web servers join the clock on with a colon. After two digits, those are an hour.
        let joints: &[char] =
            if year < 100 { &[' ', 'T'] } else { &[' ', 'T', 't', '_', '-', ':'] };
        let Some(clock) = rest.strip_prefix(joints) else {
            let civil = date.to_datetime(Time::midnight());
            return rest.is_empty().then_some(Written { civil, zone: None, order_mattered: false });
        };
        // `America/Lima` starts like a morning.
        let cuts_a_word = |layout: &str, rest: &str| {
            layout.ends_with("%p") && rest.starts_with(char::is_alphabetic)
        };
        let (time, rest) = CLOCKS.iter().find_map(|layout| {
            prefix(layout, clock).filter(|(_, rest)| !cuts_a_word(layout, rest))
        })?;
        let zone = Some(rest.trim()).filter(|rest| !rest.is_empty());
        if zone
            .is_some_and(|zone| zone.starts_with(|c: char| c.is_ascii_digit() || ":.".contains(c)))
        {
            return None;
        }
        let civil = date.to_datetime(time.to_time().ok()?);
        Some(Written {
            civil,
            zone: zone.map(|it| zone_named(it).ok_or(UNKNOWN_ZONE)),
            order_mattered: false,
        })
    }

    pub fn has_zone(&self) -> bool {
        self.zone.is_some()
    }

    /// Microseconds since the Unix epoch. A time that names no zone is in `usual`, or else in UTC.
    pub fn micros(self, usual: Option<&TimeZone>) -> Result<i64, BadCell> {
        let offset = match self.zone.transpose()?.as_ref().or(usual) {
            None => Offset::UTC,
            Some(zone) => match zone.to_ambiguous_timestamp(self.civil).offset() {
                jiff::tz::AmbiguousOffset::Unambiguous { offset } => offset,
                _ => return Err(CLOCK_CHANGE),
            },
        };
        let local_us = self.civil.duration_since(EPOCH).as_micros() as i64;
        Ok(local_us - i64::from(offset.seconds()) * 1_000_000)
    }
}

fn respelled(text: &str) -> String {
    static RULES: LazyLock<[(Regex, &str); RESPELLINGS.len()]> = LazyLock::new(|| {
        RESPELLINGS.map(|(pattern, plain)| (Regex::new(pattern).expect("it is valid"), plain))
    });
    RULES.iter().fold(text.to_owned(), |text, (odd, plain)| odd.replace_all(&text, *plain).into())
}

/// What `layout` reads at the start of `text`, and the rest.
fn prefix<'t>(layout: &str, text: &'t str) -> Option<(BrokenDownTime, &'t str)> {
    let (parsed, length) = BrokenDownTime::parse_prefix(layout, text).ok()?;
    Some((parsed, text.get(length..)?))
}

/// UTC, an offset from it, or a place. After an offset, its name adds nothing, as in `-0500 EST`.
pub fn zone_named(text: &str) -> Option<TimeZone> {
    let name = text.trim_matches(['[', ']', '(', ')']);
    if name.starts_with(char::is_alphabetic) && name.contains('/') {
        return TimeZone::get(name).ok();
    }
    let name = name.to_ascii_uppercase();
    let offset = ["UTC", "GMT", "Z"].iter().find_map(|it| name.strip_prefix(it)).unwrap_or(&name);
    if offset.is_empty() {
        return Some(TimeZone::UTC).filter(|_| !name.is_empty());
    }
    let offset = offset.split_whitespace().next()?;
    let parsed = OFFSETS.iter().find_map(|layout| BrokenDownTime::parse(layout, offset).ok())?;
    Some(TimeZone::fixed(parsed.offset()?))
}

/// Microseconds since the Unix epoch, of a time in ISO 8601. Without a zone it is UTC.
pub fn iso_8601_us(text: &str) -> Option<i64> {
    Written::iso_8601(text)?.micros(None).ok()
}
