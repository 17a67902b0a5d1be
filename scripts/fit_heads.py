"""Refit the linear heads in dubjudge/evidence/head_weights, on `train` rows only.

usage: python -m scripts.fit_heads DATA FAULTS SYNTHETIC

DATA holds the `lines`, `emotion` and `pronunciation` sets. FAULTS is the folder that
`scripts.make_training_faults` wrote, and SYNTHETIC the one that `scripts.make_synthetic_takes` did.
"""

import json
import sys
from pathlib import Path

import numpy as np

from dubjudge.evidence.heads import EMOTIONS, HEADS_FOLDER
from scripts.training_data import (
    evidence_of,
    fault_pairs,
    read_rows,
    train_rows,
    well_timed_train_lines,
)


def ridge(inputs, targets, weights, nuisances, shrinkage):
    """Least squares that also holds the output still along each row of `nuisances`."""
    mean = np.average(inputs, axis=0, weights=weights)
    scale = 1 / (inputs.std(axis=0) + 1e-6)
    centred, steady = (inputs - mean) * scale, nuisances * scale
    offset = np.average(targets, axis=0, weights=weights)
    gram = centred.T @ (centred * weights[:, None]) + steady.T @ steady
    moment = centred.T @ ((targets - offset) * weights[:, None])
    fitted = (np.linalg.solve(gram + shrinkage * np.eye(len(gram)), moment) * scale[:, None]).T
    return fitted, offset - fitted @ mean


def unchanged_by_faults(faults, dimension, inputs_of):
    """How a fault moves the inputs, for the faults that must not move this dimension."""
    return np.array(
        [
            inputs_of(faulty) - inputs_of(clean)
            for row, clean, faulty in fault_pairs(faults)
            if row["labels"].get(dimension) == "tie"
        ]
    )


def fit_feeling(data, faults, without=frozenset()):
    def statistics(evidence):
        return np.array(evidence.early_statistics)

    acted = train_rows(data / "emotion", without)
    inputs = np.array([statistics(evidence_of(data / "emotion" / row["audio"])) for row in acted])
    targets = np.array(
        [[row["emotion"] == name for name in EMOTIONS] for row in acted], dtype=float
    )
    # A real dub keeps its source's feeling, in another language and often another voice.
    dubbed = np.array(
        [
            statistics(evidence_of(line.a)) - statistics(evidence_of(line.reference))
            for line in well_timed_train_lines(data)
        ]
    )
    nuisances = np.vstack([unchanged_by_faults(faults, "emotion", statistics), 0.3 * dubbed])
    return ridge(inputs, targets, np.ones(len(acted)), nuisances, 800.0)


def fit_foreignness(data, faults, synthetic, without=frozenset()):
    def state(evidence):
        return np.array(evidence.encoder_state)

    rows = [
        (data / "pronunciation" / r["audio"], 0.1 + (10 - r["accuracy"]) / 6, 2.0)
        for r in train_rows(data / "pronunciation", without)
    ]
    rows += [
        (synthetic / r["audio"], float(r["variant"] == "accent"), 1.0)
        for r in read_rows(synthetic)
        if r["language"] not in without
    ]
    lines = well_timed_train_lines(data)
    rows += [(clip, 0.0, 0.7) for line in lines for clip in (line.a, line.reference)]
    rows += [(data / "emotion" / r["audio"], 0.0, 0.3) for r in train_rows(data / "emotion")]
    clips, targets, weights = zip(*rows, strict=True)
    inputs = np.array([state(evidence_of(clip)) for clip in clips])
    nuisances = unchanged_by_faults(faults, "pronunciation", state)
    return ridge(inputs, np.array(targets)[:, None], np.array(weights), nuisances, 1500.0)


def save(name, weights, bias):
    head = {
        "weights": [[float(f"{value:.4g}") for value in row] for row in weights],
        "bias": bias.round(5).tolist(),
    }
    (HEADS_FOLDER / f"{name}.json").write_text(json.dumps(head, separators=(",", ":")) + "\n")


def main(data, faults, synthetic):
    save("feeling", *fit_feeling(data, faults))
    save("foreignness", *fit_foreignness(data, faults, synthetic))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
