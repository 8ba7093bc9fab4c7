#!/usr/bin/env python3
"""Measure fleetwarp's speed and memory, as Markdown tables.

Whole processes are timed, the commands under comparison take turns, and each ratio is the median
over the rounds, because absolute times drift. Run it on Linux with nothing else running, after
`cargo build --release --workspace`.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from timing import (
    Sample,
    beside_busy_processes,
    header,
    measure,
    median_wall,
    on_cores,
    row,
    spread,
    take_turns,
    wall_ratio,
)

SCRIPTS = Path(__file__).resolve().parent
RELEASE = SCRIPTS.parent / "target/release"
LAYOUTS = {
    "one router": "",
    "4 replicas": "--router-shards 4 --router-layout replicas",
    "16 cells": "--router-shards 16 --router-layout cells",
}
MILLION = 1_000_000
# Only `scaling` runs these, each with its own number of requests.
OTHER_FLEETS = {
    "16 cells under a hub": ("--router-shards 16 --router-layout hub", MILLION),
    "DeepSeek-V3, disaggregated": ("--scenario deepseek-v3-4096-h200-pd", 300_000),
}
LARGE_FLEET = (
    "--set cluster.nodes=8192 --set pools.0.nodes=8192 --num-instances 16384 --rate-scale 16 "
    "--router-shards 256 --router-layout cells"
)
SEQUENTIAL = "--executor sequential"
PEER_REQUESTS = 102_400
# What the built-in scenario has.
INSTANCES = 1_024
RATE_PER_S = 12_288


def fleetwarp(args: argparse.Namespace, requests: int, flags: str) -> list[str]:
    """A later flag replaces an earlier one."""
    line = f"run --scenario llama-70b-4096-h100 --num-requests {requests} --format json {flags}"
    return [str(args.binary), *line.split()]


def shortened(args: argparse.Namespace, requests: int) -> int:
    return max(1, round(requests / float(args.shorten)))


def time_warp(threads: int) -> str:
    return f"--executor time-warp --threads {threads}"


def run_stats(args: argparse.Namespace, requests: int, flags: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stats.json"
        measure([*fleetwarp(args, requests, flags), "--run-stats", str(path)])
        stats: dict[str, Any] = json.loads(path.read_text())
    return stats


def executor_that_runs(args: argparse.Namespace, flags: str) -> str:
    """Cells that exchange no message run as islands, even when Time Warp is asked for."""
    return str(run_stats(args, 100, flags)["executor"])


def against_sequential(
    args: argparse.Namespace, requests: int, flags: str, executors: list[str], rounds: int
) -> list[list[Sample]]:
    """The sequential executor's samples, and then those of `executors`, which must agree."""
    lines = [f"{flags} {executor}" for executor in [SEQUENTIAL, *executors]]
    results = take_turns([fleetwarp(args, requests, line) for line in lines], rounds)
    for line, samples in zip(lines, results, strict=True):
        if any(sample.stdout != results[0][0].stdout for sample in samples):
            sys.exit(f"{line} gave other results than the first sequential run")
    return results


def check_completed(sample: Sample, requests: int) -> None:
    completed = json.loads(sample.stdout)["completed_requests"]
    if completed != requests:
        sys.exit(f"only {completed:,} of {requests:,} requests completed")


def scaling(args: argparse.Namespace) -> None:
    """The speedup in each layout, for each of --threads"""
    times = ("Sequential (s)", "Parallel (s)", "Speedup (range)")
    header("Fleet", "Requests", "Threads", "Executor", *times)
    fleets = {layout: (flags, MILLION) for layout, flags in LAYOUTS.items()} | OTHER_FLEETS
    executors = [time_warp(threads) for threads in args.threads]
    for fleet, (flags, whole) in fleets.items():
        requests = shortened(args, whole)
        sequential, *parallel = against_sequential(args, requests, flags, executors, args.rounds)
        for threads, samples in zip(args.threads, parallel, strict=True):
            walls = (f"{median_wall(runs):.2f}" for runs in (sequential, samples))
            ran = executor_that_runs(args, f"{flags} {time_warp(threads)}")
            row(fleet, f"{requests:,}", str(threads), ran, *walls, wall_ratio(sequential, samples))


