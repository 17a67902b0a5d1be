"""Do blind votes teach the judge? The whole loop, with a scripted listener on real dubs.

    python benchmarks/labelling_loop.py DATA/lines/manifest.jsonl WORK_FOLDER

Each source line gets four takes of its real dub. Each take starts early or late by a known time,
and two of the four, chosen at random, also have a technical fault. The listener is a script: she
prefers the take that was placed nearer its reference, whatever else is wrong with it, and never
sees what the judge said. Her votes on `train` lines calibrate the judge, and her votes on `test`
lines score it.
"""

import argparse
import io
import json
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from dubjudge.api.batch_runs import open_reviewable
from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.decode import load_clip
from dubjudge.cli.main import run as run_command
from dubjudge.core.verdict import Verdict
from dubjudge.formats.labelled import LabelledRow, read_labelled
from dubjudge.formats.manifest import ManifestRow, read_manifest
from dubjudge.review import blind

LISTENER = "scripted: timing only"
LEAD_S = 1.0
MAX_ERROR_S = 0.7
# She hears no difference between start errors that are closer than this.
NOTICED_S = 0.08
FAULTS = ("noise", "hum", "clipping")
LINE_LENGTH_S = (1.5, 4.5)


class Recipe(NamedTuple):
    start_error_s: float
    fault: str | None


class Line(NamedTuple):
    row: ManifestRow
    takes: Sequence[Recipe]
    group: str


class Score(NamedTuple):
    agreed: int
    pairs: int


def placed(clip: Clip, error_s: float) -> Samples:
    """With its first loud sample `LEAD_S + error_s` into the file."""
    size = np.abs(clip.samples)
    onset = int(np.argmax(size > 0.1 * size.max()))
    kept = min(onset, round(0.2 * clip.rate_hz))
    padding = round((LEAD_S + error_s) * clip.rate_hz) - kept
    return np.pad(clip.samples[onset - kept :] * (0.5 / size.max()), (padding, 0))


def spoiled(samples: Samples, rate_hz: int, fault: str | None) -> Samples:
    level = samples[samples != 0].std()
    if fault == "noise":
        return samples + np.random.default_rng(0).normal(0, level / 5, len(samples)).astype("f4")
    if fault == "hum":
        phase = 2 * np.pi * 50 * np.arange(len(samples)) / rate_hz
        return samples + (level / 6 * np.sin(np.outer((1, 2, 3), phase)).sum(axis=0)).astype("f4")
    return np.clip(samples * 10, -1, 1) if fault == "clipping" else samples


