//! Reads command lines that were written for BLIS, and says what became of the flags that are gone.

use std::ffi::OsString;

use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, Command};

/// Flags of BLIS that are not taken, most of them of its older generation, with what takes their place.
const REPLACED: &[(&str, &str)] = &[
    ("model", "set the scenario's `model`"),
    ("hardware", "set the scenario's `cluster.hardware`"),
    ("tp", "use --set pools.0.parallel.tp=N"),
    ("dp", "use --set pools.0.parallel.dp=N"),
    ("enable-expert-parallel", "use --set pools.0.parallel.enable_expert_parallel=true"),
    ("moe-comm-backend", "use --set pools.0.engine.all2all_backend=NAME"),
    ("model-config-folder", "give the path of the config.json as the scenario's `model`"),
    ("hardware-config", "put the chip in a catalog, and pass --catalog"),
    (
        "latency-model alpha-coeffs beta-coeffs prefill-latency-model decode-latency-model",
        "steps are priced from the scenario's `coefficients`, found in --registry",
    ),
    ("total-kv-blocks", "use --set pools.0.engine.kv_cache_memory_bytes=BYTES"),
    ("block-size-in-tokens", "use --set pools.0.engine.block_size=N"),
    ("max-num-seqs max-num-running-reqs", "use --set pools.0.engine.max_num_seqs=N"),
    (
        "max-num-batched-tokens max-num-scheduled-tokens",
        "use --set pools.0.engine.max_num_batched_tokens=N",
    ),
    ("long-prefill-token-threshold", "use --set pools.0.engine.long_prefill_token_threshold=N"),
    ("max-model-len", "use --set pools.0.engine.max_model_len=N"),
    ("gpu-memory-utilization", "use --set pools.0.engine.gpu_memory_utilization=SHARE"),
    (
        "kv-transfer-bandwidth kv-transfer-base-latency",
        "offload is priced from the catalog's devices; use --kv-offload-config",
    ),
    (
        "admission-policy token-bucket-capacity token-bucket-refill-rate",
        "configure admission or `flowControl` in --router-config",
    ),
    ("admission-latency routing-latency", "use --gateway-latency or --network-latency"),
    (
        "routing-policy routing-scorers lora-scorer-weight prefill-routing-scorers \
         decode-routing-scorers",
        "list the scorers and the picker in --router-config",
    ),
    (
        "snapshot-refresh-interval",
        "put --refresh-metrics-interval in the scenario's `router.epp_flags`",
    ),
    ("cache-signal-delay", "use --kv-event-delay"),
    (
        "flow-control dispatch-order max-gateway-queue-depth per-band-capacity fairness-policy \
         usage-limit-threshold request-ttl queue-shedding dispatch-tick-interval in-flight-eviction",
        "turn on the `flowControl` feature gate, and fill in its block, in --router-config",
    ),
    (
        "saturation-detector queue-depth-threshold kv-cache-util-threshold max-concurrency",
        "configure a saturation detector plugin in --router-config",
    ),
    ("slo-targets", "give the workload's clients `slo_target_us`"),
    ("pd-decider pd-prefix-threshold", "configure a P/D decider plugin in --router-config"),
    (
        "pd-transfer-bandwidth pd-transfer-base-latency",
        "transfers are priced from the scenario's `cluster.fabric`",
    ),
    (
        "prefill-tp decode-tp prefill-hardware decode-hardware prefill-max-model-len \
         decode-max-model-len",
        "give the scenario a prefill pool and a decode pool, each with its own settings",
    ),
    (
        "prefill-decode-instances encode-instances encode-decider",
        "only colocated, prefill and decode pools are simulated; use --num-instances, \
         --prefill-instances and --decode-instances",
    ),
    ("output view from-result", "use --format and --metrics-path"),
    ("catalog-overlay registry-overlay", "use --catalog or --registry"),
];
const OBSERVE: &str = "`observe` drives a real server, which fleetwarp does not do; \
    record a log with your load generator or gateway, and pass it to `fleetwarp replay --trace`";

/// What to say in place of `error`, if it is about a flag or a command of BLIS.
pub fn replacement(error: &clap::Error) -> Option<String> {
    let named = |kind| error.get(kind).map(ToString::to_string);
    match error.kind() {
        ErrorKind::InvalidSubcommand => {
            (named(ContextKind::InvalidSubcommand)? == "observe").then(|| OBSERVE.to_owned())
        }
        ErrorKind::UnknownArgument => {
            let flag = named(ContextKind::InvalidArg)?;
            let name = flag.strip_prefix("--")?.split('=').next()?;
            let has_it = |(names, _): &&(&str, _)| names.split_whitespace().any(|it| it == name);
            let (_, remedy) = REPLACED.iter().find(has_it)?;
            Some(format!("--{name}: is a flag of BLIS that fleetwarp does not take; {remedy}"))
        }
        _ => None,
    }
}

/// BLIS also takes a switch as `--name=true` or `--name=false`.
pub fn plain_switches(
    words: impl Iterator<Item = OsString>,
    command: fn() -> Command,
) -> Vec<OsString> {
    let mut plain: Vec<OsString> = Vec::new();
    for word in words {
        let switch = word.to_str().and_then(|word| word.split_once('=')).filter(|(flag, _)| {
            flag.strip_prefix("--").is_some_and(|name| is_switch(&command(), name))
        });
        match switch {
            Some((flag, "true" | "True" | "TRUE" | "t" | "T" | "1")) => plain.push(flag.into()),
            Some((flag, "false" | "False" | "FALSE" | "f" | "F" | "0")) => {
                plain.retain(|earlier| earlier != flag);
            }
            _ => plain.push(word),
        }
    }
    plain
}

fn is_switch(command: &Command, name: &str) -> bool {
    let mut flags = command.get_arguments().filter(|flag| flag.get_long() == Some(name));
    flags.any(|flag| matches!(flag.get_action(), ArgAction::SetTrue))
        || command.get_subcommands().any(|command| is_switch(command, name))
}
