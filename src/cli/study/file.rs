//! Study files: the settings that all runs share, and a grid of those that vary.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use fleetwarp_base::{InputError, yaml};
use fleetwarp_formats::Source;
use fleetwarp_plan::search::Rules;
use fleetwarp_plan::study::{Axis, Grid};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_yaml::{Mapping, Value};

/// The newest `format_version` that this build reads.
const FORMAT_VERSION: u64 = 1;
/// Every run's row is held in memory until the study ends.
const MAX_POINTS: usize = 1 << 18;
/// The scenario keys that have no dot to tell them from a flag.
const TOP_LEVEL_KEYS: [&str; 10] = [
    "name",
    "cluster",
    "pools",
    "model",
    "engine_version",
    "coefficients",
    "router",
    "offload",
    "pd_transfer",
    "autoscaling",
];
/// The flags that a scenario has a key for.
pub const FLAGS_WITH_KEYS: [(&str, &str); 4] = [
    ("router-config", "router.endpoint_picker_config"),
    ("router-shards", "router.shards"),
    ("router-layout", "router.layout"),
    ("workload-spec", "workload.spec"),
];
/// Columns that every row has.
const RESERVED_NAMES: [&str; 2] = ["run", "error"];

/// A grid, and the settings that each of its points stands for.
#[derive(Debug)]
pub struct StudyFile {
    pub grid: Grid,
    pub folder: PathBuf,
    shared: Vec<Setting>,
    /// One for each axis of the grid.
    axes: Vec<Choices>,
}

/// For each label of an axis, the settings that it stands for.
type Choices = Vec<Vec<Setting>>;

/// A flag of `run` or `replay`, or a scenario key.
#[derive(Debug)]
pub struct Setting {
    /// Where the file has it, for messages.
    pub place: String,
    /// The flag or the scenario key.
    name: String,
    /// A flag's name without its dashes, or `None` for a scenario key.
    pub flag: Option<String>,
    /// What follows the flag, once for each time that it is given. A switch has `None`.
    pub values: Vec<Option<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SweepKeys {
    run: Mapping,
    grid: Mapping,
}

/// A `kind: Search` file.
pub struct SearchFile {
    pub study: StudyFile,
    /// The targets, as they are written.
    pub slo: Vec<String>,
    pub rules: Rules,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchKeys {
    run: Mapping,
    space: Mapping,
    #[serde(default)]
    slo: Vec<String>,
    #[serde(default)]
    size: bool,
    #[serde(default)]
    rack_down: bool,
    max_gpus: Option<u64>,
}

impl SearchFile {
    pub fn read(source: &Source) -> Result<SearchFile, InputError> {
        let SearchKeys { run, space, slo, size, rack_down, max_gpus } =
            read_document(source, "Search")?;
        let study = StudyFile::read(&source.origin, run, "space", space)?;
        let is_count =
            |it: &&Setting| it.flag.as_ref().is_some_and(|flag| flag.ends_with("-instances"));
        if let Some(count) = study.all_settings().find(is_count).filter(|_| size) {
            let (problem, remedy) = ("is what `size: true` finds", "remove one of the two");
            return Err(InputError::new(&source.origin, &count.place, problem, remedy));
        }
        if rack_down && !size {
            let remedy = "add it, or give fixed fleets a `faults` file under `run`";
            return Err(InputError::new(&source.origin, "rack_down", "needs `size: true`", remedy));
        }
        Ok(SearchFile { study, slo, rules: Rules { size, rack_down, max_gpus } })
    }
}

/// Reads a `kind: Sweep` file.
pub fn read_sweep(source: &Source) -> Result<StudyFile, InputError> {
    let keys: SweepKeys = read_document(source, "Sweep")?;
    StudyFile::read(&source.origin, keys.run, "grid", keys.grid)
}

fn read_document<T: DeserializeOwned>(source: &Source, kind: &str) -> Result<T, InputError> {
    let error = |place, problem, remedy| InputError::new(&source.origin, place, problem, remedy);
    let mut document: Value = yaml::parse(&source.origin, &source.text)?;
    let mut take = |key| document.as_mapping_mut().and_then(|map| map.shift_remove(key));
    if take("kind").is_none_or(|stated| stated != kind) {
        let remedy = format!("start the file with `kind: {kind}`");
        return Err(error("kind", format!("expected `{kind}`"), remedy));
    }
    if take("format_version").is_some_and(|it| scalar_text(&it) != Some(FORMAT_VERSION.to_string()))
    {
        let problem = format!("this fleetwarp reads format {FORMAT_VERSION} alone");
        return Err(error("format_version", problem, "correct it, or upgrade fleetwarp".into()));
    }
    yaml::decode(&source.origin, "", document)
}

impl StudyFile {
    fn read(
        origin: &str,
        run: Mapping,
        place: &str,
        axes: Mapping,
    ) -> Result<StudyFile, InputError> {
        let reader = Reader { origin };
        let axes = reader.entries(place, axes)?.into_iter();
        let axes = axes.map(|(name, choices)| reader.axis(place, name, choices));
        let (labelled, axes): (Vec<Axis>, Vec<Choices>) = axes.collect::<Result<_, _>>()?;
        let points = axes.iter().try_fold(1usize, |all, choices| all.checked_mul(choices.len()));
        if points.is_none_or(|points| points > MAX_POINTS) {
            let problem = format!("has more than {MAX_POINTS} combinations");
            return Err(InputError::new(origin, place, problem, "split the study"));
        }
        let shared = reader.settings("run", run)?;
        let grid = Grid {
            origin: origin.to_owned(),
            shared: shared.iter().flat_map(Setting::arguments).collect(),
            axes: labelled,
        };
        let folder = Path::new(origin).parent().map(Path::to_owned).unwrap_or_default();
        let file = StudyFile { grid, folder, shared, axes };
        file.check_axes_take_effect().map(|()| file)
    }

