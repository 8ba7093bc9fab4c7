use std::fmt::Write;

use fleetwarp_formats::table::CountColumn;
use proptest::prelude::*;

use super::testing::*;

const HEADER: &str = "TIMESTAMP,ContextTokens,GeneratedTokens\n";
const CLEAN: &str = "TIMESTAMP,ContextTokens,GeneratedTokens
2024-03-15 23:59:58.2500000,1200,40
2024-03-15 23:59:59.0000010,300,7
2024-03-16 00:00:01.5000000,25,1000
";
const CLEAN_ROWS: [Replayed; 3] = [(0, 1200, 40), (750_001, 300, 7), (3_250_000, 25, 1000)];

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
fn utf_16_is_read_by_its_mark_and_other_encodings_are_refused() {
    let not_text = "is not UTF-8 text; save it as UTF-8";
    let marked = format!("\u{feff}{CLEAN}");
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let utf_16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(bytes_of));
        assert_eq!(read(utf_16(&marked)).0, CLEAN_ROWS);
        assert_refused(utf_16(CLEAN), not_text);
    }
    assert_refused(Vec::from_iter(marked.chars().flat_map(|c| (c as u32).to_le_bytes())), not_text);
    assert_refused(b"time_s,isl,osl\n0,1,1\n1,1\xa0200,1", &format!("line 3: {not_text}"));
    assert_refused(b"time (\xb5s),isl,osl\n0,1,1", &format!("line 1: {not_text}"));
    assert_refused(b"{\"time_s\": 0, \"model\": \"caf\xe9\"}", &format!("line 1: {not_text}"));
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

    let (rows, warnings) = replay(saved(CLEAN).path(), "--horizon 3250000");
    assert_eq!(rows, CLEAN_ROWS[..2]);
    assert!(warnings.ends_with("the horizon leaves out 1 of 3 requests"));

    let (_, warnings) = read(format!("{HEADER}3/15/2024 9:05,1,1\n3/15/2024 9:06,1,1"));
    assert!(warnings.contains("every timestamp is a whole minute"));

    let (_, warnings) = read("time_ms,isl,osl,tenant_id\n0,1,1,Acme\n1,1,1,other\n2,1,1,ACME");
    assert!(warnings.ends_with(r#"tenant_id: "Acme" and "ACME" look alike, but count as two"#));
}

#[test]
fn rows_beyond_memory_are_sorted_with_ties_in_file_order() {
    let mut text = HEADER.to_owned();
    let mut expected = Vec::new();
    for index in 1..=60_000 {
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
            ("Generated", "Other", "line 1: has no column for the reply's tokens"),
            (
                "TIMESTAMP",
                "TIMESTAMP,start_time",
                "line 1: both `TIMESTAMP` and `start_time` may hold",
            ),
            ("TIMESTAMP", "TIMESTAMP,Timestamp", "line 1: has `TIMESTAMP` twice"),
        ] {
            let spaced = CLEAN.replace(from, to).trim_end().replace('\n', &line_end.repeat(2));
            assert_refused(spaced, expected);
        }
    }
}

