"""Refit the trees of the click, dropout, clipping and cut-off detectors.

    python -m scripts.fit_local_defects DATA

Faults are put into the `train` recordings, so every label is by construction. The shares that
it prints are from recordings held out of the fit.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from dubjudge.audio.clip import Clip
from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts import local
from dubjudge.evidence.artifacts.local.click import click_suspects
from dubjudge.evidence.artifacts.local.clipping import clipping_suspects
from dubjudge.evidence.artifacts.local.cut_off import end_suspects, start_suspects
from dubjudge.evidence.artifacts.local.dropout import dropout_suspects
from dubjudge.evidence.sound import prepare_sound
from dubjudge.faults.local import RECIPES
from dubjudge.faults.local_trials import DECOYS, is_cropped, make_trial, read_takes
from dubjudge.faults.recipe import CleanTake, UnsuitableTakeError

SUSPECTS = {
    "click": click_suspects,
    "dropout": dropout_suspects,
    "clipping": clipping_suspects,
    "cut_off_end": end_suspects,
    "cut_off_start": start_suspects,
}
FOLDS = 3
# The log-odds from which a fault is noticeable, and plain. They were chosen by looking at the
# waveforms of the untouched recordings that scored highest, some of which do have the fault.
THRESHOLDS = {
    "click": (1.8, 2.7),
    "dropout": (0.5, 1.3),
    "clipping": (1.0, 2.0),
    "cut_off_end": (0.4, 1.0),
    "cut_off_start": (3.0, 4.0),
}


@dataclass
class Trial:
    """The suspects of one trial. A label is 1 for the fault, 0 for none and -1 for unclear."""

    take: int
    recipe: str
    features: np.ndarray
    labels: np.ndarray


def model_of(recipe) -> str:
    if recipe.kind == "cut_off":
        return "cut_off_start" if recipe.name == "late_entry" else "cut_off_end"
    return recipe.kind


def label(model: str, suspects, faults: tuple[Span, ...], sound) -> np.ndarray:
    labels = np.zeros(len(suspects.spans), dtype=int)
    for index, span in enumerate(suspects.spans):
        for fault in faults:
            if model == "clipping":
                inside = span.overlap_s(fault) > 0.6 * span.duration_s
                found = inside and reaches_ceiling(sound, span, fault)
            else:
                slack_s = 0.008 if model == "click" else 0.025
                found = abs(span.start_s - fault.start_s) < slack_s
                found &= abs(span.end_s - fault.end_s) < (0.1 if model == "dropout" else 0.025)
            if found:
                labels[index] = 1
            elif not labels[index] and span.overlap_s(Span(fault[0] - 0.03, fault[1] + 0.03)):
                labels[index] = -1
    return labels


def reaches_ceiling(sound, block: Span, stretch: Span) -> bool:
    """Whether a block of a clipped stretch comes near the lower of the stretch's two extremes."""
    part, whole = (
        sound.samples[max(0, round(start_s * sound.rate_hz)) : round(end_s * sound.rate_hz)]
        for start_s, end_s in (block, stretch)
    )
    low, high = np.percentile(whole[::4], [0.3, 99.7])
    return np.mean(part > 0.85 * high if high < -low else part < 0.85 * low) > 0.03


def collect(takes: list[CleanTake]) -> dict[str, list[Trial]]:
    """Each take as it is, with a decoy, and with a fault for each model."""
    rng = np.random.default_rng(0)
    trials: dict[str, list[Trial]] = {model: [] for model in SUSPECTS}
    for index, take in enumerate(takes):
        sound = prepare_sound(Clip(take.samples, take.rate_hz))
        for model, find in SUSPECTS.items():
            suspects = find(sound)
            labels = label(model, suspects, (), sound)
            trials[model].append(Trial(index, "clean", suspects.features.astype("f4"), labels))
        # Every model also meets one of the other faults, which it must leave alone.
        shared = [DECOYS[index % len(DECOYS)], RECIPES[index % len(RECIPES)]]
        own = [rng.choice([r for r in RECIPES if model_of(r) == model]) for model in SUSPECTS]
        for place, recipe in enumerate(shared + own):
            if place >= len(shared) and len(take.samples) > 6 * take.rate_hz:
                continue
            try:
                sound, spans = make_trial(take, recipe, rng.random(), rng)
            except UnsuitableTakeError:
                continue
            for model in SUSPECTS if place < len(shared) else [model_of(recipe)]:
                if model == "dropout" and recipe.kind in ("stutter", "repeated_words"):
                    continue  # the gaps between copies are dropouts by any local measure
                suspects = SUSPECTS[model](sound)
                labels = label(model, suspects, spans if model == model_of(recipe) else (), sound)
                trials[model].append(
                    Trial(index, recipe.name, suspects.features.astype("f4"), labels)
                )
    add_tight_trims(takes, trials, rng)
    trials["cut_off_end"] = [t for t in trials["cut_off_end"] if not is_cropped(takes[t.take])]
    return trials


