"""Train a small omni judge from pretrained parts, and check that it learnt from the sound.

Repeat the command to resume. It ends with status 1 if a figure misses its target.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.learn.figures import measure
from benchmarks.learn.pairs import CORPORA
from benchmarks.learn.plot import curves_svg
from benchmarks.learn.steps import CHECKOUT, STAGES, STEPS, Run

_RECORD = "steps.json"


def take_steps(run: Run) -> dict[str, float]:
    """Those not yet finished. Returns the CPU-seconds of each one's last attempt."""
    file = run.folder / _RECORD
    plan = {"held_out": run.held_out, "stages": STAGES}
    record = json.loads(file.read_bytes()) if file.is_file() else {"plan": plan, "cpu_s": {}}
    if record["plan"] != plan:
        raise SystemExit(f"{run.folder} holds a run with other settings. Choose another folder.")
    for name, step in STEPS.items():
        if name not in record["cpu_s"]:
            print(f"== {name}", file=sys.stderr, flush=True)
            started_s = sum(os.times()[:4])
            step(run)
            record["cpu_s"][name] = round(sum(os.times()[:4]) - started_s, 1)
            draft = file.with_suffix(".part")
            draft.write_text(json.dumps(record, indent=2), encoding="utf-8")
            draft.replace(file)
    return record["cpu_s"]


def vllm_python() -> Path:
    script = CHECKOUT / "scripts" / "build_vllm_for_tests.sh"
    built = subprocess.run([script], stdout=subprocess.PIPE, text=True, check=False)
    if built.returncode:
        raise SystemExit("vLLM could not be built, and the verdicts need it.")
    return Path(built.stdout.strip(), "bin", "python")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.learn", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of recordings")
    parser.add_argument("folder", type=Path, help="for the models and their results")
    parser.add_argument(
        "--held-out", choices=("dev", "test"), default="test", help="dev, while choosing settings"
    )
    options = parser.parse_args()
    for corpus in CORPORA:
        if not (manifest := options.data / corpus / "manifest.jsonl").is_file():
            parser.error(f"{manifest} is missing. See docs/research/training-check.md.")

    run = Run(options.data.resolve(), options.folder.resolve(), vllm_python(), options.held_out)
    run.folder.mkdir(parents=True, exist_ok=True)
    cpu_s = take_steps(run)
    (run.folder / "curves.svg").write_text(curves_svg(run), encoding="utf-8")
    figures = measure(run)
    print(f"On the {run.held_out} speakers, with 95% intervals:", *figures, sep="\n")
    costs = ", ".join(f"{name} {seconds / 60:.1f}" for name, seconds in cpu_s.items())
    print(f"{sum(cpu_s.values()) / 60:.1f} CPU-minutes: {costs}")
    return int(not all(figure.is_met for figure in figures))


if __name__ == "__main__":
    sys.exit(main())
