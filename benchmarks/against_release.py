"""Time this checkout's commands against another release's, in turn, with default options.

    python -m benchmarks.against_release DATA OTHER_PYTHON [compare] [batch] [audit]

OTHER_PYTHON is the Python of an environment that has the other release. Both must have fetched
their models. Each time is a whole command's, with an empty evidence cache.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.batch_speed import read_rows, write_rows
from benchmarks.episode import assemble
from dubjudge.models.store import cache_folder

CLIPS = Path(__file__).resolve().parent.parent / "examples" / "clips"
# The long episode's density of lines and of faults.
LINES_PER_MINUTE, LINES_PER_FAULT = 500 / 45, 12.5


def compare_arguments(given: argparse.Namespace, folder: Path) -> list:
    row = read_rows(CLIPS / "manifest.jsonl")[0]
    keys = (key for key in row if key.endswith(("_language", "_text")))
    flags = [f"--{key.replace('_', '-')}={row[key]}" for key in keys]
    return ["compare", row["reference"], row["a"], row["b"], *flags]


def batch_arguments(given: argparse.Namespace, folder: Path) -> list:
    rows = read_rows(given.data / "faults" / "manifest.jsonl")
    write_rows(rows[:: len(rows) // given.rows][: given.rows], folder / "rows.jsonl")
    return ["batch", folder / "rows.jsonl", "--out", "verdicts.jsonl"]


def audit_arguments(given: argparse.Namespace, folder: Path) -> list:
    rows = assemble.read_rows(given.data / "lines" / "manifest.jsonl", is_loose=False)
    faults = round(given.lines / LINES_PER_FAULT)
    placed = assemble.plan(rows, given.lines, faults, seed=7, is_loose=False)
    assemble.write_episode(placed, given.lines / LINES_PER_MINUTE, folder, 7)
    return [
        *("audit", folder / "source.wav", folder / "faulty.wav", "--cues", folder / "cues.csv"),
        *("--source-language", "cs", "--target-language", "nl", "--out", "run"),
    ]


COMMANDS = {"compare": compare_arguments, "batch": batch_arguments, "audit": audit_arguments}


def timed(python: str, arguments: list) -> dict[str, float]:
    def cpu_s() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "models").symlink_to(cache_folder() / "models")
        started_s, cpu_started_s = time.perf_counter(), cpu_s()
        done = subprocess.run(
            [python, "-m", "dubjudge", *arguments],
            cwd=scratch,
            env=os.environ | {"DUBJUDGE_CACHE": scratch},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise SystemExit(f"{python} failed:\n{done.stderr}")
        return {"s": time.perf_counter() - started_s, "cpu_s": cpu_s() - cpu_started_s}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("other_python", type=os.path.abspath)
    parser.add_argument("commands", nargs="*", default=list(COMMANDS))
    parser.add_argument("--rows", type=int, default=24, help="Of the batch.")
    parser.add_argument("--lines", type=int, default=100, help="Of the audit.")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    for name in given.commands:
        with tempfile.TemporaryDirectory() as folder:
            arguments, ratios = COMMANDS[name](given, Path(folder)), []
            for _ in range(given.rounds):
                other, own = (timed(p, arguments) for p in (given.other_python, sys.executable))
                ratios.append(other["s"] / own["s"])
                rounded = [{key: round(s, 1) for key, s in each.items()} for each in (other, own)]
                print(
                    json.dumps({name: dict(zip(("other", "own"), rounded, strict=True))}),
                    flush=True,
                )
        median, spread = statistics.median(ratios), f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name}: {median:.2f} times as fast ({spread})", flush=True)


if __name__ == "__main__":
    main()
