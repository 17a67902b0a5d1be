"""Whether `dubjudge rank` recovers an order that was planted in real dubs.

usage: python benchmarks/planted_ranking.py MANIFEST FOLDER

MANIFEST holds approved dubs; where it has `split`, its `test` rows are used. FOLDER gets five
systems' takes, their manifests and their rankings. The exit status is 1 if a check fails.
"""

import json
import sys
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile

from dubjudge.audio.decode import load_clip
from dubjudge.cli.main import run
from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
)
from dubjudge.faults.editing import change_speed, change_tempo, join
from dubjudge.faults.labels import labels_for
from dubjudge.formats.manifest import read_manifest

LINES = 24
LENGTH_RANGE_S = (2.5, 5.0)
MAX_SPEED_CHANGE = 0.02
LINE_KEYS = ("id", "source_language", "target_language", "source_text", "target_text")


def drag(samples, rate_hz, _):
    return change_tempo(samples, rate_hz, 0.6)


def add_noise(samples, _, rng):
    return samples + rng.normal(scale=samples.std() / 3, size=len(samples)).astype(np.float32)


def drop_words(samples, rate_hz, _):
    return join(rate_hz, samples[: len(samples) * 3 // 10], samples[len(samples) * 3 // 4 :])


# Best first: each system's fault, its kind, and on how many lines in three it is planted.
SYSTEMS = {
    "clean": (None, "none", 0),
    "slow": (drag, "dragged", 1),
    "noisy": (add_noise, "noise", 2),
    "careless": (drop_words, "missing_words", 3),
}
COPIED, COPY = "slow", "slow-again"


def write_systems(rows, folder):
    """Every take but the clean system's has a speed and a gain of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for number, row in enumerate(rows):
        clip, takes = load_clip(row.a), {"clean": str(row.a.resolve())}
        for index, name in enumerate([*list(SYSTEMS)[1:], COPY]):
            rng = np.random.default_rng([number, index])
            plant, _, thirds = SYSTEMS[COPIED if name == COPY else name]
            is_faulty = (number + thirds) % 3 < thirds
            samples = plant(clip.samples, clip.rate_hz, rng) if is_faulty else clip.samples
            samples = change_speed(samples, 1 + rng.uniform(-1, 1) * MAX_SPEED_CHANGE)
            takes[name] = f"{number:02}.{name}.flac"
            gain = rng.uniform(0.4, 0.9) / np.abs(samples).max()
            soundfile.write(folder / takes[name], samples * gain, clip.rate_hz)
        line = {key: getattr(row, key) for key in LINE_KEYS}
        entries.append(line | {"reference": str(row.reference.resolve()), "systems": takes})
    manifest = folder / "manifest.jsonl"
    manifest.write_text("\n".join(map(json.dumps, entries)), encoding="utf-8")
    return manifest


def draw_rows(manifest):
    shortest_s, longest_s = LENGTH_RANGE_S
    rows = [row for row in read_manifest(manifest) if row.extra.get("split", "test") == "test"]
    rows = [row for row in rows if shortest_s <= soundfile.info(row.a).duration <= longest_s]
    by_source = list({row.reference: row for row in rows}.values())
    return [by_source[i] for i in np.random.default_rng(0).permutation(len(by_source))[:LINES]]


def rank(manifest, *systems):
    """All the systems, or those named."""
    if systems:
        entries = map(json.loads, manifest.read_text(encoding="utf-8").splitlines())
        kept = (e | {"systems": {name: e["systems"][name] for name in systems}} for e in entries)
        manifest = manifest.with_name(f"{'+'.join(systems)}.jsonl")
        manifest.write_text("\n".join(map(json.dumps, kept)), encoding="utf-8")
    saved = manifest.with_suffix(".ranking.json")
    with saved.open("w", encoding="utf-8") as file, redirect_stdout(file):
        if status := run(["rank", str(manifest), "--json"]):
            sys.exit(status)
    return json.loads(saved.read_text(encoding="utf-8"))["boards"]


def win_rates(board):
    return {place["system"]: place["win_rate"]["value"] for place in board["places"]}


def check_order(boards):
    """Each claim about the order, and whether the ranking bears it out."""
    overall = win_rates(boards["overall"])
    claims = {f"{a} is above {b} overall": overall[a] > overall[b] for a, b in pairwise(SYSTEMS)}
    for name, (_, kind, _) in list(SYSTEMS.items())[1:]:
        dimension = DIMENSION_OF_KIND[kind]
        rates = win_rates(boards[dimension])
        # A take that lacks words is also short, so it is no yardstick for timing.
        for other, (_, other_kind, _) in SYSTEMS.items():
            if labels_for(other_kind, "A").get(dimension) == "tie":
                claims[f"{name} is below {other} in {dimension}"] = rates[name] < rates[other]
    return claims


def check_gaps(manifest, boards):
    """Two systems at a time too, where a gap shows most easily."""
    claims = {}
    # The slow system's eight faulty lines are too few to ask a gap of.
    for name, (_, kind, _) in list(SYSTEMS.items())[2:]:
        pair = rank(manifest, "clean", name)
        for dimension in ("overall", DIMENSION_OF_KIND[kind]):
            claims[f"clean has a gap to {name} in {dimension}"] = pair[dimension]["best"] == "clean"
    claims["no gap between the copies"] = not any(
        gap["is_gap"] and {gap["ahead"], gap["behind"]} == {COPIED, COPY}
        for board in (*boards.values(), *rank(manifest, COPIED, COPY).values())
        for gap in board["gaps"]
    )
    return claims


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    planted = write_systems(draw_rows(sys.argv[1]), Path(sys.argv[2]))
    together = rank(planted)
    results = check_order(together) | check_gaps(planted, together)
    print(json.dumps(results, indent=2))
    sys.exit(not all(results.values()))
