# Typical figures for each class of device, not measurements of one. They are restated from the BLIS
# catalog (Apache-2.0), so that results compare.
cpu_dram: {read_bandwidth_mb_s: 20000, write_bandwidth_mb_s: 20000, base_latency_us: 1}
nvme_gen4: {read_bandwidth_mb_s: 7000, write_bandwidth_mb_s: 5000, base_latency_us: 80}
nvme_gen3: {read_bandwidth_mb_s: 3500, write_bandwidth_mb_s: 3000, base_latency_us: 100}
sata_ssd: {read_bandwidth_mb_s: 550, write_bandwidth_mb_s: 500, base_latency_us: 150}
s3: {read_bandwidth_mb_s: 1000, write_bandwidth_mb_s: 1000, base_latency_us: 30000}
