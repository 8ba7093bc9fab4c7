//! `--report`: one page that stands alone, and in which names stay text.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{command, stdout_of};

const NAME: &str = "</title></svg><script>document.title='ran'</script><b>&amp;";
const RUN: &str = "scenario: llama-8b-single-h100, output-tokens: 2, output-tokens-stdev: 0";

/// Writes a report of each kind, each with `NAME` among its inputs.
fn write_reports(folder: &Path) -> Vec<PathBuf> {
    let axis = format!("{{\"{NAME}\": {{\"{NAME}\": {{}}}}, rate: [1, 2]}}");
    let sweep = format!("kind: Sweep\nrun: {{{RUN}}}\ngrid: {axis}");
    let search = format!("kind: Search\nslo: [ttft_mean<1s]\nrun: {{{RUN}}}\nspace: {axis}");
    fs::write(folder.join("sweep.yaml"), sweep).unwrap();
    fs::write(folder.join("search.yaml"), search).unwrap();
    let flags = "--scenario llama-8b-single-h100 --output-tokens 2 --output-tokens-stdev 0";
    let named = format!("--set=name=\"{NAME}\"");
    let lines = [
        (format!("run {flags}"), named.clone()),
        (format!("size {flags} --slo ttft_mean<1s --seeds 1"), named.clone()),
        (format!("compare {flags} --seeds 2"), format!("--against={named}")),
        ("search --seeds 1".to_owned(), "search.yaml".to_owned()),
        ("sweep --output rows.csv".to_owned(), "sweep.yaml".to_owned()),
    ];
    let write = |(index, (line, last)): (usize, &(String, String))| {
        let page = folder.join(format!("{index}.html"));
        let mut command = command(line);
        stdout_of(
            command.arg(last).arg("--report").arg(&page).current_dir(folder).output().unwrap(),
        );
        page
    };
    lines.iter().enumerate().map(write).collect()
}

#[test]
fn every_report_has_charts_loads_nothing_and_escapes_names() {
    let folder = tempfile::tempdir().unwrap();
    for path in write_reports(folder.path()) {
        let page = fs::read_to_string(&path).unwrap();
        let position =
            |part: &str| page.find(part).unwrap_or_else(|| panic!("{path:?} has no {part}"));
        assert!(position("<h1>") < position("<svg") && position("<svg") < position("Assumptions"));
        assert!(page.contains("&#60;script&#62;document.title="), "{path:?}");
        for absent in ["<script", "<b>", "src=", "href=", "url(", "NaN"] {
            assert!(!page.contains(absent), "{path:?} has {absent}");
        }
    }
}

#[test]
fn a_runs_report_shows_what_befell_its_fleet() {
    let folder = tempfile::tempdir().unwrap();
    let faults = "{faults: [{at: 3s, instance: 2, duration: 8s}], loading_delay: 2s}";
    fs::write(folder.path().join("faults.yaml"), faults).unwrap();
    let run = "run --scenario llama-70b-pd-h100 --prefill-instances 2 --decode-instances 2 --rate 5 \
               --output-tokens 9 --output-tokens-stdev 0 --faults faults.yaml --report page.html";
    stdout_of(command(run).current_dir(&folder).output().unwrap());
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    for legend in ["ready", "failed", "loading", "retried", "fault", "prefill, on h100"] {
        assert!(page.contains(&format!("</span> {legend}</li>")), "{legend}");
    }
    assert!(page.contains(
        "<td>1 instance failed: instance 2 is down, for 8 s</td><td>3.00</td><td>3</td>"
    ));
    assert_eq!(page.matches("<dt>Simulated</dt>").count(), 1);
}

#[test]
fn a_report_is_the_same_on_any_executor() {
    let folder = tempfile::tempdir().unwrap();
    let page = |execution: &str| {
        let run = "run --scenario llama-70b-4096-h100 --num-instances 4 --num-requests 100";
        let mut command = command(&format!("{run} --report page.html {execution}"));
        stdout_of(command.current_dir(&folder).output().unwrap());
        fs::read_to_string(folder.path().join("page.html")).unwrap()
    };
    assert!(
        page("--executor sequential") == page("--executor time-warp --threads 3 --optimism 50ms")
    );
}

#[test]
#[ignore = "needs `chromium` on the PATH"]
fn chromium_shows_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    for path in write_reports(folder.path()) {
        let mut browser = Command::new("chromium");
        browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
        browser.args(["--disable-background-networking", "--disable-component-update"]);
        browser.arg("--disable-sync").args(is_root.then_some("--no-sandbox"));
        browser.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
        let tree = stdout_of(browser.arg("--dump-dom").arg(&path).output().unwrap());
        assert!(tree.contains("&lt;b&gt;&amp;amp;") && !tree.contains("<script"), "{path:?}");
        assert!(tree.matches("<svg").count() >= 6 && tree.contains("<polyline"), "{path:?}");
    }
}
