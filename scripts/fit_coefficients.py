#!/usr/bin/env python3
"""Fit the built-in kernel coefficients to measured single-operator timings.

Reads DATA/ops/*.csv and rewrites the primitives, attention and collectives sets of the built-in
registry. The laws are those of docs/pricing.md. Nothing is random, so a rerun gives the same
files. Each fit's error goes to stdout.
"""

import argparse
import csv
import math
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

SCENARIOS = Path(__file__).resolve().parent.parent / "scenarios"
CHIPS = {"h100": "H100", "h200": "H200"}
FORMAT_BYTES = {"bf16": 2, "fp8": 1}
HEADER = """\
# Written by scripts/fit_coefficients.py; rerun it instead of editing this file.
# Fitted to operator timings from NVIDIA AIConfigurator (ai-dynamo/aiconfigurator at 095f58a51c),
# copyright NVIDIA Corporation and affiliates, Apache-2.0: vLLM 0.24.0 kernels and NCCL 2.29.2.
"""

Row = dict[str, str]
Vector = Sequence[float]
Law = Callable[[Vector, Vector], float]
Sample = tuple[Vector, float]
"""A law's inputs, and the measured time in microseconds."""


@dataclass(frozen=True)
class Chip:
    """Peak rates, per microsecond."""

    name: str
    flops: dict[str, float]
    bandwidth: float


@dataclass(frozen=True)
class Parameter:
    """A coefficient to fit: where the search starts, and its physical bounds."""

    name: str
    units: str
    start: float
    low: float
    high: float


@dataclass(frozen=True)
class Entry:
    """A coefficient of the registry."""

    name: str
    units: str
    value: float
    chip: str
    method: str = "method: measured, fitted: true"

    def yaml(self) -> str:
        value = f"{self.value:.0f}" if self.value >= 1000 else f"{self.value:g}"
        fields = f"value: {value}, units: {self.units}, {self.method}"
        return f"  - {self.name}: {{{fields}, scope: {{hardware: [{self.chip}]}}}}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds ops/")
    parser.add_argument("--out", type=Path, default=SCENARIOS / "registry" / "coefficients")
    args = parser.parse_args()
    ops = args.data / "ops"
    if not ops.is_dir():
        parser.error(f"{ops} is not a folder")

    chips = [read_chip(name) for name in CHIPS]
    sets = {"primitives": fit_gemms, "attention": fit_attention, "collectives": fit_collectives}
    for name, fit_set in sets.items():
        entries = "".join(entry.yaml() for chip in chips for entry in fit_set(ops, chip))
        text = f"{HEADER}kind: CoefficientSet\nname: cost-model-{name}\ncoefficients:\n{entries}"
        (args.out / f"cost-model-{name}.yaml").write_text(text, encoding="utf-8")


def read_chip(name: str) -> Chip:
    text = (SCENARIOS / "catalog" / "hardware" / f"{name}.yaml").read_text(encoding="utf-8")
    facts = {key: float(value) for key, value in re.findall(r"(?m)^(\w+): ([\d.]+)$", text)}
    flops = {"bf16": facts["TFlopsPeak"] * 1e6, "fp8": facts["TFlopsFP8"] * 1e6}
    return Chip(name, flops, facts["BwPeakTBs"] * 1e6)


def read_rows(path: Path, chip: Chip, **wanted: str) -> list[Row]:
    wanted["gpu"] = CHIPS[chip.name]
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def fit_gemms(ops: Path, chip: Chip) -> list[Entry]:
    """The 16-bit sweep fixes the chip's one bandwidth derate, and the FP8 fit reuses it."""

    def law(p: Vector, x: Vector) -> float:
        eps_max, m_half, overlap, fixed, derate = p
        rows, row_us, weights_us = x
        sm, hbm = row_us * (rows + m_half) / eps_max, weights_us / derate
        return fixed + sm + hbm - overlap * min(sm, hbm)

    def ramp(dtype: str) -> list[Parameter]:
        return [
            Parameter(f"gemm_eps_max_{dtype}", "dimensionless", 0.7, 0.01, 1),
            Parameter(f"gemm_m_half_{dtype}", "tokens", 20, 1, 1000),
            Parameter(f"gemm_overlap_{dtype}", "dimensionless", 0.7, 0.01, 1),
            Parameter(f"gemm_fixed_{dtype}", "us_per_transfer", 4, 0.01, 100),
        ]

    derate = Parameter("hbm_derate", "dimensionless", 0.8, 0.01, 1)
    bf16 = fit(chip, law, [*ramp("bf16"), derate], gemm_samples(ops, chip, "bf16"))
    fp8_samples = gemm_samples(ops, chip, "fp8")
    return bf16 + fit(chip, lambda p, x: law([*p, bf16[-1].value], x), ramp("fp8"), fp8_samples)