def add_tight_trims(
    takes: list[CleanTake], trials: dict[str, list[Trial]], rng: np.random.Generator
) -> None:
    """The nearest thing to a cut-off, so those models meet one for every take."""
    recipe = next(decoy for decoy in DECOYS if decoy.name == "trim_and_fade")
    for index, take in enumerate(takes):
        sound, _ = make_trial(take, recipe, rng.random(), rng)
        for model in ("cut_off_start", "cut_off_end"):
            suspects = SUSPECTS[model](sound)
            labels = label(model, suspects, (), sound)
            trials[model].append(Trial(index, recipe.name, suspects.features.astype("f4"), labels))


def fit(trials: list[Trial]) -> HistGradientBoostingClassifier:
    features = np.vstack([trial.features for trial in trials])
    labels = np.concatenate([trial.labels for trial in trials])
    # Negatives are plentiful, and a sample of them fits sooner.
    share = min(1.0, 40_000 / np.count_nonzero(labels == 0))
    drawn = np.random.default_rng(0).random(len(labels)) < share
    kept = (labels == 1) | ((labels == 0) & drawn)
    return HistGradientBoostingClassifier(
        max_iter=140,
        learning_rate=0.12,
        max_leaf_nodes=14,
        max_depth=6,
        l2_regularization=3.0,
        max_features=0.3,
        max_bins=63,
        early_stopping=False,
        random_state=0,
    ).fit(features[kept], labels[kept])


def held_out_scores(model: str, trials: list[Trial]) -> np.ndarray:
    """For each trial, the log-odds that its detector would act on."""
    rank = 2 if model == "clipping" else 1
    scores = np.full(len(trials), -20.0)
    for fold in range(FOLDS):
        trees = fit([trial for trial in trials if trial.take // 2 % FOLDS != fold])
        held = [i for i, trial in enumerate(trials) if trial.take // 2 % FOLDS == fold]
        odds = trees.decision_function(np.vstack([trials[i].features for i in held]))
        ends = np.cumsum([len(trials[i].labels) for i in held])
        for index, part in zip(held, np.split(odds, ends[:-1]), strict=True):
            if len(part) >= rank:
                scores[index] = np.sort(part)[-rank]
    return scores


def export(trees: HistGradientBoostingClassifier) -> dict:
    stored: dict = {"roots": [], "feature": [], "value": [], "right": []}
    # scikit-learn has no public view of these trees. It stores them depth first, left first.
    for (tree,) in trees._predictors:
        root = len(stored["feature"])
        stored["roots"].append(root)
        for node in tree.nodes:
            leaf = bool(node["is_leaf"])
            stored["feature"].append(-1 if leaf else int(node["feature_idx"]))
            stored["value"].append(float(f"{node['value' if leaf else 'num_threshold']:.6g}"))
            stored["right"].append(0 if leaf else root + int(node["right"]))
    return {"bias": round(float(trees._baseline_prediction.item()), 4), **stored}


def write_model(model: str, trials: list[Trial]) -> np.ndarray:
    scores = held_out_scores(model, trials)
    recipes = np.array([trial.recipe for trial in trials])
    noticeable, plain = THRESHOLDS[model]
    # Some recordings came with real clicks or clipping, and must not be learnt as clean.
    flawed = {trials[i].take for i in np.flatnonzero((recipes == "clean") & (scores > plain + 0.5))}
    trees = fit([trial for trial in trials if trial.take not in flawed])
    stored = {"noticeable": noticeable, "plain": plain, **export(trees)}
    path = Path(local.__file__).with_name(f"{model}.json")
    path.write_text(json.dumps(stored, separators=(",", ":")) + "\n", encoding="utf-8")
    called = {name: np.mean(scores[recipes == name] >= plain) for name in np.unique(recipes)}
    shares = ", ".join(f"{name} {share:.3f}" for name, share in called.items() if share)
    print(f"{model}: held-out trials called plain: {shares}")
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds `lines` and the other sets")
    clean = [take for _, take in read_takes(parser.parse_args().data, "train")]
    for name, collected in collect(clean).items():
        write_model(name, collected)
