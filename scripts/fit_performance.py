"""Refit dubjudge/evidence/performance_weights.npz, on `train` rows only.

usage: python -m scripts.fit_performance DATA CORPORA FAULTS

DATA holds the `lines`, `emotion` and `pronunciation` sets, `scripts.acted_speech` describes
CORPORA, and FAULTS is the folder that `scripts.make_training_faults` wrote.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from scipy.linalg import eigh

from dubjudge.evidence.clip_evidence import ARC_PARTS
from dubjudge.evidence.performance import VOICE_KINDS, WEIGHTS_PATH
from scripts.acted_speech import acted_clips, only
from scripts.training_data import (
    evidence_of,
    fault_pairs,
    ridge,
    train_rows,
    well_timed_train_lines,
)

# These were chosen with each corpus left out in turn, and on the re-enactments' `train` speakers.
SHRINKAGE = 3000.0
MANNER_SHRINKAGE = 4.0
MANNER_DIRECTIONS = 128
DUB_WEIGHT = 0.25
MAX_CHILD_YEARS, MIN_ADULT_YEARS = 12, 18


def whole(evidence):
    return np.array(evidence.early_statistics)


def parts(evidence):
    return np.reshape(evidence.early_parts, (ARC_PARTS, -1))


def differences(pairs, inputs_of):
    return np.vstack([inputs_of(one) - inputs_of(other) for one, other in pairs])


def balanced(groups):
    """A large group counts for more than a small one, but not in proportion."""
    sizes = Counter(groups)
    weights = np.array([sizes[group] ** -0.5 for group in groups])
    return weights / weights.mean()


def differing_only_in(field, clips):
    """Each clip with another that shares the rest of corpus, speaker, sentence and feeling."""
    shared = [name for name in ("corpus", "speaker", "sentence", "acted") if name != field]
    groups, rng = defaultdict(list), np.random.default_rng(0)
    for clip in clips:
        groups[tuple(getattr(clip, name) for name in shared)].append(clip)
    for group in groups.values():
        for clip in group:
            if others := [each for each in group if getattr(each, field) != getattr(clip, field)]:
                yield clip.evidence, others[rng.integers(len(others))].evidence


def fit_feelings(clips, damaged, dubbed):
    """Listeners hear most mild acting as neutral, so what was meant counts as much as they do."""
    inputs = np.array([whole(clip.evidence) for clip in clips])
    targets = np.array([(clip.votes + only(clip.acted)) / 2 for clip in clips])
    weights = balanced([clip.corpus for clip in clips])
    return ridge(inputs, targets, weights, differences(damaged + dubbed, whole), SHRINKAGE)


def fit_voices(clips, learners, damaged):
    """Without children among the examples, every child would be called a woman."""
    adults = {"m": "man", "f": "woman"}
    rows = [(clip.evidence, adults[clip.sex], clip.corpus) for clip in clips]
    for evidence, row in learners:
        if row["age"] <= MAX_CHILD_YEARS:
            rows.append((evidence, "child", "children"))
        elif row["age"] >= MIN_ADULT_YEARS:
            rows.append((evidence, adults[row["sex"]], "learners"))
    inputs = np.array([whole(evidence) for evidence, _, _ in rows])
    targets = np.array([[kind == each for each in VOICE_KINDS] for _, kind, _ in rows], dtype=float)
    weights = balanced([group for _, _, group in rows])
    return ridge(inputs, targets, weights, differences(damaged, whole), SHRINKAGE)


def fit_manner(clips, damaged, dubbed):
    """The directions that another reading moves most, beside other words, voices and defects."""
    inputs = np.vstack([parts(clip.evidence) for clip in clips])
    weights = balanced([clip.corpus for clip in clips]).repeat(ARC_PARTS)
    mean, spread = np.average(inputs, axis=0, weights=weights), inputs.std(axis=0)

    def scatter(pairs):
        moves = differences(pairs, parts) / spread
        return moves.T @ moves / len(moves)

    readings, words, voices = (
        scatter(differing_only_in(field, clips)) for field in ("acted", "sentence", "speaker")
    )
    nuisance = words + voices + scatter(damaged) + DUB_WEIGHT * scatter(dubbed)
    gains, directions = eigh(readings, nuisance + MANNER_SHRINKAGE * np.eye(len(mean)))
    fitted = (directions * np.sqrt(gains.clip(0)))[:, -MANNER_DIRECTIONS:].T / spread
    return fitted, -fitted @ mean


def fit_performance(clips, data, faults):
    # A defect changes no performance, and a real dub keeps its source's in another language.
    damaged = [
        (faulty, clean)
        for row, clean, faulty in fault_pairs(faults, "emotion")
        if row["labels"]["emotion"] == "tie"
    ]
    dubbed = [
        (evidence_of(line.a), evidence_of(line.reference)) for line in well_timed_train_lines(data)
    ]
    folder = data / "pronunciation"
    learners = [(evidence_of(folder / row["audio"]), row) for row in train_rows(folder)]
    heads = {
        "feelings": fit_feelings(clips, damaged, dubbed),
        "voices": fit_voices(clips, learners, damaged),
        "manner": fit_manner(clips, damaged, dubbed),
    }
    return {name: head[0] for name, head in heads.items()} | {
        f"{name}_bias": head[1] for name, head in heads.items()
    }


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    data, corpora, faults = map(Path, sys.argv[1:])
    fitted = fit_performance(acted_clips(data, corpora, "train"), data, faults)
    np.savez_compressed(WEIGHTS_PATH, **{k: v.astype(np.float32) for k, v in fitted.items()})
