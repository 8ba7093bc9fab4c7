//! Streams the top-level objects of JSON text: JSON Lines, a list of objects, or a lone object.

use std::fmt::Display;
use std::io::Read;

use fleetwarp_base::InputError;
use serde::de::{DeserializeSeed, IgnoredAny};
use serde_json::Deserializer;

use super::text::{TextFile, unreadable};
use crate::source::not_text;

/// Bounds what a missing brace can draw into memory.
const MAX_OBJECT_MIB: usize = 256;
/// How far into the file the first object is sought.
const HEAD_LINES: usize = 20;
/// What is read at a time, while objects are short.
const CHUNK_BYTES: usize = 256 << 10;
/// A list's punctuation, a code fence, Ctrl-Z, and the byte-order mark of a file joined on.
const BETWEEN_OBJECTS: &[u8] = b"\n\t ,[]`\x1a\xef\xbb\xbf";

pub struct JsonObjects {
    origin: String,
    text: Box<dyn Read + Send>,
    /// Text that has been read. `serde_json` is several times faster on a slice than on a reader.
    window: Vec<u8>,
    /// Where the current object starts in the window, and on which line of the file.
    start: usize,
    line: u64,
    /// The current object's bytes, or else the line on which its syntax goes wrong.
    length: Result<usize, u64>,
    titled: bool,
}

impl JsonObjects {
    /// Gives `None` if no line near the top starts an object or a list of them.
    pub fn open(file: &TextFile) -> Result<Option<JsonObjects>, InputError> {
        let (origin, text, window) = (file.origin().to_owned(), file.open()?, Vec::new());
        let mut objects =
            JsonObjects { origin, text, window, start: 0, line: 1, length: Ok(0), titled: false };
        objects.read_more()?;
        for _ in 0..HEAD_LINES {
            let mut marks = objects.rest().iter().filter(|byte| !byte.is_ascii_whitespace());
            if let [Some(b'{'), Some(b'"')] | [Some(b'['), Some(b'{')] =
                [marks.next(), marks.next()]
            {
                return Ok(Some(objects));
            }
            let words = objects.rest().split_inclusive(|&byte| byte == b'\n').next().unwrap_or(&[]);
            let is_title =
                !words.starts_with(b"```") && words.iter().any(u8::is_ascii_alphanumeric);
            objects.pass(words.len());
            objects.titled |= is_title;
        }
        Ok(None)
    }

    pub fn warnings(&self) -> Vec<String> {
        let title = format!("{}: the text above the first object is skipped", self.origin);
        Vec::from_iter(self.titled.then_some(title))
    }

    /// The line on which the current object starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Moves to the next object. False at the end. Bad syntax in an object that starts its line is
    /// left for [`JsonObjects::parse`] to report, since a caller can go on with the next such object.
    pub fn advance(&mut self) -> Result<bool, InputError> {
        match self.length {
            Ok(length) => self.pass(length),
            Err(bad_line) => self.pass_lines_to_object(bad_line.max(self.line + 1))?,
        }
        self.length = Ok(0);
        loop {
            match self.peek()? {
                None => return Ok(false),
                Some(b'{') => return self.measure().and(Ok(true)),
                Some(byte) if BETWEEN_OBJECTS.contains(&byte) => self.pass(1),
                Some(_) => return Err(self.error("is not a JSON object", "correct or remove it")),
            }
        }
    }

    /// Reads the current object.
    pub fn parse<'a, S: DeserializeSeed<'a>>(&'a self, seed: S) -> Result<S::Value, InputError> {
        seed.deserialize(&mut Deserializer::from_slice(self.rest())).map_err(|it| self.explain(&it))
    }

    /// An error about the current object.
    pub fn error(&self, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(&self.origin, format!("line {}", self.line), problem, remedy)
    }

    /// Reads until the window holds the whole of the current object, or its first mistake.
    fn measure(&mut self) -> Result<(), InputError> {
        loop {
            // A number that the window cuts at its sign, point or exponent would seem a mistake.
            let end = self.rest().iter().rposition(|byte| !b"+-.eE".contains(byte)).unwrap_or(0);
            let mut values = Deserializer::from_slice(&self.rest()[..=end]).into_iter();
            let Some(Err(error)): Option<Result<IgnoredAny, _>> = values.next() else {
                self.length = Ok(values.byte_offset());
                return Ok(());
            };
            if !error.is_eof() || !self.read_more()? {
                self.length = Err(self.line_of(&error));
                let starts_line = self.window[..self.start].last().is_none_or(|it| *it == b'\n');
                return if starts_line { Ok(()) } else { Err(self.explain(&error)) };
            }
        }
    }

