//! Finds what a log's columns hold from their names.

use fleetwarp_base::InputError;
use jiff::tz::TimeZone;

use super::date::zone_named;
use super::timestamp::Numbers;
use crate::table::{Records, plain_name};
use crate::trace::{ColumnOptions, TimeUnit};

/// Each role's usual names, and then those that count only if a log has none of the usual ones.
const TIMES: [&str; 2] = [
    "timestamp time ts arrival arrivaltime arrivaltimestamp arrivedat createdat created starttime \
     startedat receivedat sentat sendtime datetime",
    "date dateandtime epoch epochtime unixtime unixtimestamp utc utctime utctimestamp localtime \
     eventtime eventtimestamp timegenerated logtime createtime creationtime createdtime \
     requesttimestamp requeststarttime starttimestamp requestedat submittedat",
];
const INPUTS: [&str; 2] = [
    "contexttokens inputlength inputlen inputtokens inputtokencount numinputtokens prompttokens \
     promptlength promptlen prompttokencount numprompttokens requesttokens numprefilltokens \
     tokensin isl",
    "tokensprompt tokensinput promptevalcount inputsequencelength",
];
const OUTPUTS: [&str; 2] = [
    "generatedtokens outputlength outputlen outputtokens outputtokencount numoutputtokens \
     completiontokens completionlength responsetokens numdecodetokens tokensout osl",
    "candidatestokencount responsetokencount completiontokencount tokenscompletion tokensoutput \
     evalcount outputsequencelength",
];
/// How many requests a row of aggregated usage stands for.
const REQUEST_COUNTS: &str = "requests numrequests nrequests nummodelrequests modelrequests \
    numberofrequests requestcount requestscount totalrequests requeststotal apirequests calls \
    numcalls callcount apicalls invocations invocationcount count";
/// What may follow the name of a time, besides a unit, and that of a count.
const TIME_ENDINGS: [&str; 8] =
    ["utc", "gmt", "local", "iso", "iso8601", "unix", "epoch", "unixepoch"];
const COUNT_ENDINGS: [&str; 2] = ["tokens", "count"];
/// The published formats whose times have no unit in their name: the columns, and the unit.
const FORMATS: [(&[&str], TimeUnit); 4] = [
    (&["timestamp", "chatid", "parentchatid"], TimeUnit::Seconds),
    (&["timestamp", "inputlength", "outputlength", "hashids"], TimeUnit::Millis),
    (&["timestamp", "requesttokens", "responsetokens"], TimeUnit::Seconds),
    (&["arrivedat", "numprefilltokens", "numdecodetokens"], TimeUnit::Seconds),
];
/// Columns of BurstGPT and of Bailian that follow from the others or describe the recorded server.
const BURST_GPT_UNREAD: [&str; 3] = ["totaltokens", "logtype", "elapsedtime"];
const BAILIAN_UNREAD: [&str; 2] = ["type", "turn"];
const MOONCAKE_BLOCK_TOKENS: u32 = 512;
const BAILIAN_BLOCK_TOKENS: u32 = 16;

/// The position of each column that is read.
pub struct Columns {
    pub time: usize,
    /// That of the day, in a log whose `time` may be only the time of day.
    pub date: Option<usize>,
    /// The counts that add up to the prompt, and those of the reply. Neither is empty.
    pub input: Vec<usize>,
    pub output: Vec<usize>,
    pub hash_ids: Option<usize>,
    pub session: Option<usize>,
    /// Those of a request's own id and its parent's.
    pub chat: Option<[usize; 2]>,
    pub tenant: Option<usize>,
    pub class: Option<usize>,
    pub model: Option<usize>,
    pub requests: Option<usize>,
    pub numbers: Numbers,
    pub zone: Option<TimeZone>,
    pub block_tokens: u32,
    unread: &'static [&'static str],
}

/// A column that every log has.
#[derive(Clone, Copy)]
struct Role<'a> {
    holds: &'static str,
    flag: &'static str,
    typed: Option<&'a str>,
    names: [&'static str; 2],
}

impl Columns {
    /// Whether a line has two of the three columns, so that a message can name the third.
    pub fn is_header(names: &[String], options: &ColumnOptions) -> bool {
        let is_found =
            |role: &&Role| role.parts(names).iter().any(|it| !it.candidates(names).is_empty());
        Role::all(options).iter().filter(is_found).count() >= 2
    }

    pub fn of(records: &Records, options: &ColumnOptions) -> Result<Columns, InputError> {
        let names = records.names();
        let find_all = |role: Role| -> Result<Vec<usize>, InputError> {
            role.parts(&names).iter().map(|part| part.find(&names, records)).collect()
        };
        let [time, input, output] = Role::all(options);
        let (time, input, output) =
            (time.find(&names, records)?, find_all(input)?, find_all(output)?);
        let all = [&[time][..], &input, &output].concat();
        if all.iter().enumerate().any(|(index, column)| all[..index].contains(column)) {
            return Err(records.error("one column is named for two things", "check the flags"));
        }
        let plain: Vec<String> = names.iter().map(|name| plain_name(name)).collect();
        let named = |wanted: &[&str]| plain.iter().position(|name| wanted.contains(&name.as_str()));
        let chat = named(&["chatid"]).zip(named(&["parentchatid"])).map(<[usize; 2]>::from);
        let (block_tokens, unread): (_, &[&str]) = match plain[input[0]].as_str() {
            _ if chat.is_some() => (BAILIAN_BLOCK_TOKENS, &BAILIAN_UNREAD),
            "requesttokens" => (MOONCAKE_BLOCK_TOKENS, &BURST_GPT_UNREAD),
            _ => (MOONCAKE_BLOCK_TOKENS, &[]),
        };
        let format = FORMATS.iter().find(|(columns, _)| {
            plain[time] == columns[0] && columns.iter().all(|name| named(&[name]).is_some())
        });
        let stated = options.time_unit.or_else(|| unit_in(&names[time]));
        Ok(Columns {
            time,
            date: named(&["date"]).filter(|date| *date != time),
            input,
            output,
            hash_ids: named(&["hashids"]),
            session: named(&["sessionid", "conversationid"]),
            chat,
            tenant: named(&["tenantid"]),
            class: named(&["sloclass"]),
            model: named(&["model"]),
            requests: (0..names.len()).find(|at| !all.contains(at) && counts_requests(&names[*at])),
            numbers: stated
                .map(Numbers::Stated)
                .or(format.map(|(_, unit)| Numbers::Customary(*unit)))
                .unwrap_or(Numbers::Unix),
            zone: zone_named(split_remark(&names[time]).1),
            block_tokens: options.hash_block_tokens.unwrap_or(block_tokens),
            unread,
        })
    }

