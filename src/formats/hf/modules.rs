//! The names of a checkpoint's modules, and the patterns that pick them out.

use std::collections::HashMap;

use fleetwarp_base::InputError;
use regex_lite::Regex;

use super::keys::Keys;

/// The weights of one kernel, which vLLM may have fused from several of the checkpoint's modules.
pub struct Module {
    /// The names that stand for all of it. The first is vLLM's.
    pub whole: Vec<String>,
    /// The names of each module that it was fused from.
    pub parts: Vec<Vec<String>>,
}

impl Module {
    pub fn single(name: &str) -> Module {
        Module { whole: vec![name.to_owned()], parts: Vec::new() }
    }

    /// `whole` and `parts` are names within `parent`.
    pub fn fused(parent: &str, whole: &str, parts: &[&str]) -> Module {
        Module {
            whole: vec![format!("{parent}.{whole}")],
            parts: parts.iter().map(|part| vec![format!("{parent}.{part}")]).collect(),
        }
    }

    /// The same module under each of the names that `spell` makes of one.
    pub fn respelled(&self, spell: impl Fn(&str) -> Vec<String>) -> Module {
        let all = |names: &Vec<String>| names.iter().flat_map(|name| spell(name)).collect();
        Module { whole: all(&self.whole), parts: self.parts.iter().map(all).collect() }
    }
}

/// Patterns of module names, each with a value. The first that matches wins.
pub struct Patterns<T> {
    values: Vec<T>,
    /// Runs of a name's dotted words. A checkpoint may list one for each expert of each layer.
    runs: HashMap<String, usize>,
    /// Each with the text that all its matches start with, which spares most names the search.
    regexes: Vec<(String, Regex, usize)>,
}

impl<T> Default for Patterns<T> {
    fn default() -> Self {
        Patterns { values: Vec::new(), runs: HashMap::new(), regexes: Vec::new() }
    }
}

impl<T: Copy> Patterns<T> {
    /// Adds `text`, which `key` lists: a regular expression after `re:`, a glob, or part of a name.
    pub fn add(&mut self, keys: &Keys, key: &str, text: &str, value: T) -> Result<(), InputError> {
        let (start, regex) = match (text.strip_prefix("re:"), text.split_once(['*', '?', '['])) {
            (Some(regex), _) => ("", regex.to_owned()),
            (None, Some((start, _))) => (start, glob_as_regex(text)),
            (None, None) => {
                self.add_run(text, value);
                return Ok(());
            }
        };
        // Anchored at the start only, like Python's `re.match`.
        let regex = Regex::new(&format!("^(?:{regex})")).map_err(|_| {
            let problem = format!("`{text}` cannot be read as a regular expression");
            keys.error(key, problem, "write it without look-around, or list the modules")
        })?;
        self.regexes.push((start.to_owned(), regex, self.values.len()));
        self.values.push(value);
        Ok(())
    }

    pub fn add_run(&mut self, words: &str, value: T) {
        self.runs.entry(words.trim_matches('.').to_owned()).or_insert(self.values.len());
        self.values.push(value);
    }

    pub fn first(&self) -> Option<T> {
        self.values.first().copied()
    }

    /// The value of the first pattern that matches any of `names`.
    pub fn find(&self, names: &[String]) -> Option<T> {
        let runs = names.iter().flat_map(|name| runs_of(name)).filter_map(|run| self.runs.get(run));
        let matches = |(start, regex, _): &&(String, Regex, _)| {
            names.iter().any(|name| name.starts_with(start) && regex.is_match(name))
        };
        let by_regex = self.regexes.iter().find(matches).map(|(.., index)| index);
        runs.chain(by_regex).min().map(|index| self.values[*index])
    }
}

/// `a`, `a.b` and `b` for `a.b`.
fn runs_of(name: &str) -> impl Iterator<Item = &str> {
    let tails = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
    std::iter::once(name).chain(tails).flat_map(|tail| {
        tail.match_indices('.').map(|(dot, _)| &tail[..dot]).chain(std::iter::once(tail))
    })
}

/// A pattern of Python's `fnmatch`, which here also takes in a module's children.
fn glob_as_regex(glob: &str) -> String {
    let piece = |letter: char| match letter {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        '[' | ']' | '-' | '!' => letter.to_string(),
        _ => regex_lite::escape(&letter.to_string()),
    };
    glob.chars().map(piece).collect::<String>().replace("[!", "[^") + r"(\.|$)"
}