def peer(args: argparse.Namespace) -> None:
    """Against Dynamo, on one thread and with default flags; never shortened"""
    script = str(SCRIPTS / "dynamo_replay.py")
    dynamo = [str(args.dynamo_python), script, "--requests", str(PEER_REQUESTS)]
    executors = {"one thread": SEQUENTIAL, "default flags": ""}
    ours = {
        f"{layout}, {name}": fleetwarp(args, PEER_REQUESTS, f"{flags} {executor}")
        for layout, flags in LAYOUTS.items()
        for name, executor in executors.items()
    }
    theirs, *results = take_turns([dynamo, *ours.values()], args.rounds)
    if json.loads(theirs[0].stdout.splitlines()[-1])["completed_requests"] != PEER_REQUESTS:
        sys.exit("Dynamo did not complete every request")
    for samples in results:
        check_completed(samples[0], PEER_REQUESTS)
    header("Simulator", "Wall (s)", "Requests a second", "Times Dynamo (range)")
    for name, samples in zip(["Dynamo, KV router", *ours], [theirs, *results], strict=True):
        wall_s = median_wall(samples)
        ratio = "" if samples is theirs else wall_ratio(theirs, samples)
        row(name, f"{wall_s:.2f}", f"{PEER_REQUESTS / wall_s:,.0f}", ratio)


def large(args: argparse.Namespace) -> None:
    """65,536 GPUs in 256 cells against 4,096 in 16, with default flags"""
    requests = shortened(args, MILLION)
    fleets = {"4,096": (LAYOUTS["16 cells"], requests), "65,536": (LARGE_FLEET, 16 * requests)}
    runs = take_turns([fleetwarp(args, n, flags) for flags, n in fleets.values()], args.rounds)
    starts = take_turns([fleetwarp(args, 1, flags) for flags, _ in fleets.values()], args.rounds)
    costs = ("Wall (s)", "Peak (MB)", "One request (s)")
    header("GPUs", "Requests", *costs, "Requests a second", "Of the smaller fleet's (range)")
    for (gpus, (_, count)), samples, start in zip(fleets.items(), runs, starts, strict=True):
        check_completed(samples[0], count)
        wall_s, peak_mb = median_wall(samples), max(sample.peak_mb for sample in samples)
        ratio = "" if samples is runs[0] else wall_ratio(runs[0], samples, count / requests)
        figures = (f"{wall_s:.2f}", f"{peak_mb:,.0f}", f"{median_wall(start):.2f}")
        row(gpus, f"{count:,}", *figures, f"{count / wall_s:,.0f}", ratio)


def bound(args: argparse.Namespace) -> None:
    """The bound on speedup for 65,536 GPUs, from one timed sequential run"""
    requests = shortened(args, 16 * MILLION)
    found = run_stats(args, requests, f"{LARGE_FLEET} --speedup-bound")["speedup_bound"]
    header("Workers", "Speedup at most", "Busiest worker's share", "Limited by")
    for each in found["bounds"]:
        figures = (f"{each['speedup_at_most']:.1f}", f"{max(each['worker_shares']):.2%}")
        row(str(each["workers"]), *figures, each["limited_by"].replace("_", " "))
    print(
        f"\nOf the work for {requests:,} requests, arrivals are {found['arrivals_share']:.2%} "
        f"and the critical path is {found['critical_path_share']:.2%}."
    )


def day(args: argparse.Namespace) -> None:
    """One run of a day at 2,000 requests a second on 170 instances, with default flags"""
    rate_per_s = 2_000
    requests = shortened(args, rate_per_s * 24 * 3_600)
    flags = f"--num-instances 170 --rate-scale {rate_per_s / RATE_PER_S}"
    sample = measure(fleetwarp(args, requests, flags))
    check_completed(sample, requests)
    header("Simulated hours", "Requests", "Wall (min)", "Peak (MB)", "Requests a second")
    costs = (f"{sample.wall_s / 60:.2f}", f"{sample.peak_mb:.0f}")
    hours = requests / rate_per_s / 3_600
    row(f"{hours:.3g}", f"{requests:,}", *costs, f"{requests / sample.wall_s:,.0f}")


def shared(args: argparse.Namespace) -> None:
    """Too many threads for two cores, and two threads beside two busy processes"""
    requests = shortened(args, 300_000)
    conditions = {"16 threads": (16, 0), "2 threads, 2 busy processes": (2, 2)}
    ratios = ("Parallel over sequential (range)", "`auto` over sequential (range)")
    header("On two cores", "Layout", "Executor", "Requests", "Sequential (s)", *ratios)
    for condition, (threads, busy) in conditions.items():
        executors = [time_warp(threads), f"--threads {threads}"]
        for layout, flags in LAYOUTS.items():
            with on_cores(2), beside_busy_processes(busy):
                base, *others = against_sequential(args, requests, flags, executors, args.rounds)
            slowdowns = (wall_ratio(samples, base) for samples in others)
            ran = executor_that_runs(args, f"{flags} {time_warp(threads)}")
            row(condition, layout, ran, f"{requests:,}", f"{median_wall(base):.2f}", *slowdowns)