    pub fn has_labels(&self) -> bool {
        self.tenant.or(self.class).or(self.model).is_some()
    }

    /// Whether the column is read for anything but tokens, or is a part of a known format that no
    /// replay needs.
    pub fn is_known(&self, column: usize, name: &str) -> bool {
        let optional =
            [self.date, self.hash_ids, self.session, self.tenant, self.class, self.model];
        column == self.time
            || optional.contains(&Some(column))
            || self.chat.is_some_and(|chat| chat.contains(&column))
            || self.unread.contains(&plain_name(name).as_str())
    }
}

impl<'a> Role<'a> {
    fn all(options: &ColumnOptions) -> [Role<'_>; 3] {
        [
            ("the time", "‹time_column›", &options.time, TIMES),
            ("the prompt's tokens", "‹input_column›", &options.input, INPUTS),
            ("the reply's tokens", "‹output_column›", &options.output, OUTPUTS),
        ]
        .map(|(holds, flag, typed, names)| Role {
            holds,
            flag,
            typed: typed.as_deref(),
            names,
        })
    }

    /// One for each column of a sum that was typed, such as `a+b`.
    fn parts(self, names: &[String]) -> Vec<Role<'a>> {
        match self.typed.filter(|typed| !names.iter().any(|name| name == typed)) {
            Some(sum) => sum.split('+').map(|it| Role { typed: Some(it.trim()), ..self }).collect(),
            None => vec![self],
        }
    }

    fn candidates(&self, names: &[String]) -> Vec<usize> {
        let those = |matches: &dyn Fn(&str) -> bool| {
            Vec::from_iter((0..names.len()).filter(|&at| matches(&names[at])))
        };
        if let Some(typed) = self.typed {
            let plain = plain_name(typed);
            return those(&|name| name == typed || !plain.is_empty() && plain_name(name) == plain);
        }
        let usual =
            those(&|name| endings(name, self.names[0]).any(|end| self.is_usual_ending(&end)));
        if usual.is_empty() { those(&|name| self.may_be_named(name)) } else { usual }
    }

    fn is_usual_ending(&self, end: &str) -> bool {
        end.is_empty() || self.names == TIMES && TimeUnit::named(end).is_some()
    }

    /// A remark on a time, as in `Timestamp (UTC)`, cannot mislead, since a bare number is refused
    /// unless its unit is clear. One on a count could, as in `Prompt (thousands)`.
    fn may_be_named(&self, name: &str) -> bool {
        let (name, others): (_, &[&str]) = match self.names == TIMES {
            true => (split_remark(name).0, &TIME_ENDINGS),
            false => (name, &COUNT_ENDINGS),
        };
        self.names.iter().flat_map(|list| endings(name, list)).any(|end| {
            let mut rests = others.iter().filter_map(|other| end.strip_prefix(other));
            self.is_usual_ending(&end) || rests.any(|rest| self.is_usual_ending(rest))
        })
    }

    fn find(&self, names: &[String], records: &Records) -> Result<usize, InputError> {
        let Role { holds, flag, .. } = self;
        let (problem, remedy) = match (self.candidates(names).as_slice(), self.typed) {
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

/// What is left of a column's own key after each word of `list` that it starts with.
fn endings(name: &str, list: &'static str) -> impl Iterator<Item = String> {
    let key = plain_name(name.rsplit('.').next().unwrap_or(name));
    list.split_whitespace().filter_map(move |word| key.strip_prefix(word).map(str::to_owned))
}

/// A nested key such as `tools.count` counts what it is nested in.
fn counts_requests(name: &str) -> bool {
    let (whole, key) = (plain_name(name), plain_name(name.rsplit('.').next().unwrap_or(name)));
    REQUEST_COUNTS.split_whitespace().any(|it| it == whole || it == key && it.contains("request"))
}

/// A name, and what follows it in brackets.
fn split_remark(name: &str) -> (&str, &str) {
    name.split_at(name.find(['(', '[']).unwrap_or(name.len()))
}

/// The unit that a name such as `time_ms` or `Time (s)` ends in, or that its remark starts with.
fn unit_in(name: &str) -> Option<TimeUnit> {
    let words = |text| str::split(text, |c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    let last_word = words(name).skip(1).last();
    let in_remark = words(split_remark(name).1).next();
    let plain = plain_name(name);
    let is_plural = plain.strip_suffix('s').is_some_and(|it| ["time", "timestamp"].contains(&it));
    let ending = || endings(name, TIMES[0]).find_map(|end| TimeUnit::named(&end));
    let worded = last_word.into_iter().chain(in_remark).find_map(TimeUnit::named);
    worded.or_else(|| ending().filter(|_| !is_plural))
}
