use fleetwarp_formats::trace::v2::*;
use fleetwarp_workload::trace::Line;
use fleetwarp_workload::{Client, Request};

use super::testing::*;

const HEADER: &str = "trace_version: 3\ntime_unit: microseconds\nmode: generated\n";
const COLUMNS: &str = "request_id,session_id,round_index,prefix_group,prefix_length,input_tokens,\
    output_tokens,deadline_us,arrival_time_us,send_time_us,input_tokens_reset\n";

/// The requests of a pair with `header` added to the YAML and `rows` under [`COLUMNS`].
fn pair(header: &str, rows: &str, flags: &str) -> Result<Vec<Request>, String> {
    let (header, data) = (saved(format!("{HEADER}{header}")), saved(format!("{COLUMNS}{rows}")));
    let flags = format!("--trace-header {} {flags}", header.path().display());
    let workload = open(data.path(), &flags).map_err(|error| error.to_string())?;
    Ok(workload.requests().unwrap().map(Result::unwrap).collect())
}

#[test]
fn rows_keep_their_ids_times_prefixes_and_deadlines() {
    let sent =
        pair("", "7,,0,g,100,10,1,0,50,60,\n3,,0,g,999,20,1,570,70,0,\n4,,0,,5,9,1,0,80,0,", "");
    let sent = sent.unwrap();
    let summary = |it: &Request| (it.id, it.arrival.micros(), it.prompt.tokens());
    assert_eq!(Vec::from_iter(sent.iter().map(summary)), [(7, 60, 110), (3, 70, 120), (4, 80, 9)]);
    assert_eq!((sent[1].deadline.micros(), common_tokens(&sent[0], &sent[1])), (570, 100));
}

#[test]
fn a_real_servers_clock_is_rebased() {
    let rows = "0,,0,,0,1,1,0,100,1700000000000130,\n1,,0,,0,1,1,0,200,1700000000000250,";
    let sent = pair("", rows, "").unwrap();
    assert_eq!(sent.iter().map(|it| it.arrival.micros()).collect::<Vec<_>>(), [100, 220]);
}

#[test]
fn a_session_accumulates_until_it_is_reset() {
    let growth = "session_context_growth: accumulate";
    let rows =
        "0,a,0,g,8,10,5,0,1,0,\n1,a,1,,0,3,5,0,2,0,\n2,a,2,g,8,0,5,0,3,0,12\n3,a,3,g,8,1,5,0,4,0,";
    let sent = pair(growth, rows, "--session-mode fixed-accumulate").unwrap();
    assert_eq!(Vec::from_iter(sent.iter().map(|it| it.prompt.tokens())), [18, 26, 12, 18]);
    let common = Vec::from_iter(sent.windows(2).map(|pair| common_tokens(&pair[0], &pair[1])));
    assert_eq!(common, [18, 8, 12]);
    assert_eq!(sent[0].output_content(), Some(sent[1].prompt.named[1].content));
    assert_eq!(pair(growth, rows, "").unwrap(), sent);
    assert_eq!(pair(growth, rows, "--session-mode closed-loop").unwrap().len(), 1);
    assert!(pair(growth, rows, "--session-mode fixed").unwrap_err().contains("fixed-accumulate"));
}

#[test]
fn bad_pairs_are_refused() {
    let row = "0,,0,,0,1,1,0,9,0,\n";
    for (header, rows, flags, expected) in [
        ("colour: red", row, "", "unknown field `colour`"),
        ("session_context_growth: grow", row, "", "session_context_growth: `grow` is not"),
        ("", &row.repeat(2), "", "line 3: request_id 0 is on line 2 too"),
        ("", "0,,0,,0,1,1,5,9,0,", "", "line 2: deadline_us is before the arrival"),
        ("", "0,,0,,0,1,1,0,,0,", "", "line 2: arrival_time_us is empty"),
        ("", "0,,0,,0,1,1,0,1.7E+15,0,", "", "line 2: arrival_time_us `1.7E+15` is rounded"),
        (
            "",
            "0,a,1,,0,1,1,0,9,0,",
            "--session-mode closed-loop",
            "line 2: round_index should be 0",
        ),
        ("", row, "--session-mode fixed-accumulate", "is not a trace with"),
    ] {
        let message = pair(header, rows, flags).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn labels_stay_text_in_a_spreadsheet_and_come_back_whole() {
    let (id, tenant_id, model) = ("=cmd()".to_owned(), "'+1".to_owned(), "'a, \"b\"".to_owned());
    let clients = [Client { id, tenant_id, model, ..Client::default() }];
    let (mut lines, mut text) = (fleetwarp_base::spill::TapeWriter::default(), Vec::new());
    lines.push(&Line { input_tokens: 1, output_tokens: 1, ..Line::default() }).unwrap();
    write_lines(&lines.finish().unwrap(), &clients, &mut text).unwrap();
    assert!(String::from_utf8_lossy(&text).contains("\n0,'=cmd(),''+1,"));
    assert_eq!(open(saved(text).path(), "").unwrap().clients(), clients);
}

#[test]
#[ignore = "reads ../shared/data"]
fn blis_exports_replay_with_or_without_a_column_in_the_middle() {
    let trace = |name| shared_data(&format!("blis/workloads/outputs/{name}.trace.yaml"));
    let (rows, _) = replay(&trace("two-class"), "");
    assert_eq!((rows.len(), rows[0], totals(&rows).2), (25, (1_482, 359, 3), 962));
    assert_eq!(replay(&trace("slo-target-column"), "").0, rows);
    let workload = open(&trace("slo-target-column"), "--session-mode closed-loop").unwrap();
    assert_eq!(workload.clients()[1].ttft_target.map(|target| target.micros()), Some(40_000));
}

#[test]
fn a_typed_time_unit_wins_over_the_headers() {
    let sent = pair("", "0,,0,,0,1,1,0,7,0,", "--time-unit ms").unwrap();
    assert_eq!(sent[0].arrival.micros(), 7_000);
}
