//! Spells the settings that messages name as the flags that stand for them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use clap::CommandFactory;
use fleetwarp_base::setting::respell;

use super::Cli;

static FLAGS: LazyLock<BTreeSet<String>> = LazyLock::new(|| flags_of(&Cli::command()));

pub fn as_flags(message: &str) -> String {
    respell(message, |name| FLAGS.get(&name.replace('_', "-")).map(|flag| format!("--{flag}")))
}

fn flags_of(command: &clap::Command) -> BTreeSet<String> {
    let own = command.get_arguments().filter_map(|flag| flag.get_long().map(str::to_owned));
    own.chain(command.get_subcommands().flat_map(flags_of)).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::as_flags;

    fn check_folder(folder: &Path, named: &mut usize) {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                check_folder(&path, named);
            } else if !path.ends_with("setting.rs") && !path.ends_with("spelling.rs") {
                let source = std::fs::read_to_string(&path).unwrap();
                *named += source.matches('‹').count();
                let spelled = as_flags(&source);
                let unknown = spelled.lines().find(|line| line.contains('‹'));
                assert_eq!(unknown, None, "{}", path.display());
            }
        }
    }

    #[test]
    fn every_setting_that_the_source_names_has_a_flag() {
        let mut named = 0;
        check_folder(Path::new("src"), &mut named);
        assert!(named > 100, "{named}");
        assert_eq!(as_flags("‹num_requests› of ‹my_text›"), "--num-requests of ‹my_text›");
    }
}
