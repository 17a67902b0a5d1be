"""What the fitting scripts share: reading the sets, and analysing each clip once."""

import json
from functools import cache

import numpy as np

from dubjudge.audio.decode import load_clip
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.formats.manifest import read_manifest

# These dubs were not recorded to picture. Only rows of about their source's length stand for
# approved ones.
WELL_TIMED = (0.84, 1.2)

_CACHE = EvidenceCache()


def read_rows(folder):
    lines = (folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def train_rows(folder, without=frozenset()):
    """`without` names speakers to leave out."""
    return [r for r in read_rows(folder) if r["split"] == "train" and r["speaker"] not in without]


def well_timed_train_lines(data):
    return [
        row
        for row in read_manifest(data / "lines" / "manifest.jsonl")
        if row.extra["split"] == "train"
        and WELL_TIMED[0] <= row.extra["length_ratio"] <= WELL_TIMED[1]
    ]


@cache
def _evidence_at(path):
    return ClipEvidence(load_clip(path), _CACHE)


def evidence_of(path):
    return _evidence_at(path.resolve())


def fault_pairs(folder, dimension=None):
    """Each row that holds speech on both sides, with its clean and its faulty take's evidence.

    With `dimension`, only the rows that have a label for it.
    """
    for row in read_rows(folder):
        if dimension and dimension not in row["labels"]:
            continue
        sides = "ba" if row["labels"].get("overall") == "B" else "ab"
        clean, faulty = (evidence_of(folder / row[side]) for side in sides)
        if clean.has_speech and faulty.has_speech:
            yield row, clean, faulty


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
