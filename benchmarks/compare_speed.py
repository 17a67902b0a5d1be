"""How long a comparison of three 5 s clips takes against their length, and its peak memory.

usage: python benchmarks/compare_speed.py [REPEATS]

The models are loaded first, and nothing is cached.
"""

import json
import resource
import statistics
import sys
import time
from pathlib import Path

import dubjudge
from dubjudge.audio.decode import load_clip

CLIPS = Path(__file__).resolve().parent.parent / "examples" / "clips"
NAMES = ("keys.en.flac", "keys.b.es.flac", "keys.accent.es.flac")


def main(repeats=5):
    row = json.loads((CLIPS / "manifest.jsonl").read_text(encoding="utf-8").splitlines()[0])
    options = {key: row[key] for key in row if key.endswith(("_language", "_text"))}
    paths = [CLIPS / name for name in NAMES]
    audio_s = sum(load_clip(path).duration_s for path in paths)
    times_s = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        dubjudge.compare(*paths, judge=dubjudge.AcousticJudge(cache=False), **options)
        times_s.append(time.perf_counter() - started)
    compare_s = statistics.median(times_s[1:])
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_bytes *= 1 if sys.platform == "darwin" else 1024
    figures = {
        "audio_s": audio_s,
        "first_compare_s": times_s[0],
        "compare_s": compare_s,
        "time_over_audio": compare_s / audio_s,
        "peak_memory_gb": peak_bytes / 1e9,
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
