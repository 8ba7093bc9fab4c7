//! Dates and times in their common layouts, all of which jiff parses.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use crate::table::BadCell;

const UNKNOWN_ZONE: BadCell = BadCell {
    problem: "has a time zone that is not known, or that several places share",
    remedy: "write an offset such as -05:00, or a name such as America/New_York",
};
const CLOCK_CHANGE: BadCell = BadCell {
    problem: "comes twice or never in its time zone, as the clocks change then",
    remedy: "write the times with their offsets, or in UTC",
};
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// A date's parts in order, each with its `strptime` formats, of which the first that fits is taken.
/// They are in lower case, and a space also matches no space.
type Layout = [&'static [&'static str]];

const DAY: &[&str] = &["%dst", "%dnd", "%drd", "%dth", "%d"];
const MONTH: &[&str] = &["%B", "%bt", "%b"];
const YEAR: &[&str] = &["%Y"];
const GAP: &[&str] = &[" of ", " - ", ". ", ", ", "/", " "];

/// These need the year's four digits, since two would not show that it is the year.
const YEAR_FIRST: [&Layout; 2] = [&[YEAR_MONTH_DAY], &[YEAR, GAP, MONTH, GAP, DAY]];
const MONTH_NAMED: [&Layout; 2] = [&[DAY, GAP, MONTH, GAP, YEAR], &[MONTH, GAP, DAY, GAP, YEAR]];
/// C's `asctime` and `date` put the year after the clock.
const YEAR_LAST: &Layout = &[MONTH, GAP, DAY];
const MONTH_DAY_YEAR: &[&str] = &["%m/%d/%Y", "%m-%d-%Y", "%m. %d. %Y", "%m %d %Y"];
const DAY_MONTH_YEAR: &[&str] = &["%d/%m/%Y", "%d-%m-%Y", "%d. %m. %Y", "%d %m %Y"];
const YEAR_MONTH_DAY: &[&str] = &["%Y/%m/%d", "%Y-%m-%d", "%Y. %m. %d", "%Y %m %d"];

/// What stands between a date and its clock.
const JOINTS: [&str; 8] = [", at ", " at ", " @ ", " - ", ", ", ". ", " ", "t"];
/// Web servers join the clock on with a colon. After a year of two digits, those are an hour.
const JOINTS_AFTER_FULL_YEAR: [char; 3] = ['_', '-', ':'];
const CLOCKS: &[&str] = &["%H:%M:%S,%f", "%H:%M:%S%.f", "%H:%M", "%H"];
/// With the hours that each adds.
const MERIDIEMS: [(&str, i8); 6] =
    [("am", 0), ("a.m.", 0), ("a. m.", 0), ("pm", 12), ("p.m.", 12), ("p. m.", 12)];
const OFFSETS: [&str; 3] = ["%:z", "%z", "%:::z"];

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
        Written::iso_8601(text).or_else(|| Written::in_any_layout(text, order))
    }

    fn iso_8601(text: &str) -> Option<Written> {
        let pieces = Pieces::parse(text).ok()?;
        let civil = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        let named = || pieces.to_time_zone().map_err(|_| UNKNOWN_ZONE).transpose();
        let zone = pieces.to_numeric_offset().map(|it| Ok(TimeZone::fixed(it))).or_else(named);
        Some(Written { civil, zone, order_mattered: false })
    }

    fn in_any_layout(text: &str, order: DateOrder) -> Option<Written> {
        let text = Vec::from_iter(text.split_whitespace()).join(" ").to_ascii_lowercase();
        let text = text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(&text);
        let text = prefix(&["%a"], text).map_or(text, |(_, rest)| {
            rest.trim_start_matches(char::is_alphabetic).trim_start_matches(['.', ',', ' '])
        });
        let dated = |layout: &Layout, least_year| {
            let ([year, month, day], rest) = date_in(layout, text)?;
            Written::with_clock([year.filter(|year| *year >= least_year), month, day], rest)
        };
        let year_last = || {
            let (text, year) = text.rsplit_once(' ').filter(|(_, year)| year.len() == 4)?;
            let ([_, month, day], rest) = date_in(YEAR_LAST, text)?;
            Written::with_clock([year.parse().ok(), month, day], rest)
        };
        let by_order = [MONTH_DAY_YEAR, DAY_MONTH_YEAR, YEAR_MONTH_DAY][order as usize];
        (YEAR_FIRST.iter().find_map(|layout| dated(layout, 1_000)))
            .or_else(|| MONTH_NAMED.iter().find_map(|layout| dated(layout, 0)))
            .or_else(year_last)
            .or_else(|| Some(Written { order_mattered: true, ..dated(&[by_order], 0)? }))
    }

    /// A date, and the clock and zone in the text after it.
    fn with_clock([year, month, day]: [Option<i16>; 3], rest: &str) -> Option<Written> {
        let is_short = year? < 100;
        let date =
            Date::new(year? + if is_short { 2000 } else { 0 }, month? as i8, day? as i8).ok()?;
        let (time, zone) = match JOINTS.iter().find_map(|joint| rest.strip_prefix(joint)) {
            _ if rest.is_empty() => (Time::midnight(), ""),
            Some(text) => clock(text)?,
            None => clock(rest.strip_prefix(JOINTS_AFTER_FULL_YEAR).filter(|_| !is_short)?)?,
        };
        let zone = zone.strip_prefix(", ").unwrap_or(zone).trim_start();
        if zone.starts_with(|c: char| c.is_ascii_digit() || ":.".contains(c)) {
            return None;
        }
        let zone = (!zone.is_empty()).then(|| zone_named(zone).ok_or(UNKNOWN_ZONE));
        Some(Written { civil: date.to_datetime(time), zone, order_mattered: false })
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

/// The year, month and day that `layout` finds at the start of `text`, and the rest.
fn date_in<'t>(layout: &Layout, text: &'t str) -> Option<([Option<i16>; 3], &'t str)> {
    layout.iter().try_fold(([None; 3], text), |([year, month, day], text), formats| {
        let (part, rest) = prefix(formats, text)?;
        let [new_month, new_day] = [part.month(), part.day()].map(|it| it.map(i16::from));
        Some(([year.or(part.year()), month.or(new_month), day.or(new_day)], rest))
    })
}

/// The time of day at the start of `text`, and the rest.
fn clock(text: &str) -> Option<(Time, &str)> {
    let (clock, rest) = prefix(CLOCKS, text)?;
    let time = clock.to_time().ok()?;
    let meridiem = MERIDIEMS.iter().find_map(|(name, hours)| {
        let rest = rest.trim_start().strip_prefix(name)?;
        // `America/Lima` starts like a morning.
        (!rest.starts_with(char::is_alphabetic)).then_some((hours, rest))
    });
    match meridiem.filter(|_| (1..=12).contains(&time.hour())) {
        Some((hours, rest)) => {
            Some((time.with().hour(time.hour() % 12 + hours).build().ok()?, rest))
        }
        None => clock.minute().and(Some((time, rest))),
    }
}

/// What the first of `formats` that fits reads at the start of `text`, and the rest.
fn prefix<'t>(formats: &[&str], text: &'t str) -> Option<(BrokenDownTime, &'t str)> {
    let (parsed, length) =
        formats.iter().find_map(|it| BrokenDownTime::parse_prefix(it, text).ok())?;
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