def gemm_samples(ops: Path, chip: Chip, dtype: str) -> list[Sample]:
    samples: list[Sample] = []
    for row in read_rows(ops / "gemm.csv", chip, dtype=dtype):
        weights = int(row["n"]) * int(row["k"])
        # The range of one rank's share of a projection, in models of 7B parameters and up.
        if 2**23 <= weights <= 2**29:
            row_us = 2 * weights / chip.flops[dtype]
            weights_us = weights * FORMAT_BYTES[dtype] / chip.bandwidth
            samples.append(((int(row["m"]), row_us, weights_us), float(row["latency_us"])))
    return samples


def fit_attention(ops: Path, chip: Chip) -> list[Entry]:
    return fit_decode(ops, chip) + fit_prefill(ops, chip)


def fit_decode(ops: Path, chip: Chip) -> list[Entry]:
    """The 16-bit cache fixes the floor, and the FP8 cache gets a rate of its own."""

    def rate(name: str) -> Parameter:
        return Parameter(name, "bytes_per_us", chip.bandwidth / 2, 1, chip.bandwidth)

    floor = Parameter("attention_decode_floor", "us_per_transfer", 10, 0.01, 100)
    bf16_samples, fp8_samples = (decode_samples(ops, chip, dtype) for dtype in ("bf16", "fp8"))
    bf16 = fit(chip, affine, [floor, rate("attention_decode_rate")], bf16_samples)
    fp8_rate = rate("attention_decode_rate_fp8_cache")
    return bf16 + fit(chip, lambda p, x: affine([bf16[0].value, *p], x), [fp8_rate], fp8_samples)


def fit_prefill(ops: Path, chip: Chip) -> list[Entry]:
    """The 16-bit cache fixes the floor, and each cache format has its own work terms."""

    def law(p: Vector, x: Vector) -> float:
        floor, efficiency, extra_keys = p
        tokens, pairs, pair_us = x
        return floor + (pairs + tokens * extra_keys) * pair_us / efficiency

    def work(dtype: str) -> list[Parameter]:
        most = chip.flops[dtype] / chip.flops["bf16"]
        return [
            Parameter(f"attention_prefill_efficiency_{dtype}", "dimensionless", 0.5, 0.01, most),
            Parameter(f"attention_prefill_extra_keys_{dtype}", "tokens", 100, 1, 4096),
        ]

    floor = Parameter("attention_prefill_floor", "us_per_transfer", 10, 0.01, 100)
    bf16_samples, fp8_samples = (prefill_samples(ops, chip, dtype) for dtype in ("bf16", "fp8"))
    bf16 = fit(chip, law, [floor, *work("bf16")], bf16_samples)
    return bf16 + fit(chip, lambda p, x: law([bf16[0].value, *p], x), work("fp8"), fp8_samples)


def attention_rows(path: Path, chip: Chip, kv_dtype: str) -> list[Row]:
    """Full attention with the head width and grouping of common dense models."""
    rows = read_rows(path, chip, kv_dtype=kv_dtype, head_dim="128", window="0")
    return [row for row in rows if int(row["heads"]) <= 8 * int(row["kv_heads"])]


def decode_samples(ops: Path, chip: Chip, kv_dtype: str) -> list[Sample]:
    samples: list[Sample] = []
    for row in attention_rows(ops / "attention_decode.csv", chip, kv_dtype):
        batch, context = int(row["batch"]), int(row["context_len"])
        if context >= 256 and batch <= 512:
            token_bytes = 2 * int(row["kv_heads"]) * 128 * FORMAT_BYTES[kv_dtype]
            samples.append(((batch * context * token_bytes,), float(row["latency_us"])))
    return samples


def prefill_samples(ops: Path, chip: Chip, kv_dtype: str) -> list[Sample]:
    samples: list[Sample] = []
    for row in attention_rows(ops / "attention_prefill.csv", chip, kv_dtype):
        batch, length = int(row["batch"]), int(row["seq_len"])
        # A step's token budget is rarely above 16,384.
        if length >= 128 and batch * length <= 16384:
            pair_us = 4 * int(row["heads"]) * 128 / chip.flops["bf16"]
            work = batch * length, batch * length * length / 2, pair_us
            samples.append((work, float(row["latency_us"])))
    return samples


