//! The one parser of lengths of time: `200ms`, `1.5h`, `1m30s`, `1d 12h` or `2 weeks`.

use fleetwarp_warp::SimDuration;

use super::number;

/// The names of each unit, and its microseconds.
const UNITS: [(&[&str], f64); 10] = [
    (&["ns", "nsec", "nanos"], 1e-3),
    (&["us", "\u{b5}s", "\u{3bc}s", "usec"], 1.0),
    (&["ms", "msec", "millis"], 1e3),
    (&["s", "sec", "secs", "second", "seconds"], 1e6),
    (&["m", "min", "mins", "minute", "minutes"], 60e6),
    (&["h", "hr", "hrs", "hour", "hours"], 3_600e6),
    (&["d", "day", "days"], DAY),
    (&["w", "wk", "wks", "week", "weeks"], 7.0 * DAY),
    (&["M", "month", "months"], 30.44 * DAY),
    (&["y", "yr", "yrs", "year", "years"], 365.25 * DAY),
];
const DAY: f64 = 86_400e6;

/// Adds up numbers with their units, to the nearest microsecond. Only `0` needs no unit.
pub fn parse(text: &str) -> Option<SimDuration> {
    if text == "0" {
        return Some(SimDuration::ZERO);
    }
    let (mut rest, mut total) = (text.trim(), None);
    while !rest.is_empty() {
        let (count, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        rest = after.trim_start_matches(char::is_alphabetic);
        *total.get_or_insert(0.0) += micros(count, &after[..after.len() - rest.len()])?;
    }
    rounded(total?)
}

/// The same, where a bare number counts `unit`s.
pub fn parse_or_count(text: &str, unit: &str) -> Option<SimDuration> {
    parse(text).or_else(|| rounded(micros(text, unit)?))
}

fn micros(count: &str, unit: &str) -> Option<f64> {
    let (_, scale) = UNITS.iter().find(|(names, _)| names.contains(&unit))?;
    Some(number::amount(count)? * scale)
}

fn rounded(micros: f64) -> Option<SimDuration> {
    (micros < u64::MAX as f64).then(|| SimDuration::from_micros(micros.round() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_are_added_and_rounded_to_a_microsecond() {
        for (text, micros) in [
            ("0", 0),
            ("1m30s", 90_000_000),
            (" 1d 12h ", 129_600_000_000),
            ("2 weeks", 1_209_600_000_000),
            ("1M", 2_630_016_000_000),
            (".5h", 1_800_000_000),
            ("0.333h", 1_198_800_000),
            ("0.30000000000000004s", 300_000),
            ("1600ns", 2),
        ] {
            assert_eq!(parse(text).map(SimDuration::micros), Some(micros), "{text}");
        }
        for text in ["", "5", "s", "-1s", "1m30", "1m-3s", "1,5s", "1 30s", "1x", "999999y"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_bare_number_counts_the_given_unit() {
        let micros = |text| parse_or_count(text, "ms").map(SimDuration::micros);
        assert_eq!(["1.5", "1e3", "2s"].map(micros), [1_500, 1_000_000, 2_000_000].map(Some));
        assert_eq!(["-1", "nan", "inf", ""].map(micros), [None; 4]);
    }
}
