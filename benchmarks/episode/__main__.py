"""Audit an episode assembled from single lines, and score it against what was planted.

    python -m benchmarks.episode LINES/manifest.jsonl FOLDER CASE... [--music FILE...]

Each case runs the `dubjudge audit` command in a process of its own, with any other options given.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.episode.assemble import plan, read_rows, write_episode
from benchmarks.episode.cases import CASES, Case


def command_for(case: Case, cues: Path, run: Path, options: list[str]) -> list:
    command = [sys.executable, "-m", "dubjudge", "audit", case.source, case.dub, "--cues", cues]
    languages = ["--source-language", "cs", "--target-language", "nl"]
    return [*command, "--out", run, *languages, "--json", *options]


def memory_kib(process_id: int | str) -> int:
    """Of a process and its workers. The weights that they share are counted once."""
    folder = Path(f"/proc/{process_id}")
    try:
        own = re.findall(r"^Pss:\s*(\d+)", (folder / "smaps_rollup").read_text(), re.MULTILINE)
        children = [n for each in folder.glob("task/*/children") for n in each.read_text().split()]
    except OSError:  # it has just ended
        return 0
    return sum(map(int, own)) + sum(map(memory_kib, children))


def audit(command: list) -> dict:
    started_s, peak_kib = time.monotonic(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak_kib = max(peak_kib, memory_kib(process.pid))
            time.sleep(1)
        _, exit_status, usage = ended
        if exit_status:
            raise SystemExit("The audit failed.")
        print(
            f"  {time.monotonic() - started_s:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} CPU-s, "
            f"{peak_kib * 1024 / 1e9:.2f} GB"
        )
        output.seek(0)
        return json.load(output)


def audit_with_kills(command: list, run: Path, kills: int) -> None:
    """Audit afresh, then afresh again with kills on the way, and compare."""
    shutil.rmtree(run, ignore_errors=True)
    started_s = time.monotonic()
    unbroken = audit(command)
    share_s = (time.monotonic() - started_s) / kills
    shutil.rmtree(run)
    for _ in range(kills):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        time.sleep(wait_s := random.uniform(0.3, 1) * share_s)
        process.kill()
        if process.wait() >= 0:
            raise SystemExit("The audit ended before it could be killed.")
        print(f"  killed after {wait_s:.1f} s", flush=True)
    if audit(command) != unbroken:
        raise SystemExit("The resumed audit differs from the unbroken one.")
    print("  the resumed audit equals the unbroken one")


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
    parser.add_argument("--kills", type=int, default=0, help="Also kill and resume it.")
    given, options = parser.parse_known_args()

    folder = given.folder
    if not (folder / "truth.json").exists():
        rows = read_rows(given.manifest, is_loose=given.loose)
        placed = plan(rows, given.lines, given.faults, given.seed, is_loose=given.loose)
        write_episode(placed, given.minutes, folder, given.seed)
    (folder / "manifest.txt").write_text(str(given.manifest.resolve()))
    for name in given.cases:
        print(name, flush=True)
        case = CASES[name](folder, given.music)
        run = folder / f"run-{case.run}"
        command = command_for(case, folder / "cues.csv", run, options)
        if given.kills:
            audit_with_kills(command, run, given.kills)
        result = audit(command)
        (folder / f"{name}.json").write_text(json.dumps(result))
        report(result, json.loads((folder / case.truth).read_text()), case.has_faults)


if __name__ == "__main__":
    main()
