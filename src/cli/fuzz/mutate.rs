//! Damages a text in the ways that break parsers and the arithmetic behind them.

use std::ops::Range;
use std::sync::LazyLock;

use rand::{Rng, RngExt};
use regex::bytes::Regex;

/// The edges of number types, and what is not quite a number.
const NUMBERS: &str = "0 1 -1 2 3 0.5 -0.0 255 256 65535 65536 2147483647 -2147483648 4294967295 \
    4294967296 9007199254740993 9223372036854775807 -9223372036854775808 18446744073709551615 \
    340282366920938463463374607431768211456 1e9 1e15 1e19 1e308 1e999 1e-9 5e-324 .nan .inf -.inf \
    NaN inf 0x10 1_000 1,5 1. +7 00 ٣";
const MARKS: &[&str] = &[
    "", " ", "\n", "\r", "\t", "\0", "\"", "'", "\\", ",", ";", ":", ": ", "- ", "=", ".", "/",
    "<", "@", "#", "[", "]", "{", "}", "(", ")", "[]", "{}", "null", "true", "~", "|", ">", "?",
    "%", "&a ", "*a", "!tag ", "!tag,", "<<: ", "---\n", "é", "日", "😀", "\u{feff}", "\u{2028}",
];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\b\d+(\.\d+)?").unwrap());
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)[\w.-]+").unwrap());
static LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)[^\n]*\n").unwrap());

pub fn mutated(sample: &[u8], random: &mut impl Rng) -> Vec<u8> {
    let mut text = sample.to_vec();
    for _ in 0..*one_of(&[1, 1, 1, 2, 2, 4], random) {
        let (span, replacement) = edit(&text, random);
        text.splice(span, replacement);
    }
    text
}

/// Half the edits change a number, since the result is then usually read to its end.
fn edit(text: &[u8], random: &mut impl Rng) -> (Range<usize>, Vec<u8>) {
    let at = random.random_range(0..=text.len());
    let mark = one_of(MARKS, random).as_bytes().to_vec();
    let number = one_of(&Vec::from_iter(NUMBERS.split(' ')), random).as_bytes().to_vec();
    let kind = random.random_range(0..20);
    let mut span_of = |pattern: &Regex| {
        let spans = Vec::from_iter(pattern.find_iter(text).map(|found| found.range()));
        if spans.is_empty() { at..at } else { one_of(&spans, random).clone() }
    };
    match kind {
        0..10 => (span_of(&NUMBER), number),
        10 | 11 => (span_of(&WORD), text[span_of(&WORD)].to_vec()),
        12 => (span_of(&WORD), mark),
        13 => (span_of(&LINE), Vec::new()),
        14 => (span_of(&LINE), text[span_of(&LINE)].repeat(2)),
        15 | 16 => (at..at, mark),
        17 => (at..text.len().min(at + random.random_range(1..9)), Vec::new()),
        18 => (at..text.len().min(at + 1), vec![random.random()]),
        _ => (at..text.len(), Vec::new()),
    }
}

fn one_of<'a, T>(choices: &'a [T], random: &mut impl Rng) -> &'a T {
    &choices[random.random_range(0..choices.len())]
}