    /// Refuses an axis that another setting would override, since its rows would be mislabelled.
    fn check_axes_take_effect(&self) -> Result<(), InputError> {
        for (index, axis) in self.axes.iter().enumerate() {
            for own in distinct_settings(axis) {
                let later = self.axes[index + 1..].iter().flat_map(distinct_settings);
                let earlier = self.axes[..index].iter().flat_map(distinct_settings);
                let repeated = later.clone().find(|it| it.name == own.name && own.name != "set");
                let outranking =
                    || self.shared.iter().chain(earlier).chain(later).find(|it| it.outranks(own));
                if let Some(other) = repeated.or_else(outranking) {
                    let problem = format!("is overridden by `{}`", other.place);
                    return Err(self.error(&own.place, problem, "remove one of the two"));
                }
            }
        }
        Ok(())
    }

    /// The settings in force at `point`. Of those for one flag, only the last is.
    pub fn in_force(&self, point: usize) -> Vec<&Setting> {
        let chosen = self.axes.iter().zip(self.grid.choices(point));
        let varied = chosen.flat_map(|(choices, at)| &choices[at]);
        let all: Vec<&Setting> = self.shared.iter().chain(varied).collect();
        let last: BTreeMap<_, _> = all.iter().map(|it| (it.flag.as_deref(), &it.place)).collect();
        let in_force = |it: &&Setting| it.flag.is_none() || last[&it.flag.as_deref()] == &it.place;
        all.iter().copied().filter(in_force).collect()
    }

    /// The command-line arguments of the run at `point`.
    pub fn arguments(&self, point: usize) -> Vec<String> {
        self.in_force(point).into_iter().flat_map(Setting::arguments).collect()
    }

    pub fn all_settings(&self) -> impl Iterator<Item = &Setting> {
        self.shared.iter().chain(self.axes.iter().flatten().flatten())
    }

    pub fn error(&self, place: &str, problem: impl Display, remedy: impl Display) -> InputError {
        InputError::new(&self.grid.origin, place, problem, remedy)
    }
}

/// The first setting of each name among the choices.
fn distinct_settings(choices: &Choices) -> impl Iterator<Item = &Setting> + Clone {
    let mut seen = BTreeSet::new();
    choices.iter().flatten().filter(move |setting| seen.insert(&setting.name))
}

impl Setting {
    /// Whether it is a flag that wins over the scenario key that `other` sets.
    fn outranks(&self, other: &Setting) -> bool {
        let counts = self.name == "num-instances" && other.name.ends_with(".replicas");
        !self.values.is_empty() && (counts || FLAGS_WITH_KEYS.contains(&(&self.name, &other.name)))
    }

    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let flag = self.flag.as_deref().unwrap_or("set");
        self.values.iter().map(move |value| match value {
            Some(value) => format!("--{flag}={value}"),
            None => format!("--{flag}"),
        })
    }
}

struct Reader<'a> {
    origin: &'a str,
}

