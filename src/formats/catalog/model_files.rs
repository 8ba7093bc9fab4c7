//! The files that describe one model.

use std::path::Path;

use fleetwarp_base::InputError;

use crate::Source;
use crate::source::Folder;

/// Where Model Optimizer, AutoGPTQ and AutoAWQ may keep a checkpoint's quantisation.
const QUANTISATION_FILES: [&str; 3] =
    ["hf_quant_config.json", "quantize_config.json", "quant_config.json"];

/// A graph file or a Hugging Face config, with the file beside a config that gives its formats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelFiles {
    pub description: Source,
    pub quantisation: Option<Source>,
}

impl ModelFiles {
    pub fn read(path: &Path) -> Result<ModelFiles, InputError> {
        ModelFiles::in_folder(&Folder::at(Path::new("")), &path.to_string_lossy())
    }

    /// Whether the description is a Hugging Face config, and not a graph.
    pub fn is_config(&self) -> bool {
        self.description.origin.to_lowercase().ends_with(".json")
    }

    /// A config under another name than `config.json` may share its folder with other models'
    /// files, so nothing beside it is read.
    pub(crate) fn in_folder(folder: &Folder, file: &str) -> Result<Self, InputError> {
        let home = file.trim_end_matches(|letter| !std::path::is_separator(letter));
        let is_checkpoint = file[home.len()..].eq_ignore_ascii_case("config.json");
        let beside = QUANTISATION_FILES.map(|name| format!("{home}{name}"));
        let beside = beside.iter().find(|file| is_checkpoint && folder.contains(file));
        Ok(ModelFiles {
            description: folder.read(file)?,
            quantisation: beside.map(|file| folder.read(file)).transpose()?,
        })
    }
}

impl From<Source> for ModelFiles {
    fn from(description: Source) -> ModelFiles {
        ModelFiles { description, quantisation: None }
    }
}
