//! A grid of runs: every combination of some choices.

use std::path::Path;

use fleetwarp_formats::scenario::Sources;
use serde_json::{Map, Value};

/// The runs of a sweep, by where each is read from.
pub trait Study: Sync {
    fn grid(&self) -> &Grid;

    /// Where the paths of its runs start.
    fn folder(&self) -> &Path;

    /// The run at `point`, or what is wrong with its settings.
    fn sources(&self, point: usize) -> Result<Sources, String>;

    /// The settings at `point`, in words that are equal only if the settings are.
    fn settings(&self, point: usize) -> Vec<String>;

    /// `message`, with the settings and files that it names spelled as the study spells them.
    fn respell(&self, message: &str) -> String;
}

#[derive(Debug)]
pub struct Grid {
    pub origin: String,
    /// The settings that all runs share, in words.
    pub shared: Vec<String>,
    pub axes: Vec<Axis>,
}

#[derive(Debug)]
pub struct Axis {
    pub name: String,
    /// What results call each choice: its value, or the name of a group of settings. Never empty.
    pub labels: Vec<Value>,
}

impl Grid {
    /// How many combinations there are.
    pub fn points(&self) -> usize {
        self.axes.iter().map(|axis| axis.labels.len()).product()
    }

    /// The index of each axis's label at `point`. The last axis changes fastest.
    pub fn choices(&self, point: usize) -> impl Iterator<Item = usize> {
        let mut stride = self.points();
        self.axes.iter().map(move |axis| {
            stride /= axis.labels.len();
            point / stride % axis.labels.len()
        })
    }

    /// The first point, and those that differ from it on one axis. Together they use every choice.
    pub fn covering_points(&self) -> impl Iterator<Item = usize> {
        let mut stride = self.points();
        let others = self.axes.iter().flat_map(move |axis| {
            stride /= axis.labels.len();
            (stride..stride * axis.labels.len()).step_by(stride)
        });
        std::iter::once(0).chain(others)
    }

    /// Each axis's name for a table: the last key of its path, unless another axis ends alike.
    pub fn headings(&self) -> impl Iterator<Item = String> {
        let last_key = |axis: &Axis| axis.name.rsplit('.').next().unwrap_or_default().to_owned();
        self.axes.iter().map(move |axis| {
            let alike = self.axes.iter().filter(|other| last_key(other) == last_key(axis));
            if alike.count() > 1 { axis.name.clone() } else { last_key(axis) }
        })
    }

    /// Each axis's name and label at `point`.
    pub fn labels(&self, point: usize) -> Map<String, Value> {
        let choices = self.axes.iter().zip(self.choices(point));
        choices.map(|(axis, choice)| (axis.name.clone(), axis.labels[choice].clone())).collect()
    }
}

/// A choice's label, without quotes if it is text.
pub fn label_text(label: &Value) -> String {
    label.as_str().map_or_else(|| label.to_string(), str::to_owned)
}
