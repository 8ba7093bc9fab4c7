use std::fmt::Write;

use tempfile::NamedTempFile;

use super::timestamp::{DateOrder, TimeColumn};
use super::*;
use crate::spec::table::CountColumn;
use crate::workload::Workload;

const HEADER: &str = "TIMESTAMP,ContextTokens,GeneratedTokens\n";
const CLEAN: &str = "TIMESTAMP,ContextTokens,GeneratedTokens
2024-03-15 23:59:58.2500000,1200,40
2024-03-15 23:59:59.0000010,300,7
2024-03-16 00:00:01.5000000,25,1000
";
const CLEAN_ROWS: [Replayed; 3] = [(0, 1200, 40), (750_001, 300, 7), (3_250_000, 25, 1000)];

/// Arrival in microseconds, prompt tokens, output tokens.
type Replayed = (u64, u32, u32);

fn saved(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn replay(path: &Path, horizon: Option<SimTime>) -> (Vec<Replayed>, String) {
    let workload = Workload::replay(path, horizon).unwrap();
    let rows = (0..).zip(workload.requests().unwrap()).map(|(id, request)| {
        let request = request.unwrap();
        assert_eq!(request.id, id);
        (request.arrival.micros(), request.prompt.tokens(), request.output_tokens)
    });
    let rows: Vec<_> = rows.collect();
    assert_eq!(workload.expected_requests(), Some(rows.len() as u64));
    (rows, workload.warnings().join("\n"))
}

fn read(bytes: impl AsRef<[u8]>) -> (Vec<Replayed>, String) {
    replay(saved(bytes).path(), None)
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, expected: &str) {
    let file = saved(bytes);
    let message = Workload::replay(file.path(), None).err().expect(expected).to_string();
    assert!(message.starts_with(&format!("{}: {expected}", file.path().display())), "{message}");
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    for text in [
        CLEAN.to_owned(),
        CLEAN.trim_end().replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        format!("```\n{CLEAN}```\n"),
        CLEAN.replace(',', " , "),
        CLEAN.to_lowercase().replace("tokens", "_tokens"),
        CLEAN.lines().map(reversed).collect(),
        format!("\n{}", CLEAN.replace('\n', ",\n\n,,,\n")),
        CLEAN.replace("1200", "\"1,200\"").replace(",40", ",\"40\"").replace("300", "300.0"),
        CLEAN.replace("40\n", &format!("40\n\u{feff}{HEADER}")),
        CLEAN.replace("2024-03-15", "15/03/2024").replace("2024-03-16", "16/03/2024"),
        CLEAN.replace("2024-03-15", "3/15/24").replace("2024-03-16", "3/16/24"),
    ] {
        assert_eq!(read(&text), (CLEAN_ROWS.to_vec(), String::new()), "{text}");
    }
}

#[test]
fn utf_16_is_read_with_or_without_its_mark() {
    for text in [CLEAN.to_owned(), format!("\u{feff}{CLEAN}")] {
        for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(read(Vec::from_iter(text.encode_utf16().flat_map(bytes_of))).0, CLEAN_ROWS);
        }
    }
}

#[test]
fn what_is_skipped_or_changed_gets_a_warning() {
    let (rows, warnings) =
        read(format!("Export; March\n\n{}", CLEAN.replace('\n', ",NumImages\n")));
    assert_eq!(rows, CLEAN_ROWS);
    assert!(warnings.contains("above the header on line 3") && warnings.contains("`NumImages`"));

    let (rows, warnings) = read(CLEAN.replace("300,7", "0,0"));
    assert_eq!(rows[1], (750_001, 1, 1));
    assert!(warnings.ends_with("line 3: a count of 0 tokens is replayed as 1 (1 in all)"));

    let (rows, warnings) = replay(saved(CLEAN).path(), Some(SimTime::from_micros(3_250_000)));
    assert_eq!(rows, CLEAN_ROWS[..2]);
    assert!(warnings.ends_with("the horizon leaves out 1 of 3 rows"));

    let (_, warnings) = read(format!("{HEADER}3/15/2024 9:05,1,1\n3/15/2024 9:06,1,1"));
    assert!(warnings.contains("every timestamp is a whole minute"));
}

#[test]
fn rows_beyond_memory_are_sorted_with_ties_in_file_order() {
    let mut text = HEADER.to_owned();
    let mut expected = Vec::new();
    for index in 1..=200_000 {
        let second = u64::from(index) * 7919 % 5000;
        writeln!(text, "{},{},1\r", 1_700_000_000 + second, 300_000 - index).unwrap();
        expected.push((second * 1_000_000, 300_000 - index, 1));
    }
    expected.sort_by_key(|row| row.0);
    let (rows, warnings) = read(text);
    assert!(rows == expected);
    assert!(warnings.contains("line 3: rows out of time order are sorted"), "{warnings}");
}

