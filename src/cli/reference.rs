//! Keeps the reference of flags equal to the code. `RENEW=1 cargo test --lib reference` rewrites it.

use std::collections::BTreeMap;

use clap::{Arg, Command, CommandFactory};

use super::Cli;

const PAGE: &str = "docs/reference/flags.md";
const OPENING: &str = "# Commands and flags

This page is generated from the code, as `fleetwarp COMMAND --help` is. A group of flags that several
commands share is listed with the first of them.
";

/// Each table so far, with a link to it.
type Listed = BTreeMap<String, String>;

fn section(path: &str, command: &Command, listed: &mut Listed) -> String {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    let mut text = format!("\n## {path}\n\n{}.\n", about.trim_end_matches('.'));
    let mut groups: Vec<(&str, String)> = Vec::new();
    for flag in command.get_arguments().filter(|flag| !flag.is_hide_set()) {
        let heading = flag.get_help_heading().unwrap_or("Options");
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, rows)) => *rows += &row(flag),
            None => groups.push((heading, row(flag))),
        }
    }
    let mut shared = Vec::new();
    for (heading, rows) in groups {
        if let Some(first) = listed.get(&rows) {
            shared.push(first.clone());
        } else {
            text += &format!("\n| {heading} | |\n|---|---|\n{rows}");
            listed.insert(rows, format!("[{heading}](#{})", path.replace(' ', "-")));
        }
    }
    if !shared.is_empty() {
        text += &format!("\nIt also takes these groups: {}.\n", shared.join(", "));
    }
    for inner in command.get_subcommands() {
        text += &section(&format!("{path} {}", inner.get_name()), inner, listed);
    }
    text
}

fn row(flag: &Arg) -> String {
    let takes_value = flag.get_action().takes_values();
    let name = flag.get_value_names().map(|names| names[0].to_string());
    let value = takes_value.then(|| name.unwrap_or_else(|| flag.get_id().as_str().to_uppercase()));
    let words = flag.get_long().map(|long| format!("--{long}")).into_iter().chain(value);
    let mut help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let choices =
        Vec::from_iter(flag.get_possible_values().iter().map(|it| it.get_name().to_owned()));
    if takes_value && !choices.is_empty() {
        help += &format!(" [one of: {}]", choices.join(", "));
    }
    if let [default] = flag.get_default_values() {
        help += &format!(" [default: {}]", default.display());
    }
    let [words, help] =
        [Vec::from_iter(words).join(" "), help].map(|it| it.trim().replace('|', "\\|"));
    format!("| `{words}` | {} |\n", help.replace('<', "&lt;"))
}

#[test]
fn the_reference_lists_every_flag_as_the_code_has_it() {
    let page = OPENING.to_owned() + &section("fleetwarp", &Cli::command(), &mut Listed::new());
    if std::env::var_os("RENEW").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(PAGE).is_ok_and(|stored| stored == page);
    assert!(is_current, "{PAGE} is out of date; run `RENEW=1 cargo test --lib reference`");
}
