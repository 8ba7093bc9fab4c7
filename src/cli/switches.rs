//! BLIS also takes a switch as `--name=true` or `--name=false`, which clap does not.

use std::ffi::OsString;

use clap::{ArgAction, Command};

/// `words`, with each switch that has a value either named plainly or left out.
pub fn plain(words: impl Iterator<Item = OsString>, command: fn() -> Command) -> Vec<OsString> {
    let mut plain: Vec<OsString> = Vec::new();
    for word in words {
        let switch = word.to_str().and_then(|word| word.split_once('=')).filter(|(flag, _)| {
            flag.strip_prefix("--").is_some_and(|name| is_switch(&command(), name))
        });
        match switch {
            Some((flag, "true" | "True" | "TRUE" | "t" | "T" | "1")) => plain.push(flag.into()),
            Some((flag, "false" | "False" | "FALSE" | "f" | "F" | "0")) => {
                plain.retain(|earlier| earlier != flag);
            }
            _ => plain.push(word),
        }
    }
    plain
}

fn is_switch(command: &Command, name: &str) -> bool {
    let mut flags = command.get_arguments().filter(|flag| flag.get_long() == Some(name));
    flags.any(|flag| matches!(flag.get_action(), ArgAction::SetTrue))
        || command.get_subcommands().any(|command| is_switch(command, name))
}
