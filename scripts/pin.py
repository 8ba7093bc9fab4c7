#!/usr/bin/env python3
"""Record the whole output of many commands, and compare another binary's with it.

It shows that a change alters no result: stdout, stderr, the exit code or any file written.

    scripts/pin.py record /tmp/before --binary OLD
    scripts/pin.py compare /tmp/before --binary NEW --only commands 'errors/set-*'

Each tests/pinned/GROUP.txt lists a group. A line is a case's name and then its arguments, lines of
one name run in turn, and each case starts in a copy of tests/pinned/inputs. The group `soak` is
drawn by soak.py's generator, and `shared` reads the files in ../shared, if that exists.
"""

import argparse
import csv
import difflib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from soak import REPOSITORY
from soak_cases import generate

PINNED = REPOSITORY / "tests/pinned"
SHARED = REPOSITORY.parent / "shared"
SOAK_CASES = 200
TIMEOUT_S = 600
# What differs between two runs or two builds, with what stands for it.
VARYING = [
    (re.compile(r'("wall_s": )[\d.e-]+'), r"\g<1>0"),
    (re.compile(r"(Compared [\d,]+ events in ).*"), r"\1TIME"),
    (re.compile(r"(\d+\.\d+\.\d+\+)[0-9a-f]{16}"), r"\1BUILD"),
    # A Slurm job is named by a hash of its folder.
    (re.compile(r"(--job-name=fleetwarp-)[0-9a-f]{8}"), r"\1HASH"),
    # A journal files each run under a hash of its inputs and of the build.
    (re.compile(r'("inputs":")[0-9a-f]{32}'), r"\1HASH"),
]
DIFF_LINES, DIFF_COLUMNS = 12, 160

# Texts by name: each step's command, exit code and streams, and the files written.
Outputs = dict[str, str]


@dataclass
class Pin:
    name: str
    steps: list[list[str]]
    # Inputs by their path from the folder that the steps start in.
    files: dict[str, str] = field(default_factory=dict)


def read_files(folder: Path) -> Outputs:
    return {
        str(Path(parent, name).relative_to(folder)): decode(Path(parent, name).read_bytes())
        for parent, _, names in os.walk(folder)
        for name in names
    }


def write_files(folder: Path, files: Outputs) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(errors="surrogateescape"))


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def listed_pins() -> Iterator[Pin]:
    inputs = read_files(PINNED / "inputs")
    for path in sorted(PINNED.glob("*.txt")):
        lines = [shlex.split(line, comments=True) for line in path.read_text().splitlines()]
        for name, steps in groupby(filter(None, lines), key=lambda words: words[0]):
            yield Pin(f"{path.stem}/{name}", [words[1:] for words in steps], inputs)


def soak_pins() -> Iterator[Pin]:
    for seed in range(SOAK_CASES):
        case = generate(seed)
        steps = [["run", *case.recording_flags]] if case.recording_flags else []
        steps.append([case.command, *case.flags])
        # Only the JSON has the digest of the events.
        if "json" not in case.flags and "--requests-csv" not in case.flags:
            steps[-1] += ["--requests-csv", "requests.csv"]
        yield Pin(
            f"soak/{seed:03}",
            [[*words, "--executor", "sequential"] for words in steps],
            {f"../{name}": text for name, text in case.files.items()},
        )


def shared_pins() -> Iterator[Pin]:
    """A case for each file that a pattern matches. `{}` is the file, and `{head}` its start."""
    inputs = read_files(PINNED / "inputs")
    for line in (PINNED / "shared.patterns").read_text().splitlines():
        if not (words := shlex.split(line, comments=True)):
            continue
        kind, pattern, *arguments = words
        for path in sorted(SHARED.glob(pattern)):
            name, head, files = str(path.relative_to(SHARED)), f"head{path.suffix}", inputs
            if "{head}" in arguments:
                with path.open("rb") as file:
                    files = {**inputs, head: decode(b"".join(islice(file, 5)))}
            step = [it.replace("{}", f"shared/{name}").replace("{head}", head) for it in arguments]
            yield Pin(f"shared/{kind}/{name}", [step], files)


