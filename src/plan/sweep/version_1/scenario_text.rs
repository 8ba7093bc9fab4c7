//! A scenario as version 1 hashed it: the `Debug` text of the types that it had.
//!
//! It is made from the text of the present types, so a change to those needs its inverse here. The
//! stored journals' tests fail without it. A wrong text finds no line, and never another run's.

use crate::formats::Scenario;

/// The engine's keys that version 1 did not have.
const LATER_KEYS: [&str; 11] = [
    "num_gpu_blocks_override",
    "enable_extensible_kv_cache",
    "scheduler_reserve_full_isl",
    "pp_microbatch_min_tokens",
    "performance_mode",
    "renderer_num_workers",
    "api_server_count",
    "dtype",
    "enforce_eager",
    "optimization_level",
    "limit_mm_per_prompt",
];
const ENGINE: &str = "StatedEngine { ";

/// Version 1 warned of any `engine_version` but its own, and quoted the key and the value as they
/// were written. A scenario does not keep those, so there is a text for each way to write them.
pub fn candidates(scenario: &Scenario, overrides: &[String]) -> Vec<String> {
    let warning = |version: &str| format!("vLLM {version} is scheduled as 0.32.0 would be");
    let mut scenario = scenario.clone();
    for text in &mut scenario.warnings {
        if let Some((start, _)) = text.split_once(" is not known, and gets the defaults")
            && let Some((place, version)) = start.rsplit_once("vLLM ")
        {
            *text = format!("{place}{}", warning(version));
        }
    }
    let mut texts = vec![text_of(&scenario)];
    let numbers = format!("{:?}", scenario.release).replace(", ", ".");
    let numbers = numbers.trim_matches(|it: char| !it.is_ascii_digit());
    let flags = overrides.iter().filter(|it| it.starts_with("engine"));
    for origin in flags.map(|it| format!("--set {it}")).chain([scenario.origin.clone()]) {
        for key in ["engine_version", "engine.version"] {
            for version in [numbers.to_owned(), format!("v{numbers}")] {
                for at in 0..=scenario.warnings.len() {
                    scenario.warnings.insert(at, format!("{origin}: {key}: {}", warning(&version)));
                    texts.push(text_of(&scenario));
                    scenario.warnings.remove(at);
                }
            }
        }
    }
    texts
}

fn text_of(scenario: &Scenario) -> String {
    let mut text = format!("Ok(Ok({scenario:?}))");
    if let Some(files) = &scenario.model_config {
        text = text.replace(&format!("{files:?}"), &format!("{:?}", files.description));
    }
    let parts = text.split(ENGINE).map(|part| engine(part).unwrap_or_else(|| part.to_owned()));
    Vec::from_iter(parts).join(ENGINE)
}

/// `text` starts with the fields of a pool's engine.
fn engine(text: &str) -> Option<String> {
    let (keys, rest) = text.split_once(", kv_format: ")?;
    let (formats, rest) = rest.split_once(", quantization: ")?;
    let (method, rest) = rest.split_once(", drafter: ")?;
    let (drafter, rest) = rest.split_once(", all2all_backend: ")?;
    let (backend, rest) = rest.split_once(", redundant_experts: ")?;
    let (experts, rest) = rest.split_once(", ")?;

    let without = |keys: String, key: &&str| keys.replacen(&format!(", {key}: None"), "", 1);
    let keys = LATER_KEYS.iter().chain(&["all2all_backend"]).fold(keys.to_owned(), without);
    let keys = keys
        .replace(", dcp_comm_backend", &format!(", all2all_backend: {backend}, dcp_comm_backend"));
    let experts = experts.strip_prefix("Some(").map_or("0", |it| it.trim_end_matches(')'));
    let quantization = match method.split('"').nth(1) {
        Some("fp8" | "fbgemm_fp8") => "Some(Fp8)",
        Some("int8") => "Some(Int8)",
        Some("nvfp4" | "modelopt_fp4") => "Some(Nvfp4)",
        Some("mxfp4") => "Some(Mxfp4)",
        Some("int4" | "awq" | "awq_marlin" | "gptq" | "gptq_marlin") => "Some(Int4)",
        _ => "None",
    };
    Some(format!(
        "{keys}, kv_format: {formats}, quantization: {quantization}, drafter: {drafter}, \
         redundant_experts: {experts}, {rest}"
    ))
}
