#!/usr/bin/env python3
"""Measure fleetwarp's speed and memory on the built-in 4,096-GPU fleet, as Markdown tables.

Whole processes are timed, the commands under comparison take turns, and each ratio is the median
over the rounds, because absolute times drift. Run it on Linux with nothing else running, after
`cargo build --release`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
LAYOUTS = {
    "one router": "",
    "4 replicas": "--router-shards 4 --router-layout replicas",
    "16 cells": "--router-shards 16 --router-layout cells",
}
# Only `scaling` runs these. A later flag replaces an earlier one.
OTHER_FLEETS = {
    "16 cells under a hub": "--router-shards 16 --router-layout hub",
    "DeepSeek-V3, disaggregated": "--scenario deepseek-v3-4096-h200-pd --num-requests 300000",
}
SEQUENTIAL = "--executor sequential"
MILLION = 1_000_000
PEER_REQUESTS = 102_400


@dataclass
class Sample:
    """One finished process."""

    wall_s: float
    peak_mb: float
    stdout: bytes


def measure(command: list[str]) -> Sample:
    with tempfile.TemporaryFile() as stdout:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=stdout)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"failed: {' '.join(command)}")
        stdout.seek(0)
        return Sample(wall_s, usage.ru_maxrss * 1024 / 1e6, stdout.read())


def take_turns(commands: list[list[str]], rounds: int) -> list[list[Sample]]:
    """Return each command's samples."""
    samples = [[measure(command) for command in commands] for _ in range(rounds)]
    return [list(column) for column in zip(*samples, strict=True)]


def median_wall(samples: list[Sample]) -> float:
    return statistics.median(sample.wall_s for sample in samples)


def speedup(slow: list[Sample], fast: list[Sample]) -> str:
    ratios = [a.wall_s / b.wall_s for a, b in zip(slow, fast, strict=True)]
    digits = 2 if max(ratios) < 10 else 0
    low, middle, high = (f"{pick(ratios):.{digits}f}" for pick in (min, statistics.median, max))
    return f"**{middle}** ({low} to {high})"


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def fleetwarp(args: argparse.Namespace, requests: int, flags: str) -> list[str]:
    line = f"run --scenario llama-70b-4096-h100 --num-requests {requests} {flags}"
    return [str(args.binary), *line.split()]


def time_warp(threads: int) -> str:
    return f"--executor time-warp --threads {threads}"


def scaling(args: argparse.Namespace) -> None:
    header("Layout", "Threads", "Sequential (s)", "Time Warp (s)", "Speedup (range)")
    executors = [SEQUENTIAL, *map(time_warp, args.threads)]
    for layout, flags in (LAYOUTS | OTHER_FLEETS).items():
        commands = [fleetwarp(args, MILLION, f"{flags} {executor}") for executor in executors]
        sequential, *parallel = take_turns(commands, args.rounds)
        for threads, samples in zip(args.threads, parallel, strict=True):
            if any(sample.stdout != sequential[0].stdout for sample in samples):
                sys.exit(f"{layout}: {threads} threads gave other results")
            walls = (f"{median_wall(runs):.2f}" for runs in (sequential, samples))
            row(layout, str(threads), *walls, speedup(sequential, samples))


def peer(args: argparse.Namespace) -> None:
    if args.dynamo_python is None:
        sys.exit("`peer` needs --dynamo-python; scripts/dynamo_replay.py says what to install")
    script = str(SCRIPTS / "dynamo_replay.py")
    dynamo = [str(args.dynamo_python), script, "--requests", str(PEER_REQUESTS)]
    ours = {f"{layout}, one thread": f"{flags} {SEQUENTIAL}" for layout, flags in LAYOUTS.items()}
    ours["one router, default flags"] = ""
    commands = [fleetwarp(args, PEER_REQUESTS, flags) for flags in ours.values()]
    theirs, *results = take_turns([dynamo, *commands], args.rounds)
    if json.loads(theirs[0].stdout.splitlines()[-1])["completed_requests"] != PEER_REQUESTS:
        sys.exit("Dynamo did not complete every request")
    header("Simulator", "Wall (s)", "Requests a second", "Times Dynamo (range)")
    for name, samples in zip(["Dynamo, KV router", *ours], [theirs, *results], strict=True):
        wall_s = median_wall(samples)
        ratio = "" if samples is theirs else speedup(theirs, samples)
        row(name, f"{wall_s:.2f}", f"{PEER_REQUESTS / wall_s:,.0f}", ratio)


def routers(args: argparse.Namespace) -> None:
    if not args.router_configs:
        sys.exit("`routers` needs --router-configs")
    own = fleetwarp(args, PEER_REQUESTS, SEQUENTIAL)
    commands = [[*own, "--router-config", str(path)] for path in args.router_configs]
    baseline, *results = take_turns([own, *commands], args.rounds)
    header("Router config", "Times the benchmark's wall time (range)")
    for path, samples in zip(args.router_configs, results, strict=True):
        row(path.name, speedup(samples, baseline))


def memory(args: argparse.Namespace) -> None:
    header("Layout", "Executor", "1 million (MB)", "10 million (MB)", "Growth")
    executors = {"sequential": SEQUENTIAL, "Time Warp": time_warp(args.threads[0])}
    for layout, flags in LAYOUTS.items():
        for name, executor in executors.items():
            line = f"{flags} {executor} --metrics-path {os.devnull}"
            short, long = (measure(fleetwarp(args, n * MILLION, line)).peak_mb for n in (1, 10))
            row(layout, name, f"{short:.0f}", f"{long:.0f}", f"{long / short - 1:+.0%}")


def main() -> None:
    parts = {"scaling": scaling, "peer": peer, "routers": routers, "memory": memory}
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="+", choices=list(parts))
    parser.add_argument("--binary", type=Path, default=SCRIPTS.parent / "target/release/fleetwarp")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--threads",
        type=int,
        nargs="+",
        default=[1 << power for power in range(1, max(cores.bit_length(), 2))],
        help="default: the powers of two up to the cores available",
    )
    parser.add_argument("--dynamo-python", type=Path, help="a Python that has Dynamo installed")
    parser.add_argument("--router-configs", type=Path, nargs="+", help="files for `routers`")
    args = parser.parse_args()
    if not args.binary.is_file():
        sys.exit(f"{args.binary} does not exist; run `cargo build --release` or give --binary")
    for part in args.part:
        parts[part](args)


if __name__ == "__main__":
    main()
