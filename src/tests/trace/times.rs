//! Times: their spellings, their units, and those that have lost digits.

use fleetwarp_formats::trace::TimeUnit;
use fleetwarp_formats::trace::log::{DateOrder, Numbers, TimeColumn};

use super::testing::*;

/// A table with `times` under the name `column`.
fn log(column: &str, times: &[&str]) -> String {
    times.iter().fold(format!("{column},isl,osl\n"), |text, time| text + "\"" + time + "\",5,5\n")
}

fn arrivals_ms(text: &str, flags: &str) -> Vec<u64> {
    replay(saved(text).path(), flags).0.iter().map(|row| row.0 / 1_000).collect()
}

fn parse(cell: &str) -> Result<i64, &'static str> {
    let mut column = TimeColumn::new(DateOrder::MonthDayYear, Numbers::Unix, b',');
    column.parse(cell).map_err(|bad| bad.problem)
}

#[test]
fn timestamp_spellings() {
    for cell in [
        "2023-11-16 18:15:46.6800000",
        "2023-11-16T18:15:46.68Z",
        "2023-11-16 19:15:46.680+01:00",
        "2023-11-16 13:15:46,68 -0500",
        "2023-11-16 13:15:46.68 -0500 EST",
        "2023-11-16 18:15:46.68 +0000 UTC m=+0.01",
        "2023-11-16_18:15:46.68",
        "20231116 18:15:46.68",
        "2023/11/16 18:15:46.68 UTC",
        "2023.11.16 18:15:46.68z",
        "11/16/2023 6:15:46.68 PM",
        "11/16/2023, 6:15:46.68\u{202f}PM",
        "11/16/23 6:15:46.68pm",
        "November 16th, 2023 at 6:15:46.68 p.m.",
        "Nov. 16, 2023 @ 18:15:46.680",
        "Thu, 16 Nov 2023 20:15:46.68 GMT+02",
        "Thursday, 16 November 2023 18:15:46.68",
        "Thu Nov 16 2023 19:15:46.68 GMT+0100 (Central European Standard Time)",
        "Thu Nov 16 18:15:46.68 2023",
        "Thu Nov 16 18:15:46.68 UTC 2023",
        "16/Nov/2023:18:15:46.680 +0000",
        "[16/Nov/2023:13:15:46.680 -0500]",
        "16-Nov-23 18:15:46.68",
        "Thurs. 16th of November, 2023 - 18:15:46.68",
        "2023-Nov-16 18:15:46.68",
        "2023. 11. 16. 18:15:46.68",
        "1700158546.68",
        "1700158546680",
        "1,700,158,546.68",
        "1700158546680000999",
        "1.70015854668e+18",
        "1,70015854668E+09",
    ] {
        assert_eq!(parse(cell), Ok(1_700_158_546_680_000), "{cell}");
    }
    let mut day_first = TimeColumn::new(DateOrder::DayMonthYear, Numbers::Unix, b';');
    assert_eq!(day_first.parse("16.11.2023 18:15:46,68"), Ok(1_700_158_546_680_000));
    assert_eq!(parse("1/1/1970 12:00 AM"), Ok(0));
    assert_eq!(parse("Sept. 1st, 2023, 12 p.m."), Ok(1_693_569_600_000_000));
    assert_eq!(parse("Fri Jan  2 00:00:00 1970"), Ok(86_400_000_000));
    for (cell, problem) in [
        ("45246.76", "unit is unclear"),
        ("5234567890123", "unit is unclear"),
        ("2023-02-30 10:00:00", "not a date"),
        ("Nov 16 09:15:00", "not a date"),
        ("2023-11-16 18:15:46:680", "not a date"),
        ("2023-11-16 18:15:46 CST", "time zone"),
        ("2023-11-16 18:15:46 Mars/Olympus", "time zone"),
        ("11/2023", "not a date"),
        ("11/16/2023 18", "not a date"),
        ("soon", "not a date"),
        ("é:é", "not a date"),
    ] {
        assert!(parse(cell).is_err_and(|it| it.contains(problem)), "{cell}: {:?}", parse(cell));
    }
}

