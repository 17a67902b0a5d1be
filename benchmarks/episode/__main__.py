"""Audit an episode assembled from single lines, and score it against what was planted.

    python -m benchmarks.episode LINES/manifest.jsonl FOLDER CASE... [--music FILE...]

Each case runs the `dubjudge audit` command in a process of its own.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.episode.assemble import plan, read_rows, write_episode
from benchmarks.episode.cases import CASES


def audit(source: Path, dub: Path, cues: Path, run: Path) -> dict:
    command = [sys.executable, "-m", "dubjudge", "audit", source, dub, "--cues", cues]
    command += ["--out", run, "--source-language", "cs", "--target-language", "nl", "--json"]
    started_s = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("The audit failed.")
    print(
        f"  {time.monotonic() - started_s:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} CPU-s, "
        f"{usage.ru_maxrss / 1e6:.2f} GB"
    )
    return json.loads(output)


def report(result: dict, truth: list[dict], has_faults: bool) -> None:
    for finding in result["findings"]:
        print(f"  {finding['kind']}: {finding['message']}")
    lines = list(zip(truth, result["lines"], strict=True))
    planted = [(t, line) for t, line in lines if has_faults and t["fault"]]
    missed = [t["fault"] for t, line in planted if line["status"] == "pass"]
    if planted:
        print(f"  flagged {len(planted) - len(missed)} of {len(planted)} faults; missed {missed}")
    clean = [(t, line) for t, line in lines if not (has_faults and t["fault"])]
    for split in ("train", "test"):
        own = [line for t, line in clean if t["split"] == split]
        flagged = [line for line in own if line["status"] != "pass"]
        kinds = Counter(
            f["kind"] for line in flagged for f in line["findings"] if f["severity"] != "minor"
        )
        print(f"  flagged {len(flagged)} of {len(own)} clean {split} lines: {dict(kinds)}")
    print(f"  {result['measurements']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--music", type=Path, nargs="*", default=[])
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--faults", type=int, default=40)
    parser.add_argument("--minutes", type=float, default=45)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--loose", action="store_true", help="Time it as professionals do.")
    given = parser.parse_args()

    folder = given.folder
    if not (folder / "truth.json").exists():
        rows = read_rows(given.manifest, is_loose=given.loose)
        placed = plan(rows, given.lines, given.faults, given.seed, is_loose=given.loose)
        write_episode(placed, given.minutes, folder, given.seed)
    (folder / "manifest.txt").write_text(str(given.manifest.resolve()))
    for name in given.cases:
        print(name, flush=True)
        case = CASES[name](folder, given.music)
        result = audit(case.source, case.dub, folder / "cues.csv", folder / f"run-{case.run}")
        (folder / f"{name}.json").write_text(json.dumps(result))
        report(result, json.loads((folder / case.truth).read_text()), case.has_faults)


if __name__ == "__main__":
    main()
