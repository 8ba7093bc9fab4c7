//! The two files in which ServeGen describes one real client: its rates, and its lengths.

use std::collections::BTreeMap;
use std::path::Path;

use fleetwarp_base::InputError;
use fleetwarp_base::number::amount;

use crate::inputs::consulted;

pub const DAY_S: u64 = 86_400;

pub struct Chunk {
    /// Only those with a rate above 0.
    pub slots: Vec<Slot>,
    /// By the second from which each holds. Only those that are not empty.
    pub lengths: BTreeMap<u64, Histograms>,
}

/// Ten minutes of arrivals.
pub struct Slot {
    pub start_s: u64,
    pub rate: f64,
    pub cv: f64,
    pub is_weibull: bool,
    pub shape: f64,
    pub scale_s: f64,
}

/// Values with their weights.
pub type Histogram = Vec<(f64, f64)>;

pub struct Histograms {
    pub input: Histogram,
    pub output: Histogram,
    pub reason_ratio: Histogram,
}

/// The chunks in `folder`, by number.
pub fn read_all(folder: &Path) -> Result<Vec<Chunk>, InputError> {
    let fail = |problem: String| {
        InputError::new(folder.display(), "", problem, "name a folder of ServeGen's `data`")
    };
    let files =
        consulted(folder).read_dir().map_err(|error| fail(format!("cannot be read: {error}")))?;
    let number = |file: std::fs::DirEntry| {
        let name = file.file_name().into_string().ok()?;
        Some(name.strip_prefix("chunk-")?.strip_suffix("-trace.csv")?.to_owned())
    };
    let mut numbers: Vec<String> = files.flatten().filter_map(number).collect();
    if numbers.is_empty() {
        return Err(fail("has no `chunk-N-trace.csv`".to_owned()));
    }
    numbers.sort_by_key(|number| (number.len(), number.clone()));
    let chunk = |number: &String| {
        Ok(Chunk {
            slots: read_slots(&folder.join(format!("chunk-{number}-trace.csv")))?,
            lengths: read_lengths(&folder.join(format!("chunk-{number}-dataset.json")))?,
        })
    };
    numbers.iter().map(chunk).collect()
}

fn read_slots(path: &Path) -> Result<Vec<Slot>, InputError> {
    let text = crate::read_text(path)?;
    let mut rows = csv::ReaderBuilder::new();
    let delimiter = [b';', b'\t'].into_iter().find(|mark| text.as_bytes().contains(mark));
    rows.delimiter(delimiter.unwrap_or(b','))
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All);
    let (has_decimal_commas, mut slots) = (delimiter.is_some() && !text.contains('.'), Vec::new());
    for row in rows.from_reader(text.as_bytes()).records() {
        let row =
            row.map_err(|error| InputError::new(path.display(), "", error, "correct the file"))?;
        // A spreadsheet may name the delimiter in a line of its own.
        if row.iter().all(|cell| cell.is_empty() || cell == "sep=") {
            continue;
        }
        slots.push(slot(&row, has_decimal_commas).map_err(|problem| {
            let line = format!("line {}", row.position().map_or(0, csv::Position::line));
            let remedy = "write start, rate, cv, Gamma or Weibull, shape and scale, with no header";
            InputError::new(path.display(), line, problem, remedy)
        })?);
    }
    slots.retain(|slot| slot.rate > 0.0);
    Ok(slots)
}

fn slot(row: &csv::StringRecord, has_decimal_commas: bool) -> Result<Slot, String> {
    if row.len() < 6 || row.iter().skip(6).any(|cell| !cell.is_empty()) {
        return Err(format!("has {} cells, not 6", row.len()));
    }
    let is_weibull = match row[3].to_lowercase().as_str() {
        "weibull" => true,
        "gamma" | "" => false,
        _ => return Err(format!("{:?} is not an arrival process", &row[3])),
    };
    let [start_s, rate, cv, shape, scale_s] = [0, 1, 2, 4, 5].map(|column| {
        // The start is whole, so a comma in it would part thousands.
        let mark = if has_decimal_commas && column > 0 { "." } else { "," };
        amount(&row[column].replace(',', mark))
            .ok_or_else(|| format!("{:?} is not a number such as 2.5", &row[column]))
    });
    Ok(Slot {
        start_s: start_s? as u64,
        rate: rate?,
        cv: cv?,
        is_weibull,
        shape: shape?,
        scale_s: scale_s?,
    })
}

fn read_lengths(path: &Path) -> Result<BTreeMap<u64, Histograms>, InputError> {
    let remedy = "give the file as ServeGen publishes it";
    let periods: BTreeMap<u64, BTreeMap<String, String>> =
        serde_json::from_str(&crate::read_text(path)?)
            .map_err(|error| InputError::new(path.display(), "", error, remedy))?;
    let mut lengths = BTreeMap::new();
    for (start_s, texts) in periods {
        let read = |key: &str, absent: Option<Histogram>| {
            let found = texts.get(key).map_or(absent, |text| histogram(text));
            let problem = match texts.contains_key("text_tokens") {
                true => "is missing, as in ServeGen's multimodal sets, which cannot be converted",
                false => "is not a histogram such as \"{100: 0.5, 200: 0.5}\"",
            };
            found.ok_or_else(|| {
                InputError::new(path.display(), format!("{start_s}.{key}"), problem, remedy)
            })
        };
        let (input, output) = (read("input_tokens", None)?, read("output_tokens", None)?);
        let reason_ratio = read("reason_ratio", Some(Vec::new()))?;
        if [&input, &output].iter().all(|tokens| tokens.iter().any(|&(count, _)| count >= 1.0)) {
            lengths.insert(start_s, Histograms { input, output, reason_ratio });
        }
    }
    Ok(lengths)
}

/// Reads a Python dictionary of numbers, leaving out the weights of 0.
fn histogram(text: &str) -> Option<Histogram> {
    let pairs = text.trim().strip_prefix('{')?.strip_suffix('}')?.split(',');
    let pair = |pair: &str| {
        let (value, weight) = pair.split_once(':')?;
        Some((amount(value)?, amount(weight)?))
    };
    let mut pairs: Histogram =
        pairs.filter(|it| !it.trim().is_empty()).map(pair).collect::<Option<_>>()?;
    pairs.retain(|&(_, weight)| weight > 0.0);
    Some(pairs)
}