def run(pin: Pin, binary: Path) -> Outputs:
    environment = {name: value for name, value in os.environ.items() if name != "BLIS_CATALOG"}
    outputs = {}
    with tempfile.TemporaryDirectory(prefix="fleetwarp-pin-") as temporary:
        root = Path(temporary).resolve()
        start = root / "case"
        start.mkdir()
        write_files(start, pin.files)
        if pin.name.startswith("shared/"):
            (start / "shared").symlink_to(SHARED)
        before = read_files(root)
        for number, words in enumerate(pin.steps, 1):
            command = ["fleetwarp", *words]
            try:
                done = subprocess.run(
                    command,
                    executable=binary,
                    cwd=start,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    check=False,
                    timeout=TIMEOUT_S,
                )
            except subprocess.TimeoutExpired:
                sys.exit(f"{pin.name} took over {TIMEOUT_S} s")
            outputs[f"{number}.status"] = f"{shlex.join(command)}\nexit {done.returncode}\n"
            outputs[f"{number}.stdout"] = decode(done.stdout)
            outputs[f"{number}.stderr"] = decode(done.stderr)
        outputs |= {name: it for name, it in read_files(root).items() if before.get(name) != it}
    places = {root: "TEMPORARY", binary: "BINARY", SHARED.resolve(): "SHARED"}
    return {name: normalise(text, places) for name, text in outputs.items()}


def normalise(text: str, places: dict[Path, str]) -> str:
    for path, name in places.items():
        text = text.replace(str(path), name)
    for pattern, replacement in VARYING:
        text = pattern.sub(replacement, text)
    return text


class Number(str):
    """A JSON number as it was written, so that 1 and 1.0 differ."""

    def __repr__(self) -> str:
        return str(self)


def json_pieces(text: str) -> list[Any]:
    """Split a text into the JSON values that start a line, and the other lines."""
    decoder = json.JSONDecoder(parse_float=Number, parse_int=Number)
    pieces, at = [], 0
    while at < len(text):
        end = text.find("\n", at) + 1 or len(text)
        piece = text[at:end]
        if text[at] in "{[":
            try:
                piece, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError:
                pass
        pieces.append(piece)
        at = end
    return pieces


def flatten(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict | list) and value:
        for key, it in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten(it, f"{path}.{key}")
    else:
        yield f"{path}: {value!r}\n"


@dataclass
class Additions:
    """Keys and columns that may be new. Where the record has them too, they are compared."""

    patterns: list[str]

    def allow(self, key: str) -> bool:
        return any(fnmatchcase(part, it) for part in key.split(".") for it in self.patterns)

    def remove(self, name: str, old: str, new: str) -> tuple[str, str]:
        """Return both texts in one layout, without the additions, if there are any."""
        if name.endswith(".csv"):
            old_rows, rows = (list(csv.reader(io.StringIO(it))) for it in (old, new))
            if not old_rows or not rows:
                return old, new
            added = {i for i, it in enumerate(rows[0]) if it not in old_rows[0] and self.allow(it)}
            if not added:
                return old, new
            rows = [[it for i, it in enumerate(row) if i not in added] for row in rows]
            return "".join(f"{it}\n" for it in old_rows), "".join(f"{it}\n" for it in rows)
        old_pieces, pieces = json_pieces(old), json_pieces(new)
        if not self.prune(old_pieces, pieces):
            return old, new
        return "".join(flatten(old_pieces)), "".join(flatten(pieces))

    def prune(self, old: Any, new: Any) -> int:
        """Delete the additions from `new`, and count them."""
        if isinstance(old, list) and isinstance(new, list):
            return sum(map(self.prune, old, new))
        if not (isinstance(old, dict) and isinstance(new, dict)):
            return 0
        added = [key for key in new if key not in old and self.allow(key)]
        for key in added:
            del new[key]
        return len(added) + sum(self.prune(old[key], it) for key, it in new.items() if key in old)


