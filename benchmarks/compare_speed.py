"""What one comparison costs: in Python and as a command, fresh and repeated.

    python -m benchmarks.compare_speed [QUALITY]

The models must have been fetched. The evidence cache that it uses is a new, empty one.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import dubjudge
from dubjudge.audio.decode import load_clip
from dubjudge.models.store import cache_folder
from dubjudge.models.whisper.on_cpu import CpuNetwork

CLIPS = Path(__file__).resolve().parent.parent / "examples" / "clips"
PATHS = [CLIPS / name for name in ("keys.en.flac", "keys.b.es.flac", "keys.accent.es.flac")]
REPEATS = 3


def seconds(work: Callable[[], object]) -> float:
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


def time_the_encoder() -> list[float]:
    """A list that gets the time of each pass from now on."""
    passes_s = []

    def timed(method: Callable) -> Callable:
        def run(*arguments: object) -> object:
            results = []
            passes_s.append(seconds(lambda: results.append(method(*arguments))))
            return results[0]

        return run

    CpuNetwork.encode_late, CpuNetwork.encode_early = map(
        timed, (CpuNetwork.encode_late, CpuNetwork.encode_early)
    )
    return passes_s


def main(quality: str = "standard") -> None:
    row = json.loads((CLIPS / "manifest.jsonl").read_text(encoding="utf-8").splitlines()[0])
    options = {key: row[key] for key in row if key.endswith(("_language", "_text"))}

    def compare(*, cache: bool) -> None:
        judge = dubjudge.AcousticJudge(cache=cache, quality=quality, device="cpu")
        dubjudge.compare(*PATHS, judge=judge, **options)

    def command() -> None:
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        line = [sys.executable, "-m", "dubjudge", "compare", *PATHS, *flags, "--quality", quality]
        subprocess.run(line, stdout=subprocess.DEVNULL, check=True)

    figures = {"audio_s": sum(load_clip(path).duration_s for path in PATHS)}
    with tempfile.TemporaryDirectory() as scratch:
        models = cache_folder() / "models"
        for name, work in (("command", command), ("python", lambda: compare(cache=True))):
            Path(scratch, name).mkdir()
            Path(scratch, name, "models").symlink_to(models)
            os.environ["DUBJUDGE_CACHE"] = str(Path(scratch, name))
            figures[f"{name}_first_s"] = seconds(work)
            figures[f"{name}_again_s"] = statistics.median(seconds(work) for _ in range(REPEATS))
        passes_s = time_the_encoder()
        total_s = sum(seconds(lambda: compare(cache=False)) for _ in range(REPEATS))
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures |= {
        "models_loaded_s": total_s / REPEATS,
        "encoder_share": sum(passes_s) / total_s,
        "peak_memory_gb": peak_bytes * (1 if sys.platform == "darwin" else 1024) / 1e9,
    }
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
