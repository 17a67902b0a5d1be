"""Time `dubjudge batch --no-cache` against a baseline, in turn, on the same rows.

    python -m benchmarks.batch_speed MANIFEST --stock-python STOCK/bin/python
    python -m benchmarks.batch_speed MANIFEST --baseline "python other.py {manifest} {out}"

The baseline is `stock_stack.py`, which says how to make the environment STOCK, or any command that
writes one line per row. Run it once beforehand, so that its models are already downloaded.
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
STOCK_STACK = Path(__file__).with_name("stock_stack.py")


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


def baseline_command(given: argparse.Namespace, manifest: Path, out: Path) -> list:
    if given.baseline:
        return [word.format(manifest=manifest, out=out) for word in shlex.split(given.baseline)]
    return [given.stock_python, STOCK_STACK, manifest, out, "--whisper", given.stock_whisper]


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
    against = parser.add_mutually_exclusive_group(required=True)
    against.add_argument("--stock-python", help="The Python that has stock_stack.txt installed.")
    against.add_argument("--baseline", help="Another command, with {manifest} and {out} in it.")
    parser.add_argument(
        "--stock-whisper", default="small", help="The stock stack's Whisper model, or its folder."
    )
    parser.add_argument("--rows", type=int, default=16, help="Spread evenly over the manifest.")
    parser.add_argument("--rounds", type=int, default=3)
    given, options = parser.parse_known_args()
    every = read_rows(given.manifest)
    rows = every[:: max(1, len(every) // given.rows)][: given.rows]
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        manifest, out = Path(scratch, "rows.jsonl"), Path(scratch, "out.jsonl")
        write_rows(rows, manifest)
        baseline = baseline_command(given, manifest, out)
        for _ in range(given.rounds):
            print("baseline", flush=True)
            baseline_s = timed(baseline, out, len(rows))
            print("dubjudge", flush=True)
            ratios.append(baseline_s / timed(batch_command(manifest, out, options), out, len(rows)))
    print(f"{statistics.median(ratios):.1f} times faster ({min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    main()