    fn explain(&self, error: &serde_json::Error) -> InputError {
        let (text, line, remedy) =
            (error.to_string(), self.line_of(error), "correct it or remove it");
        let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
        if error.is_data() {
            let place = format!("line {line}, column {}", error.column());
            return InputError::new(&self.origin, place, cause, remedy);
        }
        if self.length.is_ok_and(|length| str::from_utf8(&self.rest()[..length]).is_err()) {
            return not_text(&self.origin, format!("line {line}"));
        }
        let is_deep = cause.starts_with("recursion limit");
        let problem = if is_deep { "is nested over 128 deep" } else { "is not valid JSON" };
        self.error(format!("the object {problem}: {cause} on line {line}"), remedy)
    }

    fn line_of(&self, error: &serde_json::Error) -> u64 {
        self.line + (error.line() as u64).saturating_sub(1)
    }

    /// Goes on to the first line from `least_line` that starts with a brace.
    fn pass_lines_to_object(&mut self, least_line: u64) -> Result<(), InputError> {
        let mut starts_line = false;
        while let Some(byte) = self.peek()?
            && !(byte == b'{' && starts_line && self.line >= least_line)
        {
            starts_line = byte == b'\n';
            self.pass(1);
        }
        Ok(())
    }

    fn rest(&self) -> &[u8] {
        &self.window[self.start..]
    }

    fn peek(&mut self) -> Result<Option<u8>, InputError> {
        if self.rest().is_empty() {
            self.read_more()?;
        }
        Ok(self.rest().first().copied())
    }

    fn pass(&mut self, bytes: usize) {
        self.line += self.rest()[..bytes].iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.start += bytes;
    }

    /// Fills the window, which grows in large steps and never shrinks, so that long objects are
    /// seldom looked through twice. False at the end.
    fn read_more(&mut self) -> Result<bool, InputError> {
        let held = self.rest().len();
        if held >= MAX_OBJECT_MIB << 20 {
            let problem = format!("the object is larger than {MAX_OBJECT_MIB} MiB");
            return Err(self.error(problem, "look there for a missing brace or quote"));
        }
        // One byte stays, to show whether what follows starts a line.
        self.start -= self.window.drain(..self.start.saturating_sub(1)).len();
        let room = self.window.capacity() - self.window.len();
        let wanted = (if room > held { room } else { 3 * held + CHUNK_BYTES })
            .min((MAX_OBJECT_MIB << 20) - held);
        self.window.reserve_exact(wanted);
        let read = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.window);
        Ok(read.map_err(|error| unreadable(&self.origin, error))? > 0)
    }
}

#[cfg(test)]
mod tests {
    use std::marker::PhantomData;

    use super::*;
    use fleetwarp_base::testing::folder_with;

    /// An object's line with its `n`, or `None` if it is bad.
    type Found = (u64, Option<f64>);

    /// The objects, and the most bytes that were held.
    fn read(text: &str) -> Result<(Vec<Found>, usize), InputError> {
        let folder = folder_with(&[("input", text)]);
        let mut objects =
            JsonObjects::open(&TextFile::new(&folder.path().join("input"))?)?.unwrap();
        let (mut found, mut held) = (Vec::new(), 0);
        while objects.advance()? {
            let object = objects.parse(PhantomData::<serde_json::Value>).ok();
            found.push((objects.line(), object.and_then(|it| it["n"].as_f64())));
            held = held.max(objects.window.len());
        }
        Ok((found, held))
    }

    #[test]
    fn the_window_may_end_anywhere_in_an_object() {
        let object = r#"{"n": -1.5e+3, "t": true, "s": "\u00e9\"}"}"#;
        for inside in 0..=object.len() {
            let padding = " ".repeat(CHUNK_BYTES - inside - r#"[{"n": 1},"#.len());
            let (found, _) = read(&format!(r#"[{{"n": 1}},{padding}{object}]"#)).unwrap();
            assert_eq!(found, [(1, Some(1.0)), (1, Some(-1500.0))], "{inside}");
        }
    }

    #[test]
    fn a_long_list_on_one_line_is_not_held_whole() {
        let item = format!(r#"{{"n": 1, "s": "{}"}},"#, "x".repeat(1_000));
        let (found, held) = read(&format!("[{}]", item.repeat(2_000))).unwrap();
        assert!(found.len() == 2_000 && held < 2 * CHUNK_BYTES, "{held}");
    }

    #[test]
    fn reading_goes_on_after_a_bad_object_only_if_the_next_can_be_found() {
        for bad in [r#"{"n": 2"#, r#"{"n": "cut"#, r#"{"n": NaN, "m": {}}"#] {
            let (found, _) = read(&format!("{{\"n\": 1}}\n{bad}\n{{\"n\": 3}}")).unwrap();
            assert_eq!(found, [(1, Some(1.0)), (2, None), (3, Some(3.0))], "{bad}");
        }
        let refusal = read("[{\"n\": 1},\n {\"n\": NaN},\n {\"n\": 3}]").unwrap_err().to_string();
        assert!(refusal.contains("line 2: the object is not valid JSON"), "{refusal}");
    }
}
