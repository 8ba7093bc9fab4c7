//! Which of a checkpoint's modules are quantised, and how.

use regex::Regex;

use super::format::Format;
use super::keys::Keys;
use crate::spec::InputError;

const METHODS: &str = "fp8, fbgemm_fp8, modelopt, mxfp4, compressed-tensors, awq or gptq";

/// Each library's name for the list of modules that stay in 16 bits.
const SKIP_LISTS: [&str; 4] =
    ["modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules"];

/// A checkpoint's `quantization_config`. The default quantises nothing.
#[derive(Default)]
pub struct Quantisation {
    skipped: Vec<Pattern>,
    /// Formats for particular modules. The first match wins.
    named: Vec<(Pattern, Format)>,
    /// The format of every other linear layer but the head.
    linear: Option<Format>,
    /// The KV cache format that vLLM's `auto` resolves to, if not the model's dtype.
    pub kv_cache: Option<&'static str>,
}

/// Picks out modules by their names in the checkpoint.
enum Pattern {
    /// Whole parts of a name, with a dot on each side.
    Parts(String),
    Regex(Regex),
}

impl Quantisation {
    pub fn read(keys: &Keys) -> Result<Quantisation, InputError> {
        let mut found = Quantisation::default();
        // Model Optimizer's older exports name no method.
        let unnamed = if keys.get("producer").is_some() { "modelopt" } else { "null" };
        match keys.text("quant_method")?.unwrap_or(unnamed).to_lowercase().as_str() {
            "fp8" | "fbgemm_fp8" => found.linear = Some(Format::fp8(keys, "weight_block_size")?),
            // vLLM has MXFP4 kernels for routed experts only.
            "mxfp4" => found.named.push((Pattern::parts("experts"), Format::plain("mxfp4"))),
            "awq" | "awq_marlin" | "gptq" | "gptq_marlin" => found.read_packed(keys)?,
            "compressed-tensors" | "compressed_tensors" => found.read_compressed(keys)?,
            "modelopt" | "modelopt_fp4" | "modelopt_mxfp8" | "modelopt_mixed" => {
                found.read_modelopt(keys.section("quantization")?.as_ref().unwrap_or(keys))?;
            }
            other => return Err(keys.unsupported("quant_method", other, METHODS)),
        }
        found.read_skip_lists(keys)?;
        Ok(found)
    }

    /// The format of the module that goes by any of `names`, unless it stays in 16 bits.
    pub fn of(&self, names: &[String]) -> Option<Format> {
        let dotted: Vec<String> = names.iter().map(|name| format!(".{name}.")).collect();
        let matches = |pattern: &Pattern| match pattern {
            Pattern::Parts(parts) => dotted.iter().any(|name| name.contains(parts)),
            Pattern::Regex(regex) => names.iter().any(|name| regex.is_match(name)),
        };
        if self.skipped.iter().any(matches) {
            return None;
        }
        let named = self.named.iter().find(|(pattern, _)| matches(pattern));
        let is_head = names.iter().any(|name| name == "lm_head");
        named.map(|(_, format)| *format).or(self.linear.filter(|_| !is_head))
    }

    /// The format that the checkpoint is known by.
    pub fn main_format(&self) -> Option<Format> {
        self.linear.or(self.named.first().map(|(_, format)| *format))
    }

    fn read_skip_lists(&mut self, keys: &Keys) -> Result<(), InputError> {
        for key in SKIP_LISTS {
            for text in keys.texts(key)? {
                self.skipped.push(Pattern::parse(keys, key, text)?);
            }
        }
        Ok(())
    }

    fn read_packed(&mut self, keys: &Keys) -> Result<(), InputError> {
        let format = Format::packed(keys)?;
        self.linear = Some(format);
        if keys.flag("lm_head")? == Some(true) {
            self.named.push((Pattern::parts("lm_head"), format));
        }
        let Some(rules) = keys.section("dynamic")? else { return Ok(()) };
        for rule in rules.names() {
            let Some(regex) = rule.strip_prefix("-:") else {
                return Err(keys.unsupported("dynamic", rule, "only `-:` rules there"));
            };
            self.skipped.push(Pattern::regex(keys, "dynamic", regex)?);
        }
        Ok(())
    }

