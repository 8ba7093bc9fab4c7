//! Requests simulated a second by the whole command, in each layout and with each executor.

use std::process::{Command, Stdio};

use criterion::{Criterion, SamplingMode, Throughput};

const REQUESTS: u64 = 102_400;
const LAYOUTS: [(&str, &str); 3] = [
    ("one-router", ""),
    ("replicas", "--router-shards 4 --router-layout replicas"),
    ("cells", "--router-shards 16 --router-layout cells"),
];

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for (layout, flags) in LAYOUTS {
        let mut group = criterion.benchmark_group(layout);
        group.throughput(Throughput::Elements(REQUESTS));
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        for executor in ["sequential", "time-warp"] {
            let line = format!(
                "run --scenario llama-70b-4096-h100 --num-requests {REQUESTS} \
                 --executor {executor} {flags}"
            );
            let mut command = Command::new(env!("CARGO_BIN_EXE_fleetwarp"));
            command.args(line.split_whitespace()).stdout(Stdio::null());
            group.bench_function(executor, |bencher| {
                bencher.iter(|| assert!(command.status().expect("the binary runs").success()));
            });
        }
    }
    criterion.final_summary();
}
