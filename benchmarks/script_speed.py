"""Time `dubjudge script --no-cache` on a random draw of a manifest's rows.

    python -m benchmarks.script_speed MANIFEST [--lines 500] [--corpus game]

The time is the whole command's, model loading included. Fetch the models first.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.batch_speed import write_rows
from dubjudge.models.sessions import usable_cores


def measure(rows: list[dict]) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        manifest, out = Path(folder, "script.jsonl"), Path(folder, "out.jsonl")
        write_rows(rows, manifest)
        command = [sys.executable, "-m", "dubjudge", "script", manifest, "--out", out, "--no-cache"]
        start_s = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        wall_s = time.perf_counter() - start_s
        lines = [json.loads(line) for line in out.read_bytes().splitlines()]
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "lines": len(lines),
        # These cost no time, so many of them would flatter the figure.
        "unassessed": sum(any(f["kind"] == "unassessed" for f in x["findings"]) for x in lines),
        "characters_per_line": round(sum(len(x["target_text"]) for x in lines) / len(lines)),
        "cores": usable_cores(),
        "wall_s": round(wall_s, 1),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--corpus")
    given = parser.parse_args()
    rows = map(json.loads, given.manifest.read_bytes().splitlines())
    rows = [row for row in rows if given.corpus in (None, row.get("corpus"))]
    if not 0 < given.lines <= len(rows):
        parser.error(f"--lines must be from 1 to {len(rows)}, the number of such rows")
    print(json.dumps(measure(random.Random(0).sample(rows, given.lines))))
