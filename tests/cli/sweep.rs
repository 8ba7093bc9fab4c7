//! `fleetwarp sweep`: the same rows, however the work is split or interrupted.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::{command, json, stdout_of};

const STUDY: &str = "kind: Sweep
run: {scenario: llama-8b-single-h100, num-requests: 10, output-tokens: 20, output-tokens-stdev: 4}
grid: {rate: [5, 50], pools.0.engine.max_num_seqs: [1, 4, 64]}
";
/// A shell, Slurm or a spreadsheet would each make something else of it.
const AWKWARD_NAME: &str = "-it's $(touch made) `touch made` \"a\" %j;.csv";

fn folder_with(study: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("study.yaml"), study).unwrap();
    folder
}

fn sweep_command(folder: &TempDir, output: &str, flags: &str) -> Command {
    let mut command = command(&format!("sweep study.yaml --format json {flags}"));
    command.arg(format!("--output={output}")).current_dir(folder);
    command
}

fn attempt(folder: &TempDir, output: &str, flags: &str) -> Output {
    sweep_command(folder, output, flags).output().unwrap()
}

fn sweep(folder: &TempDir, output: &str, flags: &str) -> Value {
    stdout_of(attempt(folder, output, flags)).parse().unwrap()
}

fn refusal(folder: &TempDir, output: &str, flags: &str) -> String {
    let output = attempt(folder, output, flags);
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

fn read(folder: &TempDir, file: &str) -> String {
    fs::read_to_string(folder.path().join(file)).unwrap()
}

fn rows_of_one_machine(folder: &TempDir) -> String {
    sweep(folder, "whole.csv", "--threads 1");
    read(folder, "whole.csv")
}

fn wait_until(what: &str, is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_row_holds_what_run_prints() {
    let folder = folder_with(STUDY);
    sweep(&folder, "rows.jsonl", "");
    let row: Value = read(&folder, "rows.jsonl").lines().nth(4).unwrap().parse().unwrap();
    assert_eq!(row["settings"].to_string(), r#"{"rate":50,"pools.0.engine.max_num_seqs":4}"#);
    let run = "run --scenario llama-8b-single-h100 --num-requests 10 --output-tokens 20 \
               --output-tokens-stdev 4 --rate 50 --set pools.0.engine.max_num_seqs=4";
    assert_eq!(row["results"], json(run));

    let csv = rows_of_one_machine(&folder);
    let [header, cells] = [0, 5].map(|line| csv.lines().nth(line).unwrap().split(','));
    let cells = BTreeMap::from_iter(header.zip(cells));
    assert_eq!(cells["gpus"], "1");
    for key in ["tpot_mean_ms", "tpot_p50_ms", "tpot_p90_ms", "tpot_p99_ms"] {
        let ms = row["results"][key].as_f64().unwrap();
        assert!(ms > 1.0 && cells[key].parse() == Ok(ms), "{key}");
    }
}

#[test]
fn shards_and_threads_give_the_bytes_of_one_machine() {
    let folder = folder_with(STUDY);
    sweep(&folder, "rows.csv", "--shard 3/4");
    sweep(&folder, "rows.csv", "--shard 0/4 --threads 3");
    assert!(refusal(&folder, "rows.csv", "--merge").contains("3 of 6 runs, from run 1 on"));
    sweep(&folder, "rows.csv", "--shard 1/4");
    sweep(&folder, "rows.csv", "--shard 2/4");
    assert_eq!(sweep(&folder, "rows.csv", "--merge")["simulated"], 0);
    assert_eq!(read(&folder, "rows.csv"), rows_of_one_machine(&folder));
}

#[test]
fn a_killed_sweep_resumes() {
    let folder = folder_with(&STUDY.replace("num-requests: 10", "num-requests: 200"));
    let mut command = sweep_command(&folder, "rows.csv", "--threads 1");
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let journal = folder.path().join("rows.csv.parts/0-of-1.journal");
    wait_until("a run", || fs::read(&journal).is_ok_and(|text| text.contains(&b'\n')));
    child.kill().and_then(|()| child.wait()).unwrap();
    let mut kept = fs::read_to_string(&journal).unwrap();
    let finished = kept.matches('\n').count();
    kept.push_str(r#"{"format_version":1,"inputs":"00"#);
    fs::write(&journal, kept).unwrap();

    assert_eq!(sweep(&folder, "rows.csv", "")["reused"], finished);
    assert_eq!(sweep(&folder, "rows.csv", "")["simulated"], 0);
    assert_eq!(read(&folder, "rows.csv"), rows_of_one_machine(&folder));
}

#[test]
fn only_the_runs_whose_inputs_changed_are_simulated_again() {
    let study = "kind: Sweep\nrun: {scenario: llama-8b-single-h100}\ngrid: {trace: [a.csv, b.csv]}";
    let folder = folder_with(study);
    let write_trace = |name: &str, tokens: u32| {
        let trace =
            format!("TIMESTAMP,ContextTokens,GeneratedTokens\n2024-01-01 00:00:00,{tokens},5");
        fs::write(folder.path().join(name), trace).unwrap();
    };
    write_trace("a.csv", 10);
    write_trace("b.csv", 20);
    assert_eq!(sweep(&folder, "rows.jsonl", "")["simulated"], 2);
    write_trace("b.csv", 30);
    assert_eq!(sweep(&folder, "rows.jsonl", "")["simulated"], 1);
    assert!(read(&folder, "rows.jsonl").contains("\"total_input_tokens\":30"));

    assert!(refusal(&folder, "b.csv", "").contains("grid.trace: is the file that --output would"));
    assert!(read(&folder, "b.csv").starts_with("TIMESTAMP"));
}

#[test]
fn a_change_to_a_file_that_no_setting_names_is_noticed() {
    let folder = folder_with(
        "kind: Sweep\nrun: {scenario: llama-8b-single-h100}\ngrid: {trace: [recorded.yaml]}",
    );
    for requests in [2, 3] {
        let run = "run --scenario llama-8b-single-h100 --output-tokens 2 --trace-output recorded";
        let mut run = command(&format!("{run} --num-requests {requests}"));
        stdout_of(run.current_dir(&folder).output().unwrap());
        sweep(&folder, "rows.jsonl", "");
        let row: Value = read(&folder, "rows.jsonl").parse().unwrap();
        assert_eq!(row["results"]["generated_requests"], requests);
    }
}

#[test]
fn a_file_that_appears_is_noticed() {
    let folder = folder_with(STUDY);
    sweep(&folder, "rows.csv", "");
    let nearer = include_str!("../../scenarios/llama-8b-single-h100.yaml");
    fs::write(folder.path().join("llama-8b-single-h100.yaml"), nearer).unwrap();
    assert_eq!(sweep(&folder, "rows.csv", "")["reused"], 0);
}

/// The second run waits at a pipe, so the edit falls between the first run and the third.
#[test]
#[cfg(unix)]
fn a_result_is_filed_under_what_its_run_read() {
    let study = "kind: Sweep\nrun: {scenario: llama-8b-single-h100, trace: log.csv}\n\
                 grid: {case: {first: {seed: 1}, waits: {trace: pipe}, third: {seed: 3}}}";
    let folder = folder_with(study);
    let log = |rows| format!("time_ms,isl,osl\n{}", "1,20,3\n".repeat(rows));
    let write = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    let requests = || {
        let count =
            |row: &str| row.parse::<Value>().unwrap()["results"]["generated_requests"].clone();
        Vec::from_iter(read(&folder, "rows.jsonl").lines().map(count))
    };
    write("log.csv", log(3));
    assert!(Command::new("mkfifo").arg("pipe").current_dir(&folder).status().unwrap().success());
    let mut command = sweep_command(&folder, "rows.jsonl", "--threads 1");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let journal = folder.path().join("rows.jsonl.parts/0-of-1.journal");
    wait_until("a run", || fs::read(&journal).is_ok_and(|text| text.contains(&b'\n')));
    write("log.csv", log(1));
    write("pipe", log(2));
    assert!(child.wait().unwrap().success());
    assert_eq!(requests(), [1, 2, 1]);

    write("log.csv", log(3));
    write("study.yaml", study.replace("waits: {trace: pipe}, ", ""));
    assert_eq!(sweep(&folder, "rows.jsonl", "")["reused"], 1);
    assert_eq!(requests(), [3, 3]);
}

#[test]
fn another_builds_results_are_not_used() {
    let folder = folder_with(STUDY);
    sweep(&folder, "rows.csv", "");
    let journal = "rows.csv.parts/0-of-1.journal";
    let of_another = read(&folder, journal).replacen("\"build\":\"", "\"build\":\"x", 2);
    fs::write(folder.path().join(journal), &of_another).unwrap();
    assert!(refusal(&folder, "rows.csv", "--merge").contains("2 of 6 runs"));
    assert_eq!(sweep(&folder, "rows.csv", "")["simulated"], 2);
    assert!(read(&folder, journal).starts_with(&of_another));
}

#[test]
fn the_page_counts_the_lines_that_it_draws_and_keeps_errors_apart() {
    for (sizes, lines, caption) in
        [("1, 2", 2, None), ("1, 2, 3, 4, 5, 6, 7, 8", 7, Some("7 of 8 lines"))]
    {
        let folder = folder_with(&format!(
            "kind: Sweep\nrun: {{scenario: llama-8b-single-h100, num-requests: 2, output-tokens: 4}}\n\
             grid: {{cluster.hardware: [abacus, slate, beads, h100], pools.0.engine.max_num_seqs: [{sizes}], \
             rate: [1, 2, 3, 4, 5, 6, 7, 8, 9]}}"
        ));
        refusal(&folder, "rows.csv", "--report page.html");
        let page = read(&folder, "page.html");
        let first_chart = page.split("</figure>").next().unwrap();
        assert_eq!(first_chart.matches("<li>").count(), lines);
        assert_eq!(page.split("The charts show ").nth(1).map(|rest| &rest[..12]), caption);
        let cells = |row: &str| row.matches("<td>").count() + row.matches("<th>").count();
        let rows = Vec::from_iter(page.lines().filter(|line| line.starts_with("<tr>")));
        assert!(
            rows[0].ends_with("<th>Error</th></tr>")
                && rows.iter().all(|it| cells(it) == cells(rows[0]))
        );
        assert!(rows[1].rsplit("<td>").next().unwrap().contains("is not in"), "{}", rows[1]);
    }
}

#[test]
fn batch_scripts_carry_their_options_as_text() {
    let folder = folder_with(STUDY);
    let with = |comment: &str| {
        let flags = "--slurm 2 --dry-run --sbatch=--time=1:00 --sbatch=-p --sbatch=cpu";
        let mut command = sweep_command(&folder, "rows.csv", flags);
        command.arg(format!("--sbatch=--comment={comment}")).output().unwrap()
    };
    stdout_of(with("a \"b\" #c \\ $(d)"));
    let [array, merge] =
        ["array", "merge"].map(|it| read(&folder, &format!("rows.csv.parts/{it}.sbatch")));
    let options = "\n#SBATCH --time=1:00\n#SBATCH -p cpu\n#SBATCH \"--comment=a \\\"b\\\" #c \\\\ $(d)\"\nexec ";
    for script in [&array, &merge] {
        assert!(script.contains(options) && script.contains("rows.csv.parts/slurm-%"), "{script}");
    }
    assert!(
        merge.contains("--dependency=singleton") && array.lines().nth(1) == merge.lines().nth(1)
    );
    assert!(String::from_utf8(with("a\ntouch made").stderr).unwrap().contains("line break"));
}

#[test]
fn a_failed_run_gets_a_row_and_names_stay_text() {
    let folder = folder_with(
        "kind: Sweep\nrun: {scenario: llama-8b-single-h100, num-requests: 2}\n\
         grid: {'@chip': {'=1+1': {cluster.hardware: abacus}, '-a, \"b\"': {}}}",
    );
    assert!(refusal(&folder, "rows.csv", "").contains("1 of 2 runs failed"));
    let rows = read(&folder, "rows.csv");
    let rows: Vec<&str> = rows.lines().collect();
    assert!(rows[0].starts_with("run,'@chip,error,schema_version,"), "{}", rows[0]);
    assert!(rows[1].starts_with("0,'=1+1,\"'--set cluster.hardware=abacus"), "{}", rows[1]);
    assert!(rows[2].starts_with("1,\"'-a, \"\"b\"\"\",,1,"), "{}", rows[2]);
}

#[test]
fn a_csv_row_has_the_cost_and_counts_the_events() {
    let folder =
        folder_with(&STUDY.replace("run: {", "run: {faults: slow.yaml, cluster.gpu_hour_usd: 2, "));
    let slowdown = "faults: [{at: 50ms, instance: 0, slowdown: 2, duration: 50ms}]";
    fs::write(folder.path().join("slow.yaml"), slowdown).unwrap();
    let rows = rows_of_one_machine(&folder);
    let mut rows = rows.lines().map(|line| line.split(','));
    let row: BTreeMap<_, _> = rows.next().unwrap().zip(rows.next().unwrap()).collect();
    assert_eq!(row["events"], "2");
    assert!(row["cost_usd_per_million_output_tokens"].parse::<f64>().unwrap() > 0.0);
}

#[test]
fn a_bad_flag_is_refused_before_any_run() {
    for (from, to, expected) in [
        ("rate:", "rat:", "study.yaml: grid.rat: is not a flag"),
        ("50]", "fast]", "invalid value 'fast' for '--rate"),
        ("scenario: llama-8b-single-h100,", "", "not provided: --scenario"),
    ] {
        let folder = folder_with(&STUDY.replace(from, to));
        let error = refusal(&folder, "rows.csv", "");
        assert!(error.contains(expected), "{error}");
        assert!(!folder.path().join("rows.csv.parts").exists());
    }
}

#[test]
fn batch_scripts_keep_an_awkward_path_as_text() {
    let folder = folder_with(STUDY);
    let jobs = sweep(&folder, AWKWARD_NAME, "--slurm 2 --dry-run");
    for (script, task) in [("array_script", "1"), ("array_script", "0"), ("merge_script", "")] {
        let mut shell = Command::new("sh");
        shell.arg(jobs[script].as_str().unwrap()).env("SLURM_ARRAY_TASK_ID", task);
        stdout_of(shell.env_remove("BLIS_CATALOG").current_dir(&folder).output().unwrap());
    }
    assert_eq!(read(&folder, AWKWARD_NAME), rows_of_one_machine(&folder));
    assert!(!folder.path().join("made").exists());
}

#[test]
fn the_pods_of_the_kubernetes_job_cover_the_sweep() {
    let example =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/studies/kubernetes-job.yaml");
    let job: Value = serde_yaml::from_str(&fs::read_to_string(example).unwrap()).unwrap();
    let folder = folder_with(STUDY);
    fs::write(folder.path().join("load-sweep.yaml"), STUDY).unwrap();
    let arguments = job["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    for pod in 0..job["spec"]["completions"].as_u64().unwrap() {
        let expand = |word: &Value| word.as_str().unwrap().replace("$(SHARD)", &pod.to_string());
        let mut pod = command("");
        stdout_of(pod.args(arguments.iter().map(expand)).current_dir(&folder).output().unwrap());
    }
    assert_eq!(sweep(&folder, "rows.csv", "--merge")["reused"], 6);
}

#[test]
#[ignore = "needs a Slurm cluster: scripts/with_slurm.sh starts one"]
fn real_slurm_gives_the_bytes_of_one_machine() {
    // Without this, a run of all the ignored tests would submit jobs to whatever cluster it is on.
    assert!(std::env::var_os("FLEETWARP_TEST_SLURM").is_some(), "run it by scripts/with_slurm.sh");
    let folder = folder_with(STUDY);
    let error = refusal(&folder, "rows.csv", "--slurm 3 --sbatch=--partition=absent");
    assert!(error.contains("was refused") && error.contains("partition"), "{error}");

    assert_eq!(sweep(&folder, AWKWARD_NAME, "--slurm 3 --sbatch=--time=5")["tasks"], 3);
    wait_until("the merge", || folder.path().join(AWKWARD_NAME).exists());

    let by_hand = format!("{AWKWARD_NAME}#.csv");
    let jobs = sweep(&folder, &by_hand, "--slurm 3 --sbatch=--time=5 --dry-run");
    for script in ["array_script", "merge_script"] {
        stdout_of(Command::new("sbatch").arg(jobs[script].as_str().unwrap()).output().unwrap());
    }
    wait_until("the merge by hand", || folder.path().join(&by_hand).exists());
    let kept = folder.path().join(by_hand + ".parts").read_dir().unwrap().flatten();
    assert_eq!(kept.filter(|it| it.path().extension().is_some_and(|it| it == "log")).count(), 4);
    assert_eq!(read(&folder, AWKWARD_NAME), rows_of_one_machine(&folder));
}
