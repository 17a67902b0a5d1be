"""Time `dubjudge batch --no-cache` against a baseline command, in turn, on the same rows.

    python -m benchmarks.batch_speed MANIFEST --baseline "python stock.py {manifest} {out}"

Each time is a whole command's, model loading included. Other options go to `dubjudge batch`.
"""

import argparse
import json
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

AUDIO_KEYS = ("reference", "a", "b")


def read_rows(manifest: Path) -> list[dict]:
    """With absolute paths, so that they can be written anywhere."""
    rows = map(json.loads, manifest.read_text(encoding="utf-8").splitlines())
    folder = manifest.resolve().parent
    return [row | {key: str(folder / row[key]) for key in AUDIO_KEYS} for row in rows]


def write_rows(rows: list[dict], manifest: Path) -> None:
    manifest.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def batch_command(manifest: Path, out: object, options: list[str]) -> list:
    return [
        sys.executable,
        "-m",
        "dubjudge",
        "batch",
        manifest,
        "--out",
        out,
        "--no-cache",
        *options,
    ]


def timed(command: list, out: Path, rows: int) -> float:
    """Prints and returns the seconds per row."""
    out.unlink(missing_ok=True)
    started_s, cpu_started_s = time.perf_counter(), _children_cpu_s()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    row_s = (time.perf_counter() - started_s) / rows
    if done.returncode or len(out.read_bytes().splitlines()) != rows:
        raise SystemExit(f"{command} did not judge every row:\n{done.stderr}")
    print(f"  {row_s:.2f} s and {(_children_cpu_s() - cpu_started_s) / rows:.2f} CPU-s a row")
    if last_words := [line for line in done.stdout.splitlines() if line.startswith("{")]:
        print(f"  it says: {last_words[-1]}")
    return row_s


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--baseline", required=True)
    parser.add_argument("--rows", type=int, default=16, help="Spread evenly over the manifest.")
    parser.add_argument("--rounds", type=int, default=3)
    given, options = parser.parse_known_args()
    every = read_rows(given.manifest)
    rows = every[:: max(1, len(every) // given.rows)][: given.rows]
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        manifest, out = Path(scratch, "rows.jsonl"), Path(scratch, "out.jsonl")
        write_rows(rows, manifest)
        baseline = [word.format(manifest=manifest, out=out) for word in shlex.split(given.baseline)]
        for _ in range(given.rounds):
            print("baseline", flush=True)
            baseline_s = timed(baseline, out, len(rows))
            print("dubjudge", flush=True)
            ratios.append(baseline_s / timed(batch_command(manifest, out, options), out, len(rows)))
    print(f"{statistics.median(ratios):.1f} times faster ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