def auto(args: argparse.Namespace) -> None:
    """The default executor's wall time over the sequential one's, from one instance upward"""
    # Short runs are noisy and cheap, so they get more rounds. 20,000 is where `auto` first tries.
    rounds_of = {1_000: 5, 20_000: 3, shortened(args, 200_000): 1}
    header("Instances", *(f"{requests:,} requests (range)" for requests in rounds_of))
    for instances in (1, 8, 32, 128, INSTANCES):
        flags = f"--num-instances {instances} --rate-scale {instances / INSTANCES}"
        pairs = (
            against_sequential(args, requests, flags, [""], times * args.rounds)
            for requests, times in rounds_of.items()
        )
        row(f"{instances:,}", *(wall_ratio(default, base) for base, default in pairs))


def phold(args: argparse.Namespace) -> None:
    """The bare kernel against a plain binary heap; never shortened"""
    outputs = [measure([str(args.phold_binary)]).stdout for _ in range(args.rounds)]
    rounds = [[json.loads(line) for line in output.splitlines()] for output in outputs]
    keys = {"Heap": "heap_s", "Sequential": "sequential_s", "Two threads": "time_warp_s"}
    speeds = (f"{name} (million events a second)" for name in keys)
    header("Processes", *speeds, "Two threads over the heap (range)")
    for runs in zip(*rounds, strict=True):
        walls_s = (statistics.median(run[key] for run in runs) for key in keys.values())
        speeds = (f"{runs[0]['events'] / wall_s / MILLION:.1f}" for wall_s in walls_s)
        ratios = [run["heap_s"] / run["time_warp_s"] for run in runs]
        row(f"{runs[0]['processes']:,}", *speeds, spread(ratios))


def routers(args: argparse.Namespace) -> None:
    """What each of --router-configs costs"""
    own = fleetwarp(args, shortened(args, PEER_REQUESTS), SEQUENTIAL)
    commands = [[*own, "--router-config", str(path)] for path in args.router_configs]
    baseline, *results = take_turns([own, *commands], args.rounds)
    header("Router config", "Times the benchmark's wall time (range)")
    for path, samples in zip(args.router_configs, results, strict=True):
        row(path.name, wall_ratio(samples, baseline))


def memory(args: argparse.Namespace) -> None:
    """Peak memory at one and at ten million requests, with --metrics-path"""
    counts = [shortened(args, millions * MILLION) for millions in (1, 10)]
    header("Layout", "Executor", *(f"{count:,} requests (MB)" for count in counts), "Growth")
    for layout, flags in LAYOUTS.items():
        for executor in (SEQUENTIAL, time_warp(args.threads[0])):
            name = executor_that_runs(args, f"{flags} {executor}")
            line = f"{flags} {executor} --metrics-path {os.devnull}"
            short, long = (measure(fleetwarp(args, count, line)).peak_mb for count in counts)
            row(layout, name, f"{short:.0f}", f"{long:.0f}", f"{long / short - 1:+.0%}")


PARTS = {
    part.__name__: part
    for part in (scaling, peer, large, bound, day, shared, auto, phold, routers, memory)
}


def absolute(path: str) -> Path:
    """Keep a program in the current folder from being looked for on PATH."""
    return Path(path).absolute()


def thread_counts() -> list[int]:
    cores = max(len(os.sched_getaffinity(0)), 2)
    return sorted({cores, *(1 << power for power in range(1, cores.bit_length()))})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="parts:\n" + "\n".join(f"  {name:9}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("part", nargs="+", choices=list(PARTS), metavar="PART")
    parser.add_argument("--binary", type=absolute, default=RELEASE / "fleetwarp")
    parser.add_argument("--phold-binary", type=absolute, default=RELEASE / "phold")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--shorten", type=float, default=1, help="divide the requests by this")
    parser.add_argument(
        "--threads",
        type=int,
        nargs="+",
        default=thread_counts(),
        help="default: the cores available, and the powers of two below that",
    )
    parser.add_argument("--dynamo-python", type=Path, help="a Python that has Dynamo installed")
    parser.add_argument("--router-configs", type=Path, nargs="+", help="files for `routers`")
    args = parser.parse_args()
    if args.rounds < 1 or not args.shorten >= 1:
        parser.error("--rounds and --shorten must be at least 1")
    if "peer" in args.part and args.dynamo_python is None:
        parser.error("`peer` needs --dynamo-python; scripts/dynamo_replay.py says what to install")
    if "routers" in args.part and not args.router_configs:
        parser.error("`routers` needs --router-configs")
    for binary in {args.phold_binary if part == "phold" else args.binary for part in args.part}:
        if not binary.is_file():
            parser.error(f"{binary} does not exist; run `cargo build --release --workspace`")
    return args


def main() -> None:
    args = parse_arguments()
    for part in args.part:
        PARTS[part](args)


if __name__ == "__main__":
    main()
