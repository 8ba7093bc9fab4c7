//! Moves of KV cache. A token of the fleet's model has 327,680 bytes.

use fleetwarp_base::testing::assert_refused;

use super::toy::{ATTENTION, variant};
use super::*;

fn with_tp(tp: u32) -> PricedPool {
    build(FLEET, &[&format!("pools.0.parallel.tp={tp}"), "pools.0.replicas=1"]).unwrap()
}

#[test]
fn a_handoff_is_as_fast_as_its_narrower_side() {
    let [four, eight, sixteen] = [4, 8, 16].map(with_tp);
    let time = |from, to| Handoff::between(from, to, false).time(10_000).micros() as f64;
    assert_eq!(time(&four, &four), (3_276_800_000.0 / 4.0 / four.links.across_nodes.rate).round());
    assert_eq!([time(&four, &eight), time(&eight, &four)], [time(&four, &four); 2]);
    assert!((2.0 * time(&eight, &eight) - time(&four, &four)).abs() <= 1.0);
    // Sixteen GPUs hold each of the eight KV heads twice, so each is sent twice.
    assert_eq!(Handoff::between(&four, &sixteen, false).bytes(1), 2 * 327_680);

    let near = Handoff::between(&four, &four, true);
    assert!((near.time(10_000).micros() as f64) < time(&four, &four) / 5.0);
    assert_eq!(near.time(0).micros(), 0);
    assert_eq!(near.time(1).micros() as f64, four.links.within_node.latency_us.round());
}

#[test]
fn a_windowed_layer_hands_over_only_its_window() {
    let window = (ATTENTION, "kind: swa, window: 100, n_q: 4, n_kv: 2, d_h: 250");
    let pool = variant(&[window], "", &[]).unwrap();
    let handoff = Handoff::between(&pool, &pool, true);
    assert_eq!([handoff.bytes(40), handoff.bytes(4000)], [800_000, 2_000_000]);
}

#[test]
fn a_tier_runs_at_the_slower_of_its_device_and_the_host_link() {
    let (catalog, scenario) = (Catalog::open(None).unwrap(), load(FLEET, &[]).unwrap());
    let device = catalog.storage(&scenario.origin, "tier", "nvme_gen4").unwrap();
    let pool = variant(&[], "host_link_bandwidth=6400", &[]).unwrap();
    let tier = TierLink::new(&pool, &device);
    assert_eq!(tier.block_bytes(), 320_000);
    let times = [tier.read(100), tier.write(100), tier.read(1), tier.read(0)];
    assert_eq!(times.map(|time| time.micros()), [2500, 3200, 80, 0]);
    assert_refused(
        catalog.storage(&scenario.origin, "tier", "tape"),
        &["tier: `tape`", "cpu_dram"],
    );
}
