//! Reads a row's tokens, which providers' usage logs split over several fields.
//!
//! Some fields are a part of the main count and others come on top of it.
//! `docs/reference/traces.md` lists them, with their sources.

use fleetwarp_base::InputError;
use fleetwarp_workload::spec::MAX_TOKENS;

use crate::table::{CountColumn, Records, is_missing, plain_name};

/// Anthropic's and Bedrock's, which their `input_tokens` leaves out.
const CACHE_ON_TOP: [&str; 5] = [
    "cachereadinputtokens",
    "cachecreationinputtokens",
    "cachewriteinputtokens",
    "cachereadinputtokencount",
    "cachewriteinputtokencount",
];
/// Gemini's, of the prompt and of the reply.
const GEMINI_ON_TOP: [&str; 2] = ["tooluseprompttokencount", "thoughtstokencount"];
const TOTALS: [&str; 2] = ["totaltokens", "totaltokencount"];
const FLAGS: [&str; 2] = ["‹input_column›", "‹output_column›"];

/// The prompt's fields and then the reply's.
pub struct Usage {
    sides: [Side; 2],
    total: Option<Field>,
    /// How many of the log's columns have been looked at. A JSON log may show a key late.
    columns_seen: usize,
    /// The places among the prompt's extras of those that count reads from a cache, and not writes.
    cache_reads: Vec<usize>,
}

struct Side {
    /// What every row has, to be added up.
    main: Vec<Field>,
    is_typed: bool,
    extras: Vec<(Field, Relation)>,
}

struct Field {
    column: usize,
    name: String,
    counts: CountColumn,
}

/// How a field stands to its side's main count, where a row has no total that shows it.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Within,
    OnTop,
    Unknown,
}

/// One side of a row.
struct Counts {
    main: u64,
    /// Those that come on top of it, or that may.
    on_top: u64,
    /// The largest of those within it, since a log may have one under two names.
    within: u64,
}

impl Usage {
    /// The columns of a side that `is_typed` are all that it has.
    pub fn new(records: &Records, columns: [&[usize]; 2], is_typed: [bool; 2]) -> Usage {
        let names = records.names();
        let side = |at: usize| Side {
            main: columns[at].iter().map(|&it| Field::new(records, it, &names[it])).collect(),
            is_typed: is_typed[at],
            extras: Vec::new(),
        };
        Usage { sides: [0, 1].map(side), total: None, columns_seen: 0, cache_reads: Vec::new() }
    }

    pub fn reads(&self, column: usize) -> bool {
        let fields =
            self.sides.iter().flat_map(|it| it.main.iter().chain(it.extras.iter().map(|it| &it.0)));
        fields.chain(&self.total).any(|field| field.column == column)
    }

    /// The tokens of the current row's prompt and reply.
    pub fn read(&mut self, records: &Records) -> Result<[u32; 2], InputError> {
        if records.width() > self.columns_seen {
            self.find_extras(records);
        }
        let [prompt, reply] = &mut self.sides;
        let counts = [prompt.counts(records)?, reply.counts(records)?];
        let has_extras = counts.iter().any(|it| it.on_top + it.within > 0);
        let total = self.total.as_mut().filter(|_| has_extras).map(|it| it.optional(records));
        let tokens = match total.transpose()?.and_then(|total| adding_up_to(total, &counts)) {
            Some(tokens) => tokens,
            None => [prompt.whole(&counts[0], 0, records)?, reply.whole(&counts[1], 1, records)?],
        };
        if tokens.iter().any(|&tokens| tokens > MAX_TOKENS.into()) {
            let problem = format!("the counts add up to over {MAX_TOKENS} tokens");
            return Err(records.error(problem, "correct them or remove the row"));
        }
        Ok(tokens.map(|tokens| tokens as u32))
    }

    /// Those of the prompt's tokens that were read from a cache, in the row that was last read.
    pub fn cached_tokens(&mut self, records: &Records) -> Result<u32, InputError> {
        let extras = &mut self.sides[0].extras;
        let mut counts = self.cache_reads.iter().map(|&at| extras[at].0.optional(records));
        counts.try_fold(0, |most, tokens| Ok(most.max(tokens? as u32)))
    }

    fn find_extras(&mut self, records: &Records) {
        let names = records.names();
        for (column, name) in names.iter().enumerate().skip(self.columns_seen) {
            if self.reads(column) {
                continue;
            }
            let field = || Field::new(records, column, name);
            let (parent, key) = split(name);
            if TOTALS.contains(&key.as_str()) && parent == split(&self.sides[0].main[0].name).0 {
                self.total = Some(field());
            }
            for (at, side) in self.sides.iter_mut().enumerate().filter(|(_, it)| !it.is_typed) {
                let relation = Relation::of(name, at, &side.main[0].name);
                side.extras.extend(relation.map(|relation| (field(), relation)));
            }
        }
        self.columns_seen = names.len();
        let is_read = |key: String| {
            key.contains("cache") && !key.contains("creation") && !key.contains("write")
        };
        let extras = &self.sides[0].extras;
        self.cache_reads =
            (0..extras.len()).filter(|&at| is_read(split(&extras[at].0.name).1)).collect();
    }
}