#[test]
fn other_files_are_refused() {
    assert_refused("", "is not a trace in a known format");
    assert_refused(
        "{\"timestamp\": 0, \"input_length\": 9}",
        "line 1: has no column for the reply",
    );
    assert_refused(HEADER, "has no rows");
    assert_refused(b"\x1f\x8b\x08\0", "cannot be read");
    assert_refused(b"PAR1", "is a Parquet file");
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
fn a_file_that_changes_during_a_run_does_not_change_the_run() {
    let file = saved(CLEAN);
    let workload = open(file.path(), "").unwrap();
    std::fs::write(&file, HEADER).unwrap();
    assert_eq!(workload.requests().unwrap().flatten().count(), 3);
}

#[test]
fn a_stray_quote_is_named_and_text_of_several_lines_is_read() {
    let table = |first: &str, third: &str| {
        format!("time_s,prompt,isl,osl\n0,{first},100,10\n1,b,100,10\n2,{third},100,10\n3,d,100,10")
    };
    for third in ["a 27\" screen", "27\"", "\"c\"", "\"c, d\""] {
        assert_refused(table("\"a", third), "line 2: a quote opens a cell that takes in the rows");
    }
    assert_refused("time_s,isl,osl,prompt\n0,1,1,\"a\n1,1,1,b\"", "line 2: a quote opens a cell");
    for text in ["\"Dear all, hi, and\nbye, you\"", "\"1,2,3\n\n\"\"x\"\"\"", "a 27\" screen"] {
        assert_eq!(totals(&read(table(text, text)).0), (4, 400, 40), "{text}");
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

const MOONCAKE: &str = r#"{"timestamp": 0, "input_length": 1100, "output_length": 5, "hash_ids": [0, 1, 2]}
{"timestamp": 1500, "input_length": 1600, "output_length": 6, "hash_ids": [0, 1, 3, 4]}
"#;

#[test]
fn json_as_people_save_it_reads_like_the_clean_file() {
    let objects = MOONCAKE.lines().map(|line| serde_json::from_str(line).unwrap());
    let list = serde_json::Value::Array(objects.collect());
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzipped, MOONCAKE.as_bytes()).unwrap();
    let expected = requests(saved(MOONCAKE).path(), "");
    assert_eq!(read(MOONCAKE), (vec![(0, 1100, 5), (1_500_000, 1600, 6)], String::new()));
    assert_eq!(common_tokens(&expected[0], &expected[1]), 1024);
    for bytes in [
        gzipped.finish().unwrap(),
        format!("\u{feff}{}", MOONCAKE.replace('\n', "\r\n\r\n")).into(),
        format!("\u{feff}{MOONCAKE}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        MOONCAKE.to_uppercase().replace("1100", "\"1100\"").replace("1600", "1600.0").into(),
        MOONCAKE.lines().rev().collect::<Vec<_>>().join("\n").into(),
        format!("An hour of chat\n{list}").into(),
        format!("{list:#}").into(),
        b"timestamp;input_length;output_length;hash_ids\n0;1100;5;[0, 1, 2]\n1500;1600;6;0 1 3 4"
            .into(),
    ] {
        assert_eq!(requests(saved(&bytes).path(), ""), expected, "{}", bytes.escape_ascii());
    }
}

#[test]
fn bad_objects_are_named_by_line() {
    for (from, to, expected) in [
        ("2]}", "2]", "line 1: the object is not valid JSON"),
        ("4]}", "4", "line 2: the object is not valid JSON"),
        ("2]}", "2]}\noops", "line 2: is not a JSON object"),
        (" \"output_length\": 6,", "", "line 2: output_length is empty"),
        ("1600", "-1", "line 2: input_length `-1` is not a whole number"),
        ("1600", "160", "line 2: 4 hash_ids do not fit a prompt of 160 tokens in blocks of 512"),
        ("1500", "1500, \"Timestamp\": 9", "line 2, column"),
    ] {
        assert_refused(MOONCAKE.replace(from, to), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(32))]

    #[test]
    fn prompts_share_exactly_their_leading_equal_blocks(
        prompts in prop::collection::vec(prop::collection::vec(0..3u32, 1..6), 2..12),
    ) {
        let line = |ids: &Vec<u32>| {
            let tokens = 4 * ids.len();
            format!(r#"{{"time": 0, "isl": {tokens}, "osl": 1, "hash_ids": {ids:?}}}"#)
        };
        let file = saved(prompts.iter().map(line).collect::<String>());
        let requests = requests(file.path(), "--hash-block-size 4");
        for (ids, request) in prompts.iter().zip(&requests) {
            let equal = ids.iter().zip(&prompts[0]).take_while(|(one, other)| one == other).count();
            prop_assert_eq!(common_tokens(request, &requests[0]), 4 * equal as u32);
        }
    }
}

#[test]
fn burst_gpt_counts_seconds_and_names_models_and_sessions() {
    let file = saved(
        "Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens,Total tokens,Log Type
        60,a1,2,ChatGPT,472,18,490,Conversation log
        120,,1,GPT-4,10,20,30,API log
        180,a1,3,ChatGPT,600,9,609,Conversation log",
    );
    let rows = vec![(0, 472, 18), (60_000_000, 10, 20), (120_000_000, 600, 9)];
    assert_eq!(replay(file.path(), ""), (rows, String::new()));
    let sent = requests(file.path(), "");
    assert_eq!(open(file.path(), "").unwrap().clients()[sent[1].client as usize].model, "GPT-4");
    assert_eq!((sent[0].turn().map(|turn| turn.next()), sent[1].turn()), (sent[2].turn(), None));
}

#[test]
fn bailian_links_turns_in_any_order_and_has_blocks_of_16() {
    let chat = |(id, parent, seconds, ids): (u32, i32, f64, &[u32])| {
        let tokens = 16 * ids.len() - 3;
        format!(
            r#"{{"chat_id": {id}, "parent_chat_id": {parent}, "timestamp": {seconds}, "turn": 1,
            "input_length": {tokens}, "output_length": 2, "type": "text", "hash_ids": {ids:?}}}"#
        )
    };
    let chats = [(7, 3, 9.25, &[1, 2, 8, 9][..]), (3, -1, 0.5, &[1, 2, 3]), (4, -1, 1.0, &[5, 2])];
    let sent = requests(saved(chats.map(chat).join("\n")).path(), "");
    assert_eq!(sent[2].arrival.micros(), 8_750_000);
    assert_eq!((common_tokens(&sent[0], &sent[2]), common_tokens(&sent[0], &sent[1])), (32, 0));
    assert_eq!(sent[0].turn().map(|turn| turn.next()), sent[2].turn());
    assert_ne!(sent[0].turn(), sent[1].turn());
}

#[test]
fn any_log_is_read_by_its_names_or_by_flags() {
    let rows = vec![(0, 3, 4), (2_000, 5, 6)];
    let nested = r#"{"time_ms": 1, "usage": {"prompt_tokens": 3, "completion_tokens": 4}}
        {"usage": {"prompt_tokens": 5, "completion_tokens": 6}, "time_ms": 3}"#;
    assert_eq!(read(nested), (rows.clone(), String::new()));

    let (own, names) =
        ("at,a,b\n1,3,4\n3,5,6", "--time-column AT --input-column a --output-column b");
    assert_eq!(replay(saved(own).path(), &format!("{names} --time-unit ms")).0, rows);
    assert_refused_with(names, own, "line 2: at `1` is too small for Unix time");
    assert_refused_with(&format!("{names} --input-column c"), own, "line 1: has no column `c`");
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_public_traces_have_their_known_totals() {
    for (path, expected, span_ms) in [
        ("azure-2023/AzureLLMInferenceTrace_conv.csv", (19_366, 22_361_870, 4_088_665), 3_501_722),
        ("mooncake/conversation_trace.jsonl", (12_031, 144_793_823, 4_122_048), 3_536_999),
    ] {
        let (rows, warnings) = replay(&shared_data("traces").join(path), "");
        assert_eq!((totals(&rows), warnings.as_str()), (expected, ""));
        assert_eq!((rows[rows.len() - 1].0 + 500) / 1000, span_ms);
    }
}