def fit_collectives(ops: Path, chip: Chip) -> list[Entry]:
    entries: list[Entry] = []
    for op in ("all_reduce", "all_gather", "reduce_scatter"):
        for ranks in (2, 4, 8):
            if op == "all_reduce":
                rows = read_rows(ops / "allreduce.csv", chip, mode="graph", gpus=str(ranks))
            else:
                rows = read_rows(ops / "nccl.csv", chip, op=op, dtype="fp16", gpus=str(ranks))
            entries += fit_collective(chip, f"{op}_fp16_{ranks}rank_{chip.name}", rows)
        entries += [for_16_ranks(entry) for entry in entries[-3:]]
    return entries


def fit_collective(chip: Chip, key: str, rows: list[Row]) -> list[Entry]:
    timings = [(2 * int(row["elements"]), float(row["latency_us"])) for row in rows]
    peak = max(size / time for size, time in timings)
    parameters = [
        Parameter(f"collective_floor_{key}", "us_per_transfer", 8, 0.01, 100),
        Parameter(f"collective_transition_rate_{key}", "bytes_per_us", peak / 2, 1, peak),
    ]
    # From one token's activations to a full step's.
    samples: list[Sample] = [((size,), time) for size, time in timings if 2**13 <= size <= 2**28]
    observed = "method: measured, fitted: false"
    fastest = Entry(f"collective_peak_rate_{key}", "bytes_per_us", tidy(peak), chip.name, observed)
    return [*fit(chip, affine, parameters, samples), fastest]


def for_16_ranks(entry: Entry) -> Entry:
    why = "rationale: No sweep is wider than one node"
    method = f"method: copied, fitted: false, copied_from: {entry.name}, {why}"
    name = entry.name.replace("_8rank_", "_16rank_")
    return Entry(name, entry.units, entry.value, entry.chip, method)


def affine(p: Vector, x: Vector) -> float:
    return p[0] + x[0] / p[1]


def fit(
    chip: Chip, law: Law, parameters: Sequence[Parameter], samples: list[Sample]
) -> list[Entry]:
    """Least squares on the logarithm of time, so that all relative errors count alike."""

    def bounded(point: Vector) -> list[float]:
        pairs = zip(parameters, point, strict=True)
        return [min(max(math.exp(x), p.low), p.high) for p, x in pairs]

    def loss(point: Vector) -> float:
        values = bounded(point)
        # The penalty leads the search back from beyond a bound, where the error is flat.
        penalty = sum((math.log(v) - x) ** 2 for v, x in zip(values, point, strict=True))
        return penalty + math.fsum(math.log(law(values, x) / time) ** 2 for x, time in samples)

    values = [tidy(v) for v in bounded(minimise(loss, [math.log(p.start) for p in parameters]))]
    errors = [abs(law(values, x) / time - 1) for x, time in samples]
    print(
        f"{chip.name} {parameters[0].name}: {len(samples)} timings, median error "
        f"{statistics.median(errors):.1%}, p90 {statistics.quantiles(errors, n=10)[-1]:.1%}"
    )
    return [Entry(p.name, p.units, v, chip.name) for p, v in zip(parameters, values, strict=True)]


def minimise(loss: Callable[[Vector], float], start: list[float]) -> list[float]:
    """The simplex search of Nelder and Mead (1965)."""

    def between(a: Vector, b: Vector, share: float) -> tuple[float, list[float]]:
        point = [x + share * (y - x) for x, y in zip(a, b, strict=True)]
        return loss(point), point

    corners = [[x + 0.2 * (i == j) for j, x in enumerate(start)] for i in range(len(start) + 1)]
    simplex = sorted((loss(point), point) for point in corners)
    for _ in range(2000):
        best, worst = simplex[0], simplex[-1]
        if max(abs(x - y) for x, y in zip(best[1], worst[1], strict=True)) < 1e-6:
            break
        centre = [
            statistics.fmean(axis) for axis in zip(*(p for _, p in simplex[:-1]), strict=True)
        ]
        reflected = between(centre, worst[1], -1)
        if reflected < best:
            simplex[-1] = min(reflected, between(centre, worst[1], -2))
        elif reflected < simplex[-2]:
            simplex[-1] = reflected
        elif (contracted := between(centre, worst[1], 0.5)) < worst:
            simplex[-1] = contracted
        else:
            simplex = [between(best[1], point, 0.5) for _, point in simplex]
        simplex.sort()
    return simplex[0][1]


def tidy(value: float) -> float:
    """Three significant digits, which is more than the timings' repeatability supports."""
    return float(f"{value:.3g}")


if __name__ == "__main__":
    main()
