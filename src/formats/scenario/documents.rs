//! A scenario's documents with its overrides applied, for those who resize it or write it out.

use std::path::Path;

use serde_yaml::{Mapping, Value};

use super::reader::Reader;
use super::{ScenarioRequest, split_documents};
use crate::base::InputError;
use crate::formats::Source;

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

/// They are not checked, so the fleet need not fit on the cluster.
pub struct ScenarioDocuments {
    reader: Reader,
    documents: [Value; 2],
}

/// A scenario that can be saved in any folder.
pub struct PortableScenario {
    pub text: String,
    /// The built-in files that it names, to be saved beside it. Each `origin` is a file's name.
    pub companions: Vec<Source>,
}

impl ScenarioDocuments {
    pub fn load(request: &ScenarioRequest) -> Result<ScenarioDocuments, InputError> {
        let (mut reader, text) = Reader::open(request)?;
        let [mut scenario, mut deployment] = split_documents(&reader, &text)?;
        for setting in request.overrides {
            reader.overrides.apply(setting, &mut scenario, &mut deployment)?;
        }
        Ok(ScenarioDocuments { reader, documents: [scenario, deployment] })
    }

    /// The `nodes` of each pool, or 0 where that is not a count.
    pub fn pool_nodes(&self) -> Vec<u32> {
        let pools = self.documents[1]["pools"].as_sequence().into_iter().flatten();
        pools.map(|pool| count(&pool["nodes"])).collect()
    }

    pub fn cluster_nodes(&self) -> u32 {
        count(&self.documents[0]["cluster"]["nodes"])
    }

    pub fn has_fabric(&self) -> bool {
        !self.documents[0]["cluster"]["fabric"].is_null()
    }

    pub fn into_portable(self) -> Result<PortableScenario, InputError> {
        let (mut texts, mut companions) = (Vec::new(), Vec::new());
        let documents = self.documents.into_iter().zip(["Scenario", "Deployment"]).zip(FILE_KEYS);
        for ((mut document, kind), places) in documents {
            for place in places {
                for path in paths_at(&mut document, place) {
                    *path = relocate(self.reader.file(place, path)?, &mut companions);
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
fn relocate(file: Source, companions: &mut Vec<Source>) -> String {
    let on_disk = std::path::absolute(&file.origin).ok().filter(|path| path.is_file());
    on_disk.as_deref().map(Path::display).map(|path| path.to_string()).unwrap_or_else(|| {
        let name = file.origin.replace([' ', '/'], "-");
        companions.push(Source { origin: name.clone(), text: file.text });
        name
    })
}

fn count(value: &Value) -> u32 {
    value.as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0)
}
