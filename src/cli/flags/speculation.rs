//! How many of a drafter's tokens pass. Each flag sets a key of the scenario's `acceptance`.

#[derive(clap::Args)]
pub struct SpeculationFlags {
    /// The mean share of a drafter's tokens that pass, in place of the scenario's `acceptance`
    #[arg(long, value_name = "SHARE", conflicts_with = "speculative_acceptance_length")]
    speculative_acceptance_rate: Option<f64>,
    /// The same, as the mean tokens that a step gains
    #[arg(long, value_name = "TOKENS")]
    speculative_acceptance_length: Option<f64>,
    /// Where no acceptance is stated, take the registry's profile with thinking on, or off
    #[arg(long, value_name = "MODE", value_parser = ["on", "off"])]
    speculative_thinking: Option<String>,
    /// The kind of text of that profile, such as coding [default: the workload's]
    #[arg(long, value_name = "NAME", value_parser = category)]
    speculative_category: Option<String>,
    /// The kind to take if the registry has no profile of that one
    #[arg(long, value_name = "NAME", value_parser = category)]
    speculative_fallback_category: Option<String>,
}

impl SpeculationFlags {
    /// Each as a value of `--set`.
    pub fn overrides(self) -> impl Iterator<Item = String> {
        let quoted = |name: String| format!("'{name}'");
        let keys = [
            (
                "value",
                self.speculative_acceptance_rate.map(|it| format!("{{acceptance_rate: {it}}}")),
            ),
            (
                "value",
                self.speculative_acceptance_length.map(|it| format!("{{acceptance_length: {it}}}")),
            ),
            ("thinking", self.speculative_thinking),
            ("category", self.speculative_category.map(quoted)),
            ("fallback_category", self.speculative_fallback_category.map(quoted)),
        ];
        keys.into_iter().filter_map(|(key, value)| Some(format!("acceptance.{key}={}", value?)))
    }
}

fn category(text: &str) -> Result<String, &'static str> {
    let is_allowed = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '-');
    let is_name = !text.is_empty() && text.chars().all(is_allowed);
    is_name.then(|| text.to_owned()).ok_or("use lower-case letters, digits, `_` and `-`")
}
