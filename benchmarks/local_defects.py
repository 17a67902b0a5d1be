"""How often the located detectors find a fault, and how often they cry wolf.

    python -m benchmarks.local_defects ../shared/data

The recordings are the `test` rows, which no model was fitted on. The faults come from the recipes
that also made the training faults, so other generators' faults may be found less often.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import NOTICEABLE, PLAIN, Defect
from dubjudge.evidence.artifacts.local import find_local_defects
from dubjudge.evidence.sound import prepare_sound
from dubjudge.faults.local import RECIPES
from dubjudge.faults.recipe import CleanTake, Recipe, UnsuitableTakeError
from scripts.local_trials import DECOYS, is_cropped, make_trial, read_takes

# Under this a recipe's fault is audible only if one listens for it.
PLAINLY_AUDIBLE = 0.25


def report_clean(takes: list[CleanTake]) -> None:
    found = [find_local_defects(prepare_sound(Clip(t.samples, t.rate_hz))) for t in takes]
    for name, strength in (("noticeable", NOTICEABLE), ("plain", PLAIN)):
        kinds = [{d.kind for d in defects if d.strength >= strength} for defects in found]
        counts = dict(Counter(kind for clip in kinds for kind in clip))
        print(f"clean, {name}: {sum(map(bool, kinds))} of {len(takes)} {counts}")


def report_recipe(takes: list[CleanTake], recipe: Recipe, trials: int) -> None:
    rng = np.random.default_rng(1)
    caught, located, overlaps, others = [], [], [], Counter()
    for index in rng.permutation(len(takes)):
        try:
            sound, spans = make_trial(takes[index], recipe, rng.uniform(PLAINLY_AUDIBLE, 1), rng)
        except UnsuitableTakeError:
            continue
        defects = [d for d in find_local_defects(sound) if d.strength >= NOTICEABLE]
        own = [d for d in defects if d.kind == recipe.kind]
        others.update({d.kind for d in defects} - {recipe.kind})
        caught.append(any(d.strength >= PLAIN for d in own))
        located += [any(is_located(d, span) for d in own) for span in spans]
        overlaps += [max((iou(d.span, span) for d in own), default=0) for span in spans]
        if len(caught) == trials:
            break
    found = (
        f"plain {sum(caught)}, located {np.mean(located):.2f}, IoU {np.mean(overlaps):.2f}, "
        if located
        else ""
    )
    print(f"{recipe.kind}/{recipe.name}, of {len(caught)}: {found}other kinds {dict(others)}")


def is_located(defect: Defect, span: Span) -> bool:
    slack_s = 0.05 if defect.kind == "click" else 0.2
    return all(abs(a - b) <= slack_s for a, b in zip(defect.span, span, strict=True))


def iou(a: Span, b: Span) -> float:
    return a.overlap_s(b) / (a.duration_s + b.duration_s - a.overlap_s(b))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds `lines` and the other sets")
    parser.add_argument("--trials", type=int, default=50, help="per recipe")
    arguments = parser.parse_args()
    clean = [take for _, take in read_takes(arguments.data, "test") if not is_cropped(take)]
    report_clean(clean)
    for each in RECIPES + DECOYS:
        report_recipe(clean, each, arguments.trials)
