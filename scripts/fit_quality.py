"""Refit the head that estimates codec and vocoder damage, on `train` rows only.

usage: python -m scripts.fit_quality DATA FAULTS SYNTHETIC

DATA holds the `quality`, `lines` and `emotion` sets; FAULTS and SYNTHETIC are as for
`scripts.fit_accent`. It prints the cross-validated agreement of `overall` with the listeners.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from dubjudge.judges.rubrics import impairments
from dubjudge.judges.rubrics.quality import rate_quality
from scripts.training_data import (
    evidence_of,
    fault_pairs,
    read_rows,
    ridge,
    train_rows,
    well_timed_train_lines,
)

SHRINKAGE = 200.0
# What a lost band costs for each unit of its strength. It is measured apart, so the head leaves it.
BAND_COST = 0.4
# Clean speech of other voices keeps the head from marking down whatever it has not heard.
CLEAN_DAMAGE = 0.05
CLEAN_WEIGHT = 0.1
# The game's dialogue was published in a lossy format.
LOSSY_LANGUAGES, LOSSY_DAMAGE = ("cs", "nl"), 0.15
CONSTRUCTED_WEIGHT = 0.3
NUISANCE_WEIGHT = 0.1


def listened_examples(rows, clips):
    bands = [
        max((d.strength for d in clip.defects if d.kind == "band_limited"), default=0.0)
        for clip in clips
    ]
    return [
        (clip, 1 - row["mos"] / 100 - BAND_COST * (band - min(bands)), 1.0)
        for row, clip, band in zip(rows, clips, bands, strict=True)
    ]


def constructed_examples(data, faults, synthetic):
    """Clips with a target and a weight each, and how other faults move the head's inputs."""
    clean = [
        (data / "emotion" / r["audio"], CLEAN_DAMAGE) for r in train_rows(data / "emotion")[::2]
    ]
    clean += [
        (synthetic / r["audio"], CLEAN_DAMAGE)
        for r in read_rows(synthetic)
        if r["variant"] != "accent"
    ]
    clean += [
        (path, LOSSY_DAMAGE if line.target_language in LOSSY_LANGUAGES else CLEAN_DAMAGE)
        for line in well_timed_train_lines(data)
        for path in (line.a, line.reference)
    ]
    examples = [(evidence_of(path), damage, CLEAN_WEIGHT) for path, damage in clean]
    nuisances = []
    for row, before, after in fault_pairs(faults):
        if row["fault"] == "synthetic":
            examples.append((after, 0.45 + 0.4 * row["strength"], CONSTRUCTED_WEIGHT))
        elif row["fault"] != "clipping":
            nuisances.append(np.subtract(after.early_statistics, before.early_statistics))
    return examples, np.sqrt(NUISANCE_WEIGHT) * np.array(nuisances)


def fit(examples, nuisances):
    clips, targets, weights = zip(*examples, strict=True)
    inputs = np.array([clip.early_statistics for clip in clips])
    fitted, bias = ridge(
        inputs, np.array(targets)[:, None], np.array(weights), nuisances, SHRINKAGE
    )
    return fitted[0], float(bias[0])


def cross_validated(rows, listened, constructed, nuisances, fold_of):
    """Pearson's r, with each clip rated by a head that was fitted without its fold."""
    folds, scores = np.array([fold_of(row) for row in rows]), np.zeros(len(rows))
    for fold in set(folds):
        kept = [listened[index] for index in np.flatnonzero(folds != fold)]
        head = fit(kept + constructed, nuisances)
        with patch.object(impairments, "_damage_head", return_value=head):
            for index in np.flatnonzero(folds == fold):
                scores[index] = rate_quality(listened[index][0], "en", None).overall
    return np.corrcoef(scores, [row["mos"] for row in rows])[0, 1]


def main(data, faults, synthetic):
    rows = [row for row in read_rows(data / "quality") if row["split"] == "train"]
    listened = listened_examples(rows, [evidence_of(data / "quality" / r["audio"]) for r in rows])
    constructed, nuisances = constructed_examples(data, faults, synthetic)
    weights, bias = fit(listened + constructed, nuisances)
    head = {"weights": [float(f"{value:.4g}") for value in weights], "bias": round(bias, 5)}
    text = json.dumps(head, separators=(",", ":"))
    impairments.DAMAGE_WEIGHTS_PATH.write_text(text + "\n")
    for name, fold_of in {
        "sentence": lambda row: row["group"],
        "condition": lambda row: row["condition"],
        "codec": lambda row: row["condition"].split()[0],
    }.items():
        pearson = cross_validated(rows, listened, constructed, nuisances, fold_of)
        print(f"Pearson with one {name} left out at a time: {pearson:.2f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
