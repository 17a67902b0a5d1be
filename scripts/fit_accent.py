"""Refit dubjudge/evidence/accent_weights.json, on `train` rows only.

usage: python -m scripts.fit_accent DATA FAULTS SYNTHETIC

DATA holds the `lines`, `emotion` and `pronunciation` sets. FAULTS is the folder that
`scripts.make_training_faults` wrote, and SYNTHETIC the one that `scripts.make_synthetic_takes` did.
"""

import json
import sys
from pathlib import Path

import numpy as np

from dubjudge.evidence.accent import WEIGHTS_PATH
from scripts.training_data import (
    evidence_of,
    fault_pairs,
    read_rows,
    ridge,
    train_rows,
    well_timed_train_lines,
)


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
    nuisances = np.array(
        [
            state(faulty) - state(clean)
            for row, clean, faulty in fault_pairs(faults, "pronunciation")
            if row["labels"]["pronunciation"] == "tie"
        ]
    )
    return ridge(inputs, np.array(targets)[:, None], np.array(weights), nuisances, 1500.0)


def main(data, faults, synthetic):
    weights, bias = fit_foreignness(data, faults, synthetic)
    head = {
        "weights": [[float(f"{value:.4g}") for value in row] for row in weights],
        "bias": bias.round(5).tolist(),
    }
    WEIGHTS_PATH.write_text(json.dumps(head, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
