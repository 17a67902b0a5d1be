"""How the time and memory of one `dubjudge batch --no-cache` grow with its rows.

    python -m benchmarks.batch_growth MANIFEST [--rows 1000] [--shortest 25]

The manifest's shortest rows are judged round and round, so that each hundred is the same work.
"""

import argparse
import itertools
import subprocess
import tempfile
from pathlib import Path

import psutil
import soundfile

from benchmarks.batch_speed import AUDIO_KEYS, batch_command, read_rows, write_rows

ROWS_PER_REPORT = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--shortest", type=int, default=25)
    given = parser.parse_args()
    by_length = sorted(
        read_rows(given.manifest),
        key=lambda row: sum(soundfile.info(row[key]).duration for key in AUDIO_KEYS),
    )
    repeated = zip(range(given.rows), itertools.cycle(by_length[: given.shortest]), strict=False)
    with tempfile.TemporaryDirectory() as scratch:
        manifest = Path(scratch, "rows.jsonl")
        write_rows([row | {"id": str(number)} for number, row in repeated], manifest)
        command = batch_command(manifest, "/dev/stdout", ["--workers", "1"])
        process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        peak_bytes = 0
        for count, _ in enumerate(process.stdout, 1):
            peak_bytes = max(peak_bytes, process.memory_info().rss)
            if count % ROWS_PER_REPORT == 0:
                cpu_s = sum(process.cpu_times()[:2])
                print(f"{count} rows: {cpu_s:.0f} CPU-s, {peak_bytes / 1e9:.2f} GB", flush=True)
        raise SystemExit(process.wait())


if __name__ == "__main__":
    main()