#[test]
fn counted_times() {
    let column = |unit| TimeColumn::new(DateOrder::MonthDayYear, Numbers::Stated(unit), b';');
    for (unit, cell, micros) in [
        (TimeUnit::Seconds, "12,5", 12_500_000),
        (TimeUnit::Seconds, "0.29999999999999999", 300_000),
        (TimeUnit::Seconds, "1e-05", 10),
        (TimeUnit::Millis, "1.5 ms", 1_500),
        (TimeUnit::Millis, "-2", -2_000),
        (TimeUnit::Nanos, "1700158546680001499", 1_700_158_546_680_001),
        (TimeUnit::Nanos, "7", 0),
    ] {
        assert_eq!(column(unit).parse(cell), Ok(micros), "{cell}");
    }
    assert!(["1e300", "5 ms"].iter().all(|cell| column(TimeUnit::Seconds).parse(cell).is_err()));
    let mut grouped = column(TimeUnit::Seconds);
    assert!(grouped.parse("998").is_ok() && grouped.parse("1.002").is_err());
}

#[test]
fn a_mark_that_may_part_thousands_is_not_taken_for_a_decimal_one() {
    assert_refused(log("time_ms", &["0", "1,500", "2,750"]), "time_ms: every time with a mark may");
    assert_refused("time_ms;isl;osl\n0;1;1\n1.500;1;1", "time_ms: every time with a mark may");
    assert_eq!(arrivals_ms(&log("time_s", &["0,25", "1,500"]), ""), [0, 1_250]);
    assert_eq!(arrivals_ms(&log("time_s", &["1.000", "2.750"]), ""), [0, 1_750]);
}

#[test]
fn header_spellings() {
    for name in [
        "Timestamp (UTC)",
        "timestamp_utc",
        "Time [GMT+1]",
        "Date/Time",
        "Date",
        "@timestamp",
        "TimeGenerated [UTC]",
        "event_time",
    ] {
        let text = log(name, &["2024-03-15 09:30:01", "2024-03-15 09:30:03"]);
        assert_eq!(read(text), (vec![(0, 5, 5), (2_000_000, 5, 5)], String::new()), "{name}");
    }
    for name in ["Time (ms since start)", "Arrival time (msec.)", "timestamp_unix_ms", "epoch_ms"] {
        assert_eq!(arrivals_ms(&log(name, &["1", "3"]), ""), [0, 2], "{name}");
    }
    assert_refused(log("Time (min)", &["1", "3"]), "line 2: Time (min) `1` is too small");
    let apart =
        "Date,Time,Input length (tokens),osl\n2024-03-15,23:59:59,5,5\n2024-03-16,0:00:01,5,5";
    assert_eq!(arrivals_ms(apart, ""), [0, 2_000]);
    assert_refused("time_s,Input tokens (k),osl\n1,2,3", "line 1: has no column for the prompt");
}