    fn read_compressed(&mut self, keys: &Keys) -> Result<(), InputError> {
        if let Some(sparsity) = keys.section("sparsity_config")?
            && let Some(format) = sparsity.text("format")?.filter(|format| *format != "dense")
        {
            return Err(sparsity.unsupported("format", format, "dense weights"));
        }
        for (_, group) in subsections(keys, "config_groups")? {
            let format = Format::compressed(&group)?;
            for target in group.texts("targets")? {
                match target {
                    "Linear" => self.linear = Some(format),
                    _ => self.named.push((Pattern::parse(&group, "targets", target)?, format)),
                }
            }
        }
        self.read_kv_scheme(keys)
    }

    fn read_modelopt(&mut self, keys: &Keys) -> Result<(), InputError> {
        if keys.text("quant_algo")? == Some("MIXED_PRECISION") {
            for (name, layer) in subsections(keys, "quantized_layers")? {
                self.named.push((Pattern::parts(name), Format::modelopt(&layer)?));
            }
        } else {
            self.linear = Some(Format::modelopt(keys)?);
        }
        let key = "kv_cache_quant_algo";
        self.kv_cache = match keys.text(key)?.map(str::to_uppercase).as_deref() {
            None => None,
            Some("FP8") => Some("fp8"),
            Some("NVFP4") => Some("nvfp4"),
            Some(other) => return Err(keys.unsupported(key, other, "FP8 or NVFP4")),
        };
        self.read_kv_scheme(keys)?;
        self.read_skip_lists(keys)
    }

    fn read_kv_scheme(&mut self, keys: &Keys) -> Result<(), InputError> {
        let key = "kv_cache_scheme";
        let Some(scheme) = keys.section(key)? else { return Ok(()) };
        self.kv_cache = match (scheme.text("type")?.unwrap_or("int"), scheme.size("num_bits")?) {
            ("float", 8) => Some("fp8"),
            ("float", 4) => Some("nvfp4"),
            (kind, bits) => return Err(keys.unsupported(key, format!("{kind}{bits}"), "FP8 KV")),
        };
        Ok(())
    }
}

/// The objects inside the object at `key`, with their names.
fn subsections<'a>(keys: &Keys<'a>, key: &str) -> Result<Vec<(&'a str, Keys<'a>)>, InputError> {
    let Some(outer) = keys.section(key)? else { return Ok(Vec::new()) };
    let inner = |name| outer.section(name).map(|keys| Some((name, keys?))).transpose();
    outer.names().filter_map(inner).collect()
}

impl Pattern {
    /// A regular expression after `re:`, a name with wildcards, or part of a name.
    fn parse(keys: &Keys, key: &str, text: &str) -> Result<Pattern, InputError> {
        match text.strip_prefix("re:") {
            Some(regex) => Pattern::regex(keys, key, regex),
            None if text.contains('*') => {
                let pieces: Vec<String> = text.split('*').map(regex::escape).collect();
                Pattern::regex(keys, key, &format!(r"{}(\.|$)", pieces.join(".*")))
            }
            None => Ok(Pattern::parts(text)),
        }
    }

    fn parts(text: &str) -> Pattern {
        Pattern::Parts(format!(".{}.", text.trim_matches('.')))
    }

    /// Anchored at the start only, like Python's `re.match`.
    fn regex(keys: &Keys, key: &str, regex: &str) -> Result<Pattern, InputError> {
        Regex::new(&format!("^(?:{regex})")).map(Pattern::Regex).map_err(|_| {
            let problem = format!("`{regex}` cannot be read as a regular expression");
            keys.error(key, problem, "write it without look-around, or list the modules")
        })
    }
}