#[test]
fn bad_rows_are_named_by_line() {
    for line_end in ["\n", "\r\n", "\r"] {
        for (from, to, expected) in [
            ("300", "-3", "line 5: ContextTokens `-3` is not a whole number"),
            (",7", ",", "line 5: GeneratedTokens is empty"),
            (",7", "", "line 5: the header has 3 cells, but this row has 2"),
            ("1200", "1,200", "line 3: the header has 3 cells, but this row has 4"),
            ("300", "\"300", "line 5: a quote is never closed"),
            ("2024-03-16 00:", "", "line 7: TIMESTAMP `00:01.5000000` is not a date and time"),
            ("0010,", "0010Z,", "line 5: TIMESTAMP `2024-03-15 23:59:59.0000010Z` cannot be"),
            ("Generated", "Output", "line 1: has no column `GeneratedTokens`"),
            ("TIMESTAMP", "TIMESTAMP,Timestamp", "line 1: has `TIMESTAMP` twice"),
        ] {
            let spaced = CLEAN.replace(from, to).trim_end().replace('\n', &line_end.repeat(2));
            assert_refused(spaced, expected);
        }
    }
}

#[test]
fn other_files_are_refused() {
    assert_refused("", "is not a trace in a supported format");
    assert_refused("{\"timestamp\": 0, \"input_length\": 9}", "is not a trace in a supported");
    assert_refused(HEADER, "has no rows");
    assert_refused(b"\x1f\x8b\x08\0", "is compressed with gzip");
}

#[test]
fn day_and_month_are_never_guessed() {
    let trace = |dates: &[&str]| {
        dates.iter().fold(HEADER.to_owned(), |text, date| text + date + " 10:00:01,5,5\n")
    };
    assert_eq!(read(trace(&["01/02/2024", "01/02/2024"])).0, [(0, 5, 5); 2]);
    assert_eq!(read(trace(&["11/02/2024", "12/02/2024", "13/02/2024"])).0[1].0, 86_400_000_000);
    assert_refused(trace(&["01/02/2024", "02/02/2024"]), "line 3: the date does not show which");
    assert_refused(trace(&["13/02/2024", "14/02/2024", "02/15/2024"]), "line 4: TIMESTAMP");
}

#[test]
fn a_file_that_shrinks_during_a_run_is_an_error() {
    let file = saved(CLEAN);
    let workload = Workload::replay(file.path(), None).unwrap();
    std::fs::write(&file, HEADER).unwrap();
    let error = workload.requests().unwrap().next().unwrap().unwrap_err();
    assert!(error.to_string().contains("changed during the run"));
}

#[test]
fn timestamp_spellings() {
    let parse = |cell| TimeColumn::new(DateOrder::MonthDayYear).parse(cell);
    for cell in [
        "2023-11-16 18:15:46.6800000",
        "2023-11-16T18:15:46.68Z",
        "2023-11-16 19:15:46.680+01:00",
        "2023-11-16 13:15:46,68 -0500",
        "2023/11/16 18:15:46.68 UTC",
        "11/16/2023 6:15:46.68 PM",
        "November 16th, 2023 at 6:15:46.68 p.m.",
        "Thu, 16 Nov 2023 20:15:46.68 GMT+02",
        "16-Nov-23 18:15:46.68",
        "1700158546.68",
        "1700158546680",
        "1700158546680000999",
    ] {
        assert_eq!(parse(cell), Ok(1_700_158_546_680_000), "{cell}");
    }
    assert_eq!(parse("1/1/1970 12:00 AM"), Ok(0));
    for cell in ["45246.76", "2023-02-30 10:00:00", "2023-11-16 18:15:46 CST", "soon", "é:é"] {
        assert!(parse(cell).is_err(), "{cell}");
    }
}

#[test]
fn count_spellings() {
    for (delimiter, cell, expected) in [
        (b',', "1,000", Some(1000)),
        (b',', "1,234.00", Some(1234)),
        (b',', "1.2E+03", Some(1200)),
        (b',', "1.234", None),
        (b',', "12.5", None),
        (b',', "NaN", None),
        (b',', "4000000000", None),
        (b';', "374,0", Some(374)),
        (b';', "1\u{a0}000", Some(1000)),
        (b';', "1.234.567", Some(1_234_567)),
        (b';', "1.000", None),
    ] {
        assert_eq!(CountColumn::new(delimiter).parse(cell).ok(), expected, "{cell}");
    }
    let mut column = CountColumn::new(b';');
    assert_eq!(["374", "1.000"].map(|cell| column.parse(cell)), [Ok(374), Ok(1000)]);
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_azure_conversation_trace_has_its_known_totals() {
    let path = "../shared/data/traces/azure-2023/AzureLLMInferenceTrace_conv.csv";
    let (rows, warnings) = replay(&Path::new(env!("CARGO_MANIFEST_DIR")).join(path), None);
    let tokens = rows.iter().fold((0, 0), |sums, row| (sums.0 + row.1, sums.1 + row.2));
    assert_eq!((rows.len(), tokens), (19_366, (22_361_870, 4_088_665)));
    assert_eq!((rows[19_365].0 + 500) / 1000, 3_501_722);
    assert_eq!(warnings, "");
}
