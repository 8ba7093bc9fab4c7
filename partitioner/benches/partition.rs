//! Times the partition of 100,000 processes in each shape.

#[path = "../tests/shapes/mod.rs"]
mod shapes;

use std::time::Duration;

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let graphs = [
        ("star", shapes::cells(1, 1, 100_000, 30)),
        ("four hubs", shapes::cells(1, 4, 100_000, 30)),
        ("250 cells", shapes::cells(250, 1, 400, 30)),
        ("grid", shapes::grid(317)),
        ("random", shapes::random(100_000)),
    ];
    for (name, graph) in &graphs {
        for workers in [2, 32] {
            criterion.bench_function(&format!("{name} on {workers}"), |bencher| {
                bencher.iter(|| graph.partition(workers));
            });
        }
    }
    criterion.final_summary();
}
