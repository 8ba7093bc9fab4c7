//! Finds the Hugging Face config of a row's model.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fleetwarp_base::InputError;

use crate::catalog::ModelFiles;
use crate::hf;

const FLAG: &str = "‹hf_configs›";
/// What a quantised checkpoint adds to the name of the model that it was made from.
const FORMAT_SUFFIXES: [&str; 10] =
    ["dynamic", "block", "fp8", "fp4", "nvfp4", "mxfp4", "int4", "int8", "awq", "bf16"];
/// Models that were trained further without a change of shape.
const SAME_SHAPE: [(&str, &str); 1] = [("Llama-3.3-70B-Instruct", "Llama-3.1-70B-Instruct")];

#[derive(Clone)]
pub struct Checkpoint {
    pub config: PathBuf,
    /// The name of the model whose config stands in for a missing one.
    pub borrowed_from: Option<String>,
    /// Whether the config is the checkpoint's own and says which layers are quantised.
    pub states_formats: bool,
}

pub struct Checkpoints<'a> {
    folder: &'a Path,
    found: HashMap<String, Result<Checkpoint, InputError>>,
}

impl Checkpoints<'_> {
    pub fn open(folder: &Path) -> Result<Checkpoints<'_>, InputError> {
        if !folder.is_dir() {
            let remedy = "name a folder that holds a `NAME/config.json` for each model";
            return Err(InputError::new(FLAG, folder.display(), "is not a folder", remedy));
        }
        Ok(Checkpoints { folder, found: HashMap::new() })
    }

    pub fn get(&mut self, model: &str) -> Result<Checkpoint, InputError> {
        self.found.entry(model.to_owned()).or_insert_with(|| find(self.folder, model)).clone()
    }
}

fn find(folder: &Path, model: &str) -> Result<Checkpoint, InputError> {
    let own = relatives(model).next().unwrap_or(model);
    let config_of = |name: &str| folder.join(name).join("config.json");
    let name = relatives(model).find(|name| config_of(name).is_file()).ok_or_else(|| {
        let problem = format!("has no `{own}/config.json`");
        InputError::new(FLAG, folder.display(), problem, "copy it from the model's repository")
    })?;
    Ok(Checkpoint {
        config: config_of(name),
        borrowed_from: (name != own).then(|| name.to_owned()),
        states_formats: name == own && hf::is_quantised(&ModelFiles::read(&config_of(name))?)?,
    })
}

/// The name of the model that `model` is a quantised or further trained form of, or else its own.
pub fn base_model(model: &str) -> &str {
    relatives(model).last().unwrap_or(model)
}

/// The name after the slash, and then those of the models that have its shape.
fn relatives(model: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(model.rsplit(['/', '\\']).next(), |name| relative(name))
}

/// The next model to try that has the shape of `name`.
fn relative(name: &str) -> Option<&str> {
    let is_format = |suffix: &str| FORMAT_SUFFIXES.contains(&suffix.to_lowercase().as_str());
    match name.rsplit_once('-') {
        Some((base, suffix)) if is_format(suffix) => Some(base),
        _ => SAME_SHAPE.iter().find(|(later, _)| *later == name).map(|(_, earlier)| *earlier),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::built_in;
    use fleetwarp_base::testing::folder_with;

    #[test]
    fn a_checkpoints_formats_may_lie_beside_its_config() {
        let config = built_in("catalog/models/qwen3-8b/config.json");
        let folder = folder_with(&[("Small/config.json", &config)]);
        let states = || find(folder.path(), "org/Small").unwrap().states_formats;
        assert!(!states());
        let declared = r#"{"quantization": {"quant_algo": "NVFP4"}}"#;
        std::fs::write(folder.path().join("Small/hf_quant_config.json"), declared).unwrap();
        assert!(states());
    }
}