def differences(recorded: Outputs, outputs: Outputs, additions: Additions) -> Iterator[str]:
    for name in sorted(recorded | outputs):
        if name not in recorded or name not in outputs:
            yield f"{name} is {'new' if name in outputs else 'missing'}"
        elif recorded[name] != outputs[name]:
            old, new = additions.remove(name, recorded[name], outputs[name])
            if old != new:
                yield from short_diff(name, old, new)


def short_diff(name: str, old: str, new: str) -> Iterator[str]:
    """The start of a unified diff, with long lines cut to where the first one differs."""
    same = os.path.commonprefix([old, new])
    line, column = same.count("\n"), len(same) - same.rfind("\n") - 1
    # Comparing the whole of two long files takes minutes.
    old_lines, new_lines = (it.split("\n")[: line + 200] for it in (old, new))
    diff = difflib.unified_diff(old_lines, new_lines, f"recorded {name}", name, n=1, lineterm="")
    skipped = max(0, column - DIFF_COLUMNS // 2)
    for text in islice(diff, DIFF_LINES):
        if skipped and len(text) > max(DIFF_COLUMNS, skipped):
            text = f"{text[0]}...{text[1 + skipped :]}"
        yield text[:DIFF_COLUMNS].encode(errors="replace").decode()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("folder", type=Path, help="the record, with a folder for each case")
    parser.add_argument("--binary", type=Path, default=REPOSITORY / "target/release/fleetwarp")
    parser.add_argument(
        "--only", nargs="+", default=["*"], metavar="PATTERN", help="groups, or cases: 'soak/01*'"
    )
    parser.add_argument(
        "--added", nargs="+", default=[], metavar="PATTERN", help="new JSON keys and CSV columns"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="cases at a time")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"{arguments.binary} does not exist: build it, or give --binary")
    if arguments.action == "compare" and not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} does not exist: record it first")
    return arguments


def select(patterns: list[str]) -> list[Pin]:
    def matches(pin: Pin, pattern: str) -> bool:
        return fnmatchcase(pin.name, pattern) or fnmatchcase(pin.name, f"{pattern}/*")

    if not SHARED.is_dir():
        print(f"The group `shared` is left out, as {SHARED} does not exist.")
    pins = [*listed_pins(), *shared_pins(), *soak_pins()]
    for pattern in patterns:
        if not any(matches(pin, pattern) for pin in pins):
            sys.exit(f"no case matches {pattern}")
    return [pin for pin in pins if any(matches(pin, it) for it in patterns)]


def main() -> int:
    arguments = parse_arguments()
    binary, additions = arguments.binary.resolve(), Additions(arguments.added)

    def judge(pin: Pin) -> list[str]:
        folder, outputs = arguments.folder / pin.name, run(pin, binary)
        is_recorded = (folder / "1.status").is_file()
        if arguments.action == "record":
            if is_recorded:
                shutil.rmtree(folder)
            write_files(folder, outputs)
            return []
        if not is_recorded:
            return ["it was not recorded"]
        return list(differences(read_files(folder), outputs, additions))

    differs = False
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for group, members in groupby(select(arguments.only), lambda it: it.name.split("/")[0]):
            pins, differing, before = list(members), 0, os.times()
            for pin, lines in zip(pins, pool.map(judge, pins), strict=True):
                if lines:
                    differing, differs = differing + 1, True
                    print(f"=== {pin.name}", *lines, sep="\n", flush=True)
            after = os.times()
            cpu_s = after.children_user + after.children_system
            cpu_s -= before.children_user + before.children_system
            verdict = (
                "recorded" if arguments.action == "record" else f"compared, {differing} differ"
            )
            print(f"{group}: {len(pins)} cases {verdict}, in {cpu_s:.1f} s of CPU", flush=True)
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
