//! Measures a YAML text before it is built in memory.
//!
//! `serde_yaml` holds all of a document's events before it looks at any, takes quadratic time over
//! nested brackets, and copies what an alias stands for. This streams the events of the same parser,
//! and stops at the first that passes a limit.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{BufReader, Read};

use libyaml_safer::{EventData, Parser};
use regex::Regex;

use crate::base::InputError;
use crate::base::bounded::{MAX_FILE_BYTES, MIB};

/// Keys, lists and maps count too. Each takes up to 450 bytes while it is read.
const MAX_VALUES: u64 = 2_000_000;
/// `serde_yaml`'s own limit.
const MAX_DEPTH: usize = 128;

/// What some YAML comes to with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    values: u64,
    bytes: u64,
}

/// Of a list or a map that is still open, so that an alias within it would repeat for ever.
const ENDLESS: Extent = Extent { values: MAX_VALUES + 1, bytes: 0 };

#[derive(Default)]
struct Survey {
    total: Extent,
    /// For each open list or map, the total before it and its anchor's place in `anchored`.
    open: Vec<(Extent, Option<usize>)>,
    anchors: HashMap<String, usize>,
    anchored: Vec<Extent>,
}

/// Refuses a text that is too large or too deep. Bad syntax is left to the reader proper.
pub fn check(origin: &dyn Display, text: &str) -> Result<(), InputError> {
    if is_plainly_small(text) {
        return Ok(());
    }
    let (mut parser, mut survey) = (Parser::new(), Survey::default());
    // The parser panics at a comma straight after a tag, and at a block scalar with no line end.
    let tag_and_comma = Regex::new(r"(!<[^>\s]*>|![^\s,<]*),").expect("the pattern is valid");
    let text = tag_and_comma.replace_all(text, "$1 ,");
    // It decodes all that it is handed at once.
    parser.set_input(BufReader::new(text.as_bytes().chain(&b"\n"[..])));
    for event in parser.map_while(Result::ok) {
        survey.add(event.data);
        if let Some((problem, remedy)) = survey.excess() {
            let place = format!("line {}", event.start_mark.line + 1);
            return Err(InputError::new(origin, place, problem, remedy));
        }
    }
    Ok(())
}

/// Spares the usual file a second pass.
fn is_plainly_small(text: &str) -> bool {
    let brackets = || text.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count();
    text.len() as u64 <= MIB / 4 && !text.contains('*') && brackets() <= 2048
}

impl Survey {
    fn add(&mut self, event: EventData) {
        match event {
            EventData::Scalar { anchor, tag, value, .. } => {
                self.start(anchor, tag);
                self.total.bytes += value.len() as u64;
                self.end();
            }
            EventData::SequenceStart { anchor, tag, .. }
            | EventData::MappingStart { anchor, tag, .. } => self.start(anchor, tag),
            EventData::SequenceEnd | EventData::MappingEnd => self.end(),
            EventData::Alias { anchor } => {
                let repeated = self.anchors.get(&anchor).map(|&place| self.anchored[place]);
                let Extent { values, bytes } = repeated.unwrap_or(Extent { values: 1, bytes: 0 });
                self.total.values += values;
                self.total.bytes += bytes;
            }
            _ => {}
        }
    }

    fn start(&mut self, anchor: Option<String>, tag: Option<String>) {
        let place = anchor.map(|name| {
            self.anchors.insert(name, self.anchored.len());
            self.anchored.push(ENDLESS);
            self.anchored.len() - 1
        });
        self.open.push((self.total, place));
        self.total.values += 1;
        self.total.bytes += tag.map_or(0, |tag| tag.len() as u64);
    }

    fn end(&mut self) {
        if let Some((before, Some(place))) = self.open.pop() {
            let Extent { values, bytes } = self.total;
            self.anchored[place] =
                Extent { values: values - before.values, bytes: bytes - before.bytes };
        }
    }

    fn excess(&self) -> Option<(String, &'static str)> {
        let too_much = |amount: String| {
            let problem = format!("comes to over {amount} by here, with any aliases written out");
            Some((problem, "shorten the file, or repeat less of it"))
        };
        if self.open.len() > MAX_DEPTH {
            Some((format!("is nested over {MAX_DEPTH} deep"), "close the lists and maps"))
        } else if self.total.values > MAX_VALUES {
            too_much(format!("{MAX_VALUES} values"))
        } else if self.total.bytes > MAX_FILE_BYTES {
            too_much(format!("{} MiB", MAX_FILE_BYTES / MIB))
        } else {
            None
        }
    }
}