def make_pairs(lines: Sequence[Line], folder: Path) -> dict[str, Recipe]:
    """Write the takes and a manifest of every two. Returns each take's recipe by its digest."""
    folder.mkdir(parents=True, exist_ok=True)
    recipes, rows = {}, []
    for number, (row, takes, group) in enumerate(lines):
        reference, dub = load_clip(row.reference), load_clip(row.a)
        soundfile.write(folder / f"{number}.flac", placed(reference, 0.0), reference.rate_hz)
        for take, recipe in enumerate(takes):
            path = folder / f"{number}.{take}.flac"
            samples = spoiled(placed(dub, recipe.start_error_s), dub.rate_hz, recipe.fault)
            soundfile.write(path, samples, dub.rate_hz)
            recipes[load_clip(path).digest] = recipe
        copied = ("source_language", "target_language", "source_text", "target_text")
        rows += [
            {"id": f"{number}:{a}-{b}", "reference": f"{number}.flac", "group": group}
            | {"a": f"{number}.{a}.flac", "b": f"{number}.{b}.flac", "synced": True}
            | {name: getattr(row, name) for name in copied}
            for a, b in combinations(range(len(takes)), 2)
        ]
    (folder / "pairs.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return recipes


def command(*arguments: object) -> str:
    with redirect_stdout(io.TextIOWrapper(printed := io.BytesIO(), "utf-8")) as stream:
        if status := run_command([str(each) for each in arguments]):
            raise SystemExit(f"dubjudge {arguments[0]} ended with status {status}.")
        stream.flush()
        return printed.getvalue().decode()


def label(lines: Sequence[Line], folder: Path) -> dict[str, Recipe]:
    """Judge the pairs, vote on them blind, and export `labels.jsonl`."""
    recipes = make_pairs(lines, folder)
    pairs, verdicts = folder / "pairs.jsonl", folder / "verdicts.jsonl"
    command("batch", pairs, "--out", verdicts)
    with open_reviewable(verdicts, pairs, lambda _: None) as run:
        while pair := blind.next_pair(run, LISTENER):
            a_s, b_s = (abs(recipes[side.digest].start_error_s) for side in (pair.a, pair.b))
            side = "tie" if abs(a_s - b_s) < NOTICED_S else "A" if a_s < b_s else "B"
            blind.record_vote(run, LISTENER, pair.token, {"timing": side, "overall": side})
    command("export", verdicts, "--format", "votes", "--out", folder / "labels.jsonl")
    return recipes


def score(folder: Path, recipes: dict[str, Recipe], *options: object) -> dict[str, Score]:
    """How often `bench`'s verdicts name the winner that she did."""
    labels, out = folder / "labels.jsonl", folder / "scored.jsonl"
    command("bench", labels, "--out", out, "--json", *options)
    verdicts = {v.id: v for v in map(Verdict.model_validate_json, out.read_text().splitlines())}
    hits: dict[str, list[bool]] = {}
    for each in read_labelled(labels):
        assert isinstance(each, LabelledRow)
        assert each.row.b
        verdict, hers = verdicts[each.row.id], each.labels["overall"]
        hits.setdefault("timing", []).append(verdict.dimensions.timing.winner == hers)
        names = ["overall"] + ["overall, she names a winner"] * (hers != "tie")
        a, b = (recipes[load_clip(path).digest] for path in (each.row.a, each.row.b))
        chosen, other = (a, b) if hers == "A" else (b, a)
        if hers != "tie" and chosen.fault and not other.fault:
            names.append("overall, her winner alone has a fault")
        for name in names:
            hits.setdefault(name, []).append(verdict.overall.winner == hers)
    return {name: Score(sum(found), len(found)) for name, found in hits.items()}


def close_loop(
    taught: Sequence[Line], held_out: Sequence[Line], work: Path
) -> tuple[dict[str, Score], dict[str, Score], str]:
    """Agreement on the held-out lines before and after, and `calibrate`'s report."""
    label(taught, work / "train")
    recipes = label(held_out, work / "test")
    calibration = work / "calibration.json"
    report = command("calibrate", work / "train" / "labels.jsonl", "--out", calibration)
    before = score(work / "test", recipes)
    return before, score(work / "test", recipes, "--calibration", calibration), report


def draw_lines(manifest: Path, split: str, count: int, seed: int) -> list[Line]:
    random = np.random.default_rng([seed, split == "test"])
    rows = [row for row in read_manifest(manifest) if isinstance(row, ManifestRow)]
    by_source = {row.source_text: row for row in rows if row.extra["split"] == split}
    elsewhere = {row.source_text for row in rows if row.extra["split"] != split}
    shortest_s, longest_s = LINE_LENGTH_S
    usable = [
        row
        for source, row in by_source.items()
        if source not in elsewhere and shortest_s <= soundfile.info(row.a).duration <= longest_s
    ]
    lines = []
    for index in random.permutation(len(usable))[:count]:
        faults = [None, None, *(FAULTS[n] for n in random.permutation(len(FAULTS))[:2])]
        errors_s = random.uniform(-MAX_ERROR_S, MAX_ERROR_S, len(faults)).round(3).tolist()
        takes = list(map(Recipe, errors_s, (faults[n] for n in random.permutation(len(faults)))))
        lines.append(Line(usable[index], takes, usable[index].id))
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", type=Path, help="real dubs, with a `split` of train or test")
    parser.add_argument("work", type=Path)
    parser.add_argument("--lines", type=int, default=16, help="of each split")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    splits = (draw_lines(given.manifest, s, given.lines, given.seed) for s in ("train", "test"))
    taught, held_out = splits
    before, after, report = close_loop(taught, held_out, given.work)
    print(report)
    print(f"Agreement with the scripted listener on {len(held_out)} held-out source lines:")
    for name, (agreed, pairs) in before.items():
        print(f"  {name}: {agreed} of {pairs} before, {after[name].agreed} after")


if __name__ == "__main__":
    main()
