//! Finds what a log's columns hold from their names.

use super::timestamp::Numbers;
use crate::spec::InputError;
use crate::spec::table::{Records, plain_name};
use crate::workload::trace::{ColumnOptions, TimeUnit};

const TIMES: &str = "timestamp time ts arrival arrivaltime arrivaltimestamp arrivedat createdat \
    created starttime startedat receivedat sentat sendtime datetime";
const INPUTS: &str = "contexttokens inputlength inputlen inputtokens inputtokencount \
    numinputtokens prompttokens promptlength promptlen prompttokencount numprompttokens \
    requesttokens numprefilltokens tokensin isl";
const OUTPUTS: &str = "generatedtokens outputlength outputlen outputtokens outputtokencount \
    numoutputtokens completiontokens completionlength responsetokens numdecodetokens tokensout osl";
/// Columns of BurstGPT and of Bailian that follow from the others or describe the recorded server.
const BURST_GPT_UNREAD: [&str; 3] = ["totaltokens", "logtype", "elapsedtime"];
const BAILIAN_UNREAD: [&str; 2] = ["type", "turn"];
const MOONCAKE_BLOCK_TOKENS: u32 = 512;
const BAILIAN_BLOCK_TOKENS: u32 = 16;

/// The position of each column that is read.
#[derive(Clone, Copy)]
pub struct Columns {
    pub time: usize,
    pub input: usize,
    pub output: usize,
    pub hash_ids: Option<usize>,
    pub session: Option<usize>,
    /// Those of a request's own id and its parent's.
    pub chat: Option<[usize; 2]>,
    pub tenant: Option<usize>,
    pub class: Option<usize>,
    pub model: Option<usize>,
    pub numbers: Numbers,
    pub block_tokens: u32,
    unread: &'static [&'static str],
}

/// A column that every log has.
struct Role<'a> {
    holds: &'static str,
    flag: &'static str,
    typed: Option<&'a str>,
    names: &'static str,
}

impl Columns {
    /// Whether a line has two of the three columns, so that a message can name the third.
    pub fn is_header(names: &[String], options: &ColumnOptions) -> bool {
        let found = |role: &&Role| names.iter().any(|name| role.matches(name));
        Role::all(options).iter().filter(found).count() >= 2
    }

    pub fn of(records: &Records, options: &ColumnOptions) -> Result<Columns, InputError> {
        let names = records.names();
        let [time, input, output] = Role::all(options).map(|role| role.find(&names, records));
        let (time, input, output) = (time?, input?, output?);
        if time == input || time == output || input == output {
            return Err(records.error("one column is named for two things", "check the flags"));
        }
        let plain: Vec<String> = names.iter().map(|name| plain_name(name)).collect();
        let named = |wanted: &[&str]| plain.iter().position(|name| wanted.contains(&name.as_str()));
        let hash_ids = named(&["hashids"]);
        let chat = named(&["chatid"]).zip(named(&["parentchatid"])).map(<[usize; 2]>::from);
        let (unit, block_tokens, unread): (_, _, &[&str]) = match plain[input].as_str() {
            _ if chat.is_some() => (Some(TimeUnit::Seconds), BAILIAN_BLOCK_TOKENS, &BAILIAN_UNREAD),
            "requesttokens" => (Some(TimeUnit::Seconds), MOONCAKE_BLOCK_TOKENS, &BURST_GPT_UNREAD),
            "numprefilltokens" => (Some(TimeUnit::Seconds), MOONCAKE_BLOCK_TOKENS, &[]),
            _ => (hash_ids.and(Some(TimeUnit::Millis)), MOONCAKE_BLOCK_TOKENS, &[]),
        };
        let stated = options.time_unit.or_else(|| unit_in(&names[time]));
        Ok(Columns {
            time,
            input,
            output,
            hash_ids,
            session: named(&["sessionid", "conversationid"]),
            chat,
            tenant: named(&["tenantid"]),
            class: named(&["sloclass"]),
            model: named(&["model"]),
            numbers: stated
                .map(Numbers::Stated)
                .or(unit.map(Numbers::Customary))
                .unwrap_or(Numbers::Unix),
            block_tokens: options.hash_block_tokens.unwrap_or(block_tokens),
            unread,
        })
    }

    pub fn has_labels(&self) -> bool {
        self.tenant.or(self.class).or(self.model).is_some()
    }

    /// Whether the column is read, or is a part of a known format that no replay needs.
    pub fn is_known(&self, column: usize, name: &str) -> bool {
        let optional = [self.hash_ids, self.session, self.tenant, self.class, self.model];
        [self.time, self.input, self.output].contains(&column)
            || optional.contains(&Some(column))
            || self.chat.is_some_and(|chat| chat.contains(&column))
            || self.unread.contains(&plain_name(name).as_str())
    }
}

impl Role<'_> {
    fn all(options: &ColumnOptions) -> [Role<'_>; 3] {
        [
            ("the time", "--time-column", &options.time, TIMES),
            ("the prompt's tokens", "--input-column", &options.input, INPUTS),
            ("the reply's tokens", "--output-column", &options.output, OUTPUTS),
        ]
        .map(|(holds, flag, typed, names)| Role {
            holds,
            flag,
            typed: typed.as_deref(),
            names,
        })
    }

    fn matches(&self, name: &str) -> bool {
        if let Some(typed) = self.typed {
            let plain = plain_name(typed);
            return name == typed || !plain.is_empty() && plain_name(name) == plain;
        }
        let plain = plain_name(name.rsplit('.').next().unwrap_or(name));
        let mut endings = self.names.split_whitespace().filter_map(|it| plain.strip_prefix(it));
        endings.any(|end| end.is_empty() || self.names == TIMES && TimeUnit::named(end).is_some())
    }

    fn find(&self, names: &[String], records: &Records) -> Result<usize, InputError> {
        let Role { holds, flag, .. } = self;
        let found: Vec<usize> = (0..names.len()).filter(|&at| self.matches(&names[at])).collect();
        let (problem, remedy) = match (found.as_slice(), self.typed) {
            (&[column], _) => return Ok(column),
            ([], typed) => (
                typed.map_or(format!("has no column for {holds}"), |typed| {
                    format!("has no column `{typed}`")
                }),
                format!("name one of {} with {flag}", names.join(", ")),
            ),
            (&[one, other, ..], _) if plain_name(&names[one]) == plain_name(&names[other]) => {
                (format!("has `{}` twice", names[one]), "remove or rename one column".to_owned())
            }
            (&[one, other, ..], _) => (
                format!("both `{}` and `{}` may hold {holds}", names[one], names[other]),
                format!("name one with {flag}"),
            ),
        };
        Err(records.error(problem, remedy))
    }
}

/// The unit that a name such as `time_ms` or `Time (s)` ends in.
fn unit_in(name: &str) -> Option<TimeUnit> {
    let plain = plain_name(name);
    let mut words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let last_word = words.next_back().filter(|_| words.next().is_some());
    let ending =
        || TIMES.split_whitespace().find_map(|it| TimeUnit::named(plain.strip_prefix(it)?));
    let is_plural = plain.strip_suffix('s').is_some_and(|it| ["time", "timestamp"].contains(&it));
    last_word.and_then(TimeUnit::named).or_else(|| ending().filter(|_| !is_plural))
}