impl Reader<'_> {
    fn axis(
        &self,
        parent: &str,
        name: String,
        choices: Value,
    ) -> Result<(Axis, Choices), InputError> {
        let place = format!("{parent}.{name}");
        if RESERVED_NAMES.contains(&name.as_str()) {
            return Err(self.error(&place, "is the name of a column of the results", "rename it"));
        }
        let plain = |value: Value| {
            Ok((self.json(&place, &value)?, vec![self.setting(parent, &name, value)?]))
        };
        let group = |(label, settings): (String, Value)| {
            let place = format!("{place}.{label}");
            let settings = self.settings(&place, yaml::decode(&self.origin, &place, settings)?)?;
            Ok((serde_json::Value::from(label), settings))
        };
        let labelled: Result<(Vec<_>, Choices), InputError> = match choices {
            Value::Sequence(values) => values.into_iter().map(plain).collect(),
            Value::Mapping(groups) => {
                self.entries(&place, groups)?.into_iter().map(group).collect()
            }
            _ => Ok(Default::default()),
        };
        let (labels, choices) = labelled?;
        if choices.is_empty() {
            let remedy = "give a list of values, or a map from names to groups of settings";
            return Err(self.error(&place, "has no choices", remedy));
        }
        Ok((Axis { name, labels }, choices))
    }

    fn settings(&self, place: &str, map: Mapping) -> Result<Vec<Setting>, InputError> {
        let entries = self.entries(place, map)?.into_iter();
        entries.map(|(key, value)| self.setting(place, &key, value)).collect()
    }

    fn setting(&self, parent: &str, key: &str, value: Value) -> Result<Setting, InputError> {
        let place = format!("{parent}.{key}");
        if key.contains('.') || TOP_LEVEL_KEYS.contains(&key) {
            let values = vec![Some(format!("{key}={}", self.in_yaml(&place, &value)?))];
            return Ok(Setting { place, name: key.to_owned(), flag: None, values });
        }
        let text = |value: &Value| match scalar_text(value) {
            Some(text) => Ok(Some(text)),
            None => Err(self.error(&place, "is not a flag's value", "give text or a number")),
        };
        let values = match &value {
            Value::Null | Value::Bool(false) => Vec::new(),
            Value::Bool(true) => vec![None],
            Value::Sequence(values) => values.iter().map(text).collect::<Result<_, _>>()?,
            value => vec![text(value)?],
        };
        let name = key.trim_start_matches('-').replace('_', "-");
        Ok(Setting { place, flag: (name != "set").then(|| name.clone()), name, values })
    }

    /// `value` as one line of YAML, with no quotes that it can do without.
    fn in_yaml(&self, place: &str, value: &Value) -> Result<String, InputError> {
        let reads_back =
            |text: &&str| serde_yaml::from_str(text).is_ok_and(|it: Value| it == *value);
        match value.as_str().filter(reads_back) {
            Some(plain) => Ok(plain.to_owned()),
            None => Ok(self.json(place, value)?.to_string()),
        }
    }

    fn json(&self, place: &str, value: &Value) -> Result<serde_json::Value, InputError> {
        serde_json::to_value(value)
            .map_err(|error| InputError::new(self.origin, place, error, "correct the value"))
    }

    fn entries(&self, place: &str, map: Mapping) -> Result<Vec<(String, Value)>, InputError> {
        let entry = |(key, value)| match scalar_text(&key) {
            Some(key) => Ok((key, value)),
            None => Err(self.error(place, "has a key that is not a name", "put it in quotes")),
        };
        map.into_iter().map(entry).collect()
    }

    fn error(&self, place: &str, problem: &str, remedy: &str) -> InputError {
        InputError::new(self.origin, place, problem, remedy)
    }
}

fn scalar_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sweep(body: &str) -> Result<StudyFile, InputError> {
        read_sweep(&Source { origin: "s.yaml".into(), text: format!("kind: Sweep\n{body}") })
    }

    #[test]
    fn the_last_axis_changes_fastest_and_a_later_setting_wins() {
        let grid = sweep(
            "run: {rate: 1, per_instance: true}\ngrid:\n  rate: [2, 3]\n  chip:\n    \
             a: {cluster.hardware: h100}\n    b: {model: '7', per_instance: false}\n    c: {}",
        );
        let grid = grid.unwrap();
        assert_eq!(grid.grid.points(), 6);
        assert_eq!(
            grid.arguments(0),
            ["--per-instance", "--rate=2", "--set=cluster.hardware=h100"]
        );
        assert_eq!(grid.arguments(4), ["--rate=3", "--set=model=\"7\""]);
        assert_eq!(grid.grid.covering_points().collect::<Vec<_>>(), [0, 3, 1, 2]);
    }

    #[test]
    fn a_bad_file_is_refused_at_its_place() {
        let huge: String = (0..19).map(|axis| format!("a{axis}: [1, 2], ")).collect();
        for (body, expected) in [
            ("format_version: 2", "s.yaml: format_version: this fleetwarp reads format 1"),
            ("run: {}\ngrid: {rate: 5}", "s.yaml: grid.rate: has no choices"),
            ("run: {}\ngrid: {rate: [{a: 1}]}", "s.yaml: grid.rate: is not a flag's value"),
            ("run: {}\ngrid: {chip: {a: 1}}", "s.yaml: grid.chip.a: invalid type"),
            ("run: {}\ngrid: {error: [1]}", "s.yaml: grid.error: is the name of a column"),
            (
                "run: {}\ngrid: {rate: [1], b: {c: {rate: 2}}}",
                "s.yaml: grid.rate: is overridden by `grid.b.c.rate`",
            ),
            (
                "run: {router_shards: 2}\ngrid: {router.shards: [1]}",
                "s.yaml: grid.router.shards: is overridden",
            ),
            (&format!("run: {{}}\ngrid: {{{huge}}}"), "s.yaml: grid: has more than"),
        ] {
            let error = sweep(body).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
