"""Refit the linear heads in dubjudge/evidence/head_weights, on `train` rows only.

usage: python -m scripts.fit_heads DATA FAULTS SYNTHETIC

DATA holds the `lines`, `emotion` and `pronunciation` sets. FAULTS is the folder that
`scripts.make_training_faults` wrote, and SYNTHETIC the one that `scripts.make_synthetic_takes` did.
"""

import json
import sys
from pathlib import Path

import numpy as np

from dubjudge.evidence.heads import HEADS_FOLDER, feeling_inputs
from scripts.training_data import (
    evidence_of,
    fault_pairs,
    read_rows,
    train_rows,
    well_timed_train_lines,
)

# Where each acted emotion lies in arousal, valence and dominance. These places are our own choice.
FEELINGS = {
    "angry": (0.9, -0.7, 0.9),
    "happy": (0.75, 0.9, 0.3),
    "fear": (0.5, -0.6, -0.8),
    "neutral": (-0.25, 0.0, 0.0),
    "sad": (-0.9, -0.6, -0.6),
}
STATE_SIZE = 768
# One prosodic measure counts as much as this many of the encoder's dimensions.
PROSODY_EMPHASIS = 4.0


def ridge(inputs, targets, weights, nuisances, shrinkage, emphasis=1.0):
    """Least squares that also holds the output still along each row of `nuisances`."""
    mean = np.average(inputs, axis=0, weights=weights)
    scale = emphasis / (inputs.std(axis=0) + 1e-6)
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
    acted = train_rows(data / "emotion", without)
    # Sentences read aloud are taken as neutral. They show the head a second language and room.
    read = train_rows(data / "pronunciation")
    clips = [data / "emotion" / r["audio"] for r in acted]
    clips += [data / "pronunciation" / r["audio"] for r in read]
    targets = [FEELINGS[r["emotion"]] for r in acted] + [FEELINGS["neutral"]] * len(read)
    weights = np.array([1.0] * len(acted) + [0.3] * len(read))
    # A real dub keeps its source's feeling, in another language and often another voice.
    dubbed = np.array(
        [
            feeling_inputs(evidence_of(line.a)) - feeling_inputs(evidence_of(line.reference))
            for line in well_timed_train_lines(data)
        ]
    )
    nuisances = np.vstack([unchanged_by_faults(faults, "emotion", feeling_inputs), 0.5 * dubbed])
    inputs = np.array([feeling_inputs(evidence_of(clip)) for clip in clips])
    emphasis = np.where(np.arange(inputs.shape[1]) < STATE_SIZE, 1.0, PROSODY_EMPHASIS)
    return ridge(inputs, np.array(targets), weights, nuisances, 150.0, emphasis)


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
    return ridge(inputs, np.array(targets)[:, None], np.array(weights), nuisances, 400.0)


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
