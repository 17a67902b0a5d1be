"""Waive one kind of finding in one episode, calibrate, and audit another episode.

    python -m benchmarks.waivers LINES/manifest.jsonl FOLDER [--kinds KIND...]

The episodes share no line. Each has a mild fault of every given kind on many lines, and one plain
fault of each kind that `benchmarks.episode` plants. A script stands in for the reviewer: for one
kind at a time, it confirms the findings on the plain fault and waives the others.
"""

import argparse
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import dubjudge
from benchmarks.episode.assemble import (
    GAIN,
    KINDS,
    RATE_HZ,
    Placed,
    plant,
    read_rows,
    unplaced,
    write_episode,
)
from dubjudge.faults.generator import RECIPES, Takes
from dubjudge.faults.recipe import UnsuitableTakeError
from dubjudge.formats.manifest import ManifestRow

MILD_STRENGTH = (0.0, 0.4)
MILD_STEP_DB = (7.0, 10.0)
GAP_S = 2.5


def plant_mildly(
    kind: str, line: Placed, takes: Takes, index: int, rng: np.random.Generator
) -> bool:
    if kind == "level_jump":
        step_db = rng.choice([-1, 1]) * rng.uniform(*MILD_STEP_DB)
        line.faulty = line.clean * np.float32(10 ** (step_db / 20))
        return True
    recipes = [recipe for recipe in RECIPES if recipe.kind == kind]
    try:
        take, strength = takes.with_material(index, kind, rng), rng.uniform(*MILD_STRENGTH)
        line.faulty = recipes[rng.integers(len(recipes))].apply(take, strength, rng).samples
    except UnsuitableTakeError:
        return False
    return True


def build(rows: list[ManifestRow], kinds: list[str], each: int, folder: Path, seed: int) -> None:
    rng, takes = np.random.default_rng(seed), Takes(rows)
    waiting = rng.permutation([*KINDS, *(f"mild {kind}" for kind in kinds * each)]).tolist()
    placed = []
    for index in rng.permutation(len(rows)).tolist():
        line = unplaced(takes, index)
        for fault in waiting:
            planter = plant_mildly if fault.startswith("mild ") else plant
            if planter(fault.removeprefix("mild "), line, takes, index, rng):
                line.fault = fault
                waiting.remove(fault)
                break
        line.source, line.clean, line.faulty = (
            samples * np.float32(GAIN) for samples in (line.source, line.clean, line.faulty)
        )
        placed.append(line)
        if not waiting:
            break
    length_s = sum(max(map(len, (p.source, p.clean, p.faulty))) / RATE_HZ + GAP_S for p in placed)
    write_episode(placed, length_s / 60, folder, seed)


def audit(episode: Path, run: Path, calibration: Path | None = None) -> dubjudge.Audit:
    [result] = dubjudge.audit(
        episode / "source.wav",
        episode / "faulty.wav",
        cues=episode / "cues.csv",
        source_language="cs",
        target_language="nl",
        out=run,
        judge=dubjudge.AcousticJudge(calibration=calibration),
    )
    return result


def findings(episode: Path, result: dubjudge.Audit) -> Iterator[tuple[str, dubjudge.Finding]]:
    """Each finding, with what was planted on its line."""
    truth = json.loads((episode / "truth.json").read_text())
    for entry, line in zip(truth, result.lines, strict=True):
        yield from ((entry["fault"], finding) for finding in line.findings)


def share(count: int, total: int) -> str:
    if not total:
        return "0 of 0"
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count} of {total} ({low:.2f} to {high:.2f})"


def report(kind: str, episode: Path, before: dubjudge.Audit, after: dubjudge.Audit) -> None:
    then, now = (list(findings(episode, result)) for result in (before, after))
    for name, severities in (("flags", {"major", "critical"}), ("minor findings", {"minor"})):
        was, still = (
            {
                (f.start_s, f.end_s)
                for fault, f in each
                if f.kind == kind != fault and f.severity in severities
            }
            for each in (then, now)
        )
        print(f"  {name} removed: {share(len(was - still), len(was))}")
    caught, kept = (
        {fault for fault, f in each if fault in KINDS and f.severity != "minor"}
        for each in (then, now)
    )
    lost = sorted(caught - kept - {kind})
    print(f"  plain faults of other kinds lost: {share(len(lost), len(caught - {kind}))}", *lost)
    print(f"  its own plain fault flagged: before {kind in caught}, after {kind in kept}")
    others = [{f.model_dump_json() for _, f in each if f.kind != kind} for each in (then, now)]
    print(f"  findings of other kinds changed: {len(others[0] ^ others[1])} of {len(others[0])}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", nargs="+", default=["noise", "click", "level_jump"])
    parser.add_argument("--each", type=int, default=12, help="Lines with each mild fault.")
    given = parser.parse_args()

    episodes = [given.folder / name for name in ("first", "second")]
    rows = read_rows(given.manifest, is_loose=False)
    for seed, episode in enumerate(episodes):
        if not (episode / "truth.json").exists():
            build(rows[seed::2], given.kinds, given.each, episode, seed)
    plain = {episode: audit(episode, episode / "run") for episode in episodes}

    for kind in given.kinds:
        for reviewed, following in (episodes, episodes[::-1]):
            work = given.folder / f"{kind}-{reviewed.name}"
            shutil.rmtree(work, ignore_errors=True)
            run = shutil.copytree(reviewed / "run", work / "reviewed")
            for fault, finding in findings(reviewed, plain[reviewed]):
                if finding.kind == kind:
                    dubjudge.decide(run, finding.id, "confirm" if fault == kind else "waive")
            learnt = dubjudge.calibrate(run, out=work / "ours.json").cut_points.get(kind)
            print(f"{kind}, learnt from the {reviewed.name} episode: {learnt and learnt.reason}")
            after = audit(following, work / "next", work / "ours.json")
            report(kind, following, plain[following], after)


if __name__ == "__main__":
    main()