#[test]
fn only_a_formats_own_keys_and_numbers_give_its_unit() {
    let lines = |input: &str, times: &mut dyn Iterator<Item = f64>| {
        let rest = format!(r#""input_{input}": 9, "output_{input}": 1, "hash_ids": [0]"#);
        String::from_iter(times.map(|time| format!("{{\"timestamp\": {time}, {rest}}}\n")))
    };
    let seconds = || [0.0, 0.311, 29.3].into_iter();
    assert_refused(lines("tokens", &mut seconds()), "line 2: timestamp `0.311` is too small");
    assert_refused(lines("length", &mut seconds()), "line 2: timestamp `0.311` is not whole");
    assert_eq!(arrivals_ms(&lines("length", &mut seconds()), "--time-unit s"), [0, 311, 29_300]);
    let whole_seconds = lines("length", &mut (0..40).map(|row| f64::from(row / 2)));
    assert_refused(whole_seconds, "timestamp: the unit of the times is unclear");
    assert_refused("time,Request tokens,osl\n5,1,1", "line 2: time `5` is too small");
}

#[test]
fn rounded_times_are_refused_unless_they_are_asked_for() {
    for (column, times, cause) in [
        ("timestamp_ms", &["1.71050E+12"; 2][..], "in scientific notation"),
        ("timestamp", &["1.7105E+09", "1.7106E+09", "1.7105E+09", "1.7105E+09"], "in scientific"),
        ("timestamp", &["1710500000000"; 3], "drops digits"),
        ("time", &["3/15/24 9:05", "3/15/24 9:06", "3/15/24 9:05", "3/15/24 9:06"], "the seconds"),
    ] {
        let file = saved(log(column, times));
        let refusal = open(file.path(), "").err().unwrap().to_string();
        assert!(refusal.contains("the times are rounded") && refusal.contains(cause), "{refusal}");
        assert_eq!(replay(file.path(), "--keep-rounded-times").0.len(), times.len());
    }
    assert_eq!(arrivals_ms(&log("time_ms", &["99999", "1e+05", "1e+05"]), ""), [0, 1, 1]);
    assert_eq!(arrivals_ms(&log("time_s", &["0", "0", "60", "60"]), ""), [0, 0, 60_000, 60_000]);
    assert_refused(
        "time_s,isl,osl,session_id\n1,1,1,1.23457E+18",
        "line 2: session_id `1.23457E+18` is rounded",
    );
}

#[test]
fn a_places_zone_is_followed_through_a_change_of_the_clocks() {
    let [before, after] = ["2024-03-10 01:59:59", "2024-03-10 03:00:01"];
    for zone in [" America/New_York", "[America/New_York]", " (america/new_york)"] {
        let text = log("time", &[&format!("{before}{zone}"), &format!("{after}{zone}")]);
        assert_eq!(arrivals_ms(&text, ""), [0, 2_000], "{zone}");
    }
    assert_eq!(arrivals_ms(&log("Time (America/New_York)", &[before, after]), ""), [0, 2_000]);
    assert_eq!(parse("2024-03-15T05:30:00 America/New_York"), parse("2024-03-15T09:30:00Z"));
    assert!(parse("2024-11-03 01:30:00 America/New_York").is_err_and(|it| it.contains("twice")));
}

#[test]
fn unix_time_in_another_unit_than_the_columns_name_is_refused() {
    let seconds = ["1710495000.072", "1710495001.012", "1710495600.072"];
    for (column, times, unit) in [
        ("timestamp_ms", &seconds[..], "seconds"),
        ("time_ns", &seconds, "seconds"),
        ("time_us", &["1710495000072", "1710495001012"], "milliseconds"),
    ] {
        let expected = format!("{column}: the times look like Unix time in {unit}");
        assert_refused(log(column, times), &expected);
    }
    let misnamed = log("timestamp_ms", &seconds);
    assert_eq!(arrivals_ms(&misnamed, "--time-unit s"), [0, 940, 600_000]);
    assert_eq!(arrivals_ms(&misnamed, "--time-unit ms"), [0, 0, 600]);
    // Twenty days after a machine started, and twenty minutes into a recording.
    assert_eq!(arrivals_ms(&log("time_ms", &["1710495001", "1710795001"]), ""), [0, 300_000]);
    assert_eq!(arrivals_ms(&log("time_us", &["1200000001", "1201000001"]), ""), [0, 1_000]);
}

#[test]
fn latencies_beside_timestamps_are_not_taken_for_arrivals() {
    let beside = |name: &str, stamps: [&str; 3], numbers: [u32; 3]| {
        let rows = stamps.iter().zip(numbers).map(|(stamp, ms)| format!("{stamp},{ms},5,5\n"));
        format!("{name},time_ms,isl,osl\n{}", String::from_iter(rows))
    };
    let dates = ["2024-03-15T09:30:00", "2024-03-15T09:30:04", "2024-03-15T09:30:09"];
    for (name, stamps) in [
        ("date", dates),
        ("when", ["15/03/2024 09:30:00", "15/03/2024 09:30:04", "15/03/2024 09:30:09"]),
        ("logged_at", ["1710495000", "1710495004", "1710495009"]),
    ] {
        for latencies in [[3_484, 9_682, 412], [1_200, 1_500, 1_800]] {
            let text = beside(name, stamps, latencies);
            assert_refused(&text, "time_ms: may hold durations");
            assert_eq!(arrivals_ms(&text, &format!("--time-column {name}")), [0, 4_000, 9_000]);
        }
    }
    assert_eq!(arrivals_ms(&beside("ended", dates, [0, 3_000, 8_500]), ""), [0, 3_000, 8_500]);
    assert_eq!(arrivals_ms(&beside("exported", [dates[0]; 3], [7, 0, 9]), ""), [0, 7, 9]);
    assert_eq!(arrivals_ms(&beside("date", dates, [7, 0, 9]), "--time-column time_ms"), [0, 7, 9]);
}
