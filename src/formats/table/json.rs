//! Cuts JSON text into its top-level objects: JSON Lines, a list of objects, or a lone object.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Read};

use serde::de::DeserializeSeed;

use super::text::{TextFile, unreadable};
use crate::base::InputError;

/// Bounds what a missing brace can draw into memory.
const MAX_OBJECT_MIB: usize = 256;
/// How far into the file the first object is sought.
const HEAD_LINES: u64 = 20;

pub struct JsonObjects {
    origin: String,
    text: BufReader<Box<dyn Read + Send>>,
    object: Vec<u8>,
    /// Where the current object starts, and where reading has got to.
    line: u64,
    next_line: u64,
    titled: bool,
}

/// What is open at some point of an object's text.
#[derive(Default)]
struct Nesting {
    depth: u32,
    in_string: bool,
    escaped: bool,
    /// Whether the last token lets an object follow.
    wants_value: bool,
    lines: u64,
}

impl JsonObjects {
    /// Gives `None` if no line near the top starts an object or a list of them.
    pub fn open(file: &TextFile) -> Result<Option<JsonObjects>, InputError> {
        let origin = file.origin().to_owned();
        let mut text = BufReader::with_capacity(64 << 10, file.open()?);
        let (mut titled, mut head) = (false, Vec::new());
        let read = text.by_ref().take(16 << 10).read_to_end(&mut head);
        read.map_err(|error| unreadable(&origin, error))?;
        let mut start = 0;
        for (line, words) in (1..=HEAD_LINES).zip(head.split_inclusive(|&byte| byte == b'\n')) {
            let mut marks = head[start..].iter().filter(|byte| !byte.is_ascii_whitespace());
            if let [Some(b'{'), Some(b'"')] | [Some(b'['), Some(b'{')] =
                [marks.next(), marks.next()]
            {
                let rest = std::io::Cursor::new(head.split_off(start)).chain(text);
                let text = BufReader::with_capacity(64 << 10, Box::new(rest) as Box<_>);
                let (object, next_line) = (Vec::new(), line);
                return Ok(Some(JsonObjects { origin, text, object, line, next_line, titled }));
            }
            titled |= !words.starts_with(b"```") && words.iter().any(u8::is_ascii_alphanumeric);
            start += words.len();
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

    /// Moves to the next object. False at the end.
    pub fn advance(&mut self) -> Result<bool, InputError> {
        self.object.clear();
        if !self.skip_to_object()? {
            return Ok(false);
        }
        let mut nesting = Nesting { wants_value: true, ..Nesting::default() };
        loop {
            let bytes = self.text.fill_buf().map_err(|error| unreadable(&self.origin, error))?;
            let end = bytes.iter().position(|&byte| nesting.ends_with(byte));
            let length = end.map_or(bytes.len(), |end| end + 1);
            if self.object.len() + length > MAX_OBJECT_MIB << 20 {
                let problem = format!("the object is larger than {MAX_OBJECT_MIB} MiB");
                return Err(self.error(problem, "look there for a missing brace or quote"));
            }
            self.object.extend_from_slice(&bytes[..length]);
            self.text.consume(length);
            if end.is_some() || length == 0 {
                self.next_line += nesting.lines;
                return Ok(true);
            }
        }
    }

    /// Reads the current object.
    pub fn parse<'a, S: DeserializeSeed<'a>>(&'a self, seed: S) -> Result<S::Value, InputError> {
        seed.deserialize(&mut serde_json::Deserializer::from_slice(&self.object)).map_err(|error| {
            let text = error.to_string();
            let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
            let remedy = "correct it or remove it";
            if error.is_data() {
                let line = self.line + (error.line() as u64).saturating_sub(1);
                let place = format!("line {line}, column {}", error.column());
                return InputError::new(&self.origin, place, cause, remedy);
            }
            let line = self.line + (error.line() as u64).saturating_sub(1);
            let is_deep = cause.starts_with("recursion limit");
            let problem = if is_deep { "is nested over 128 deep" } else { "is not valid JSON" };
            self.error(format!("the object {problem}: {cause} on line {line}"), remedy)
        })
    }

    /// An error about the current object.
    pub fn error(&self, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(&self.origin, format!("line {}", self.line), problem, remedy)
    }

    fn skip_to_object(&mut self) -> Result<bool, InputError> {
        loop {
            let bytes = self.text.fill_buf().map_err(|error| unreadable(&self.origin, error))?;
            self.line = self.next_line;
            match bytes.first() {
                None => return Ok(false),
                Some(b'{') => return Ok(true),
                Some(b'\n') => self.next_line += 1,
                // A list's punctuation, a code fence, Ctrl-Z, and the mark of a file joined on.
                Some(b' ' | b'\t' | b',' | b'[' | b']' | b'`' | 0x1a | 0xef | 0xbb | 0xbf) => {}
                Some(_) => return Err(self.error("is not a JSON object", "correct or remove it")),
            }
            self.text.consume(1);
        }
    }
}

impl Nesting {
    /// Whether the object ends with `byte`, or shows there that it was cut short.
    #[inline]
    fn ends_with(&mut self, byte: u8) -> bool {
        self.lines += u64::from(byte == b'\n');
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return byte == b'\n';
        }
        match byte {
            b' ' | b'\n' | b'\t' => return false,
            b'"' => self.in_string = true,
            b'{' if !self.wants_value => return true,
            b'{' => self.depth += 1,
            b'}' => self.depth -= 1,
            _ => {}
        }
        self.wants_value = matches!(byte, b':' | b',' | b'[');
        self.depth == 0
    }
}