/// The prompt and the reply that make `total`, with or without what else each side has.
fn adding_up_to(total: u64, counts: &[Counts; 2]) -> Option<[u64; 2]> {
    let [prompts, replies] = counts.each_ref().map(|Counts { main, on_top, within }| {
        let alone = (main >= on_top.max(within)).then_some(*main);
        [Some(main + on_top), alone, Some(main + on_top + within)].into_iter().flatten()
    });
    let mut pairs = prompts.flat_map(|prompt| replies.clone().map(move |reply| [prompt, reply]));
    pairs.find(|[prompt, reply]| prompt + reply == total)
}

impl Side {
    fn counts(&mut self, records: &Records) -> Result<Counts, InputError> {
        let (first, others) = self.main.split_first_mut().expect("a side has a column");
        let main = records.parse(first.column, |cell| first.counts.parse(cell))?.into();
        let mut counts = Counts { main, on_top: 0, within: 0 };
        for field in others {
            counts.main += field.optional(records)?;
        }
        for (field, relation) in &mut self.extras {
            match (field.optional(records)?, relation) {
                (tokens, Relation::Within) => counts.within = counts.within.max(tokens),
                (tokens, _) => counts.on_top += tokens,
            }
        }
        Ok(counts)
    }

    /// Its tokens by the fields' names alone. `at` is its place among the sides.
    fn whole(&mut self, counts: &Counts, at: usize, records: &Records) -> Result<u64, InputError> {
        for (field, relation) in &mut self.extras {
            let (tokens, main) = (field.optional(records)?, &self.main[0].name);
            let doubt = match relation {
                Relation::Within | Relation::Unknown if tokens > counts.main => {
                    "is too large to be"
                }
                Relation::Unknown if tokens > 0 => "may or may not be",
                _ => continue,
            };
            let (name, flag) = (&field.name, FLAGS[at]);
            let problem = format!("`{name}` {doubt} a part of `{main}`");
            let remedy = format!(
                "name the columns that add up, as in {flag} '{main}+{name}', or `{main}` alone"
            );
            return Err(records.error(problem, remedy));
        }
        Ok(counts.main + counts.on_top)
    }
}

impl Relation {
    /// That of the column `name` to `main`, which is of the side `at`, if it is about that count.
    fn of(name: &str, at: usize, main: &str) -> Option<Relation> {
        let ((parent, key), (main_parent, main_key)) = (split(name), split(main));
        let has = |words: &[&str]| words.iter().any(|word| key.contains(word));
        let is_count = key.ends_with("tokens") || key.ends_with("tokencount");
        let is_about = match at {
            0 => has(&["cache"]) && !has(&["miss", "uncached", "noncached", "nocache"]),
            _ => has(&["reasoning", "thinking", "thought"]),
        };
        if parent != main_parent {
            let is_detail =
                parent.starts_with(main_parent) && plain_name(parent).ends_with("details");
            return (is_detail && is_count && is_about).then_some(Relation::Within);
        }
        // In OpenAI's layout, which gateways give to all providers, this is the whole prompt.
        let is_whole = main_key.starts_with("prompt");
        Some(match key.as_str() {
            key if key == GEMINI_ON_TOP[at] => Relation::OnTop,
            _ if !is_count || !is_about || has(&["max", "budget"]) => return None,
            _ if at == 1 || is_whole || has(&["cached", "hit"]) => Relation::Within,
            // OpenTelemetry asks for the whole prompt, and not every exporter gives it.
            key if CACHE_ON_TOP.contains(&key) && !parent.contains("gen_ai") => Relation::OnTop,
            _ => Relation::Unknown,
        })
    }
}

impl Field {
    fn new(records: &Records, column: usize, name: &str) -> Field {
        Field { column, name: name.to_owned(), counts: records.count_column() }
    }

    /// A field that a row lacks counts as 0.
    fn optional(&mut self, records: &Records) -> Result<u64, InputError> {
        let parse = |cell: &str| if is_missing(cell) { Ok(0) } else { self.counts.parse(cell) };
        records.parse(self.column, parse).map(u64::from)
    }
}

/// The keys around a column, and its own in plain letters.
fn split(name: &str) -> (&str, String) {
    let (parent, key) = name.rsplit_once('.').unwrap_or(("", name));
    (parent, plain_name(key))
}
