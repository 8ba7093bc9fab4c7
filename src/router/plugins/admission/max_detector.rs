//! Reads as the greatest of several detectors, each of which may be confined to a stage.

use std::collections::BTreeMap;

use crate::plugins::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    detectors: Vec<String>,
    #[serde(default)]
    stages: BTreeMap<String, Vec<Stage>>,
}

pub fn build(setup: &mut Setup) -> Built {
    let Parameters { detectors, stages } = setup.parameters()?;
    if detectors.is_empty() {
        return Err(setup.error("detectors", "is empty", "name at least one detector"));
    }
    for (name, stages) in &stages {
        if !detectors.contains(name) || stages.is_empty() || stages.contains(&Stage::Encode) {
            let remedy = "give one of `detectors` a list of `prefill` and `decode`";
            return Err(setup.error(&format!("stages.{name}"), "confines no detector", remedy));
        }
    }
    let mut sensors = Vec::new();
    for (index, name) in detectors.iter().enumerate() {
        let covers = |stage| stages.get(name).is_none_or(|listed| listed.contains(&stage));
        for mut sensor in setup.detector(&format!("detectors[{index}]"), name)? {
            let [prefill, decode] = sensor.stages;
            sensor.stages = [prefill && covers(Stage::Prefill), decode && covers(Stage::Decode)];
            sensors.push(sensor);
        }
    }
    Ok(vec![Role::CompositeDetector(sensors)])
}
