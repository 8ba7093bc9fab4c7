//! A scenario's file with its edits made, in a form that can be saved in any folder.

use std::path::Path;

use fleetwarp_base::InputError;
use serde_yaml::{Mapping, Value};

use super::Sources;
use super::reader::Reader;
use crate::Source;

/// The keys that name files, by document.
const FILE_KEYS: [&[&str]; 2] = [
    &[
        "model",
        "workload.spec",
        "autoscaling.policy_config",
        "autoscaling.scaled_objects",
        "faults",
    ],
    &["router.endpoint_picker_config", "router.manifests"],
];

/// A scenario that can be saved in any folder.
pub struct PortableScenario {
    pub text: String,
    /// The built-in files that it names, to be saved beside it. Each `origin` is a file's name.
    pub companions: Vec<Source>,
}

impl PortableScenario {
    pub fn of(sources: &Sources) -> Result<PortableScenario, InputError> {
        let (reader, documents) = Reader::open(sources)?;
        let (mut texts, mut companions) = (Vec::new(), Vec::new());
        let documents = documents.into_iter().zip(["Scenario", "Deployment"]).zip(FILE_KEYS);
        for ((mut document, kind), places) in documents {
            for place in places {
                for path in paths_at(&mut document, place) {
                    *path = relocate(reader.file(place, path)?, &reader.base, &mut companions);
                }
            }
            let mut whole = Mapping::from_iter([("kind".into(), kind.into())]);
            whole.extend(document.as_mapping().cloned().unwrap_or_default());
            texts.push(serde_yaml::to_string(&whole).expect("what YAML read, it can write"));
        }
        Ok(PortableScenario { text: texts.join("---\n"), companions })
    }
}

fn paths_at<'v>(document: &'v mut Value, place: &str) -> Vec<&'v mut String> {
    let values = match place.split('.').try_fold(document, |value, key| value.get_mut(key)) {
        Some(Value::Sequence(list)) => list.iter_mut().collect(),
        single => Vec::from_iter(single),
    };
    let texts = values
        .into_iter()
        .filter_map(|it| if let Value::String(it) = it { Some(it) } else { None });
    texts.filter(|text| place != "model" || text.ends_with(".json")).collect()
}

/// A path to `file` that holds from any folder that `companions` are saved in.
fn relocate(file: Source, base: &Path, companions: &mut Vec<Source>) -> String {
    let on_disk = std::path::absolute(base.join(&file.origin)).ok().filter(|path| path.is_file());
    on_disk.as_deref().map(Path::display).map(|path| path.to_string()).unwrap_or_else(|| {
        let name = file.origin.replace([' ', '/'], "-");
        companions.push(Source { origin: name.clone(), text: file.text });
        name
    })
}
