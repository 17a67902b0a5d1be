"""Print `OVERALL_SHARES` for the acoustic `naturalness` judge, fitted on `train` rows only.

usage: python -m scripts.fit_naturalness DATA

DATA holds the `quality` and `pronunciation` sets. Neither has preferences between synthetic
voices, so pairs come from their listeners' scores: coded copies of a sentence, and learners.
"""

import sys
from itertools import permutations
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize

from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.rubrics import impairments
from dubjudge.judges.rubrics.impairments import with_habits_forgiven
from dubjudge.judges.rubrics.naturalness import FORGIVEN_SHARE, naturalness_impairments
from scripts import fit_quality
from scripts.training_data import evidence_of, read_rows

CAUSES = ("estimate", "coding", "misread", "blur", "muffling", "pace", "pauses", "monotony")
# Listeners' means that are closer than this, as a share of their scale, make no pair.
MIN_CODEC_GAP, MIN_LEARNER_GAP = 0.05, 0.1
FOLDS = 4
SHRINKAGE = 0.01
# A preference fixes only the shares' ratios. This leaves clean speech near the scale's top.
SCALE = 0.6


def loads_of(evidence, text):
    found = naturalness_impairments(Utterance(evidence, "en", text))
    held = with_habits_forgiven(found, FORGIVEN_SHARE)
    return [held[cause].load if cause in held else 0.0 for cause in CAUSES]


def train_set(folder, group_key):
    rows = [row for row in read_rows(folder) if row["split"] == "train"]
    folds = np.unique([row[group_key] for row in rows], return_inverse=True)[1] % FOLDS
    return rows, [evidence_of(folder / row["audio"]) for row in rows], folds


def codec_pairs(data):
    """The shipped damage head knows these clips, so each gets one that never heard its codec."""
    rows, clips, folds = train_set(data / "quality", "group")
    examples = fit_quality.listened_examples(rows, clips)
    codecs = np.array([row["condition"].split()[0] for row in rows])
    no_nuisance = np.zeros((1, len(clips[0].early_statistics)))
    loads = np.zeros((len(rows), len(CAUSES)))
    for codec, fold in sorted(set(zip(codecs, folds, strict=True))):
        is_kept = (folds != fold) & ((codecs != codec) | (codecs == "Reference"))
        head = fit_quality.fit([examples[n] for n in np.flatnonzero(is_kept)], no_nuisance)
        with patch.object(impairments, "_damage_head", return_value=head):
            for n in np.flatnonzero((codecs == codec) & (folds == fold)):
                loads[n] = loads_of(clips[n], None)
    scores, sentences = [row["mos"] / 100 for row in rows], [row["group"] for row in rows]
    return pairs_of(loads, scores, MIN_CODEC_GAP, sentences, folds)


def learner_pairs(data):
    rows, clips, folds = train_set(data / "pronunciation", "speaker")
    loads = np.array([loads_of(clip, row["text"]) for clip, row in zip(clips, rows, strict=True)])
    scores = [(row["accuracy"] + row["fluency"] + row["prosodic"]) / 30 for row in rows]
    return pairs_of(loads, scores, MIN_LEARNER_GAP, [None] * len(rows), folds)


def pairs_of(loads, scores, min_gap, groups, folds):
    """The worse clip's loads less the better one's, and the two clips' folds."""
    pairs = np.array(
        [
            (better, worse)
            for better, worse in permutations(range(len(scores)), 2)
            if groups[better] == groups[worse] and scores[better] - scores[worse] >= min_gap
        ]
    )
    return loads[pairs[:, 1]] - loads[pairs[:, 0]], folds[pairs]


def fit(gaps_by_set):
    """Bradley-Terry, with each set counting alike and no impairment counting as a merit."""

    def loss(shares):
        misfit = np.mean([np.logaddexp(0, -gaps @ shares).mean() for gaps in gaps_by_set])
        return misfit + SHRINKAGE * shares @ shares / 2

    return minimize(loss, np.ones(len(CAUSES)), bounds=[(0, None)] * len(CAUSES)).x


def main(data):
    sets = {"codec": codec_pairs(data), "learner": learner_pairs(data)}
    shares = SCALE * fit([gaps for gaps, _ in sets.values()])
    print(dict(zip(CAUSES, shares.round(2).tolist(), strict=True)))
    agreed = {name: [] for name in sets}
    for fold in range(FOLDS):
        shares = fit([gaps[(folds != fold).all(axis=1)] for gaps, folds in sets.values()])
        for name, (gaps, folds) in sets.items():
            agreed[name].extend(gaps[(folds == fold).all(axis=1)] @ shares > 0)
    for name, each in agreed.items():
        print(f"Cross-validated agreement on {len(each)} {name} pairs: {np.mean(each):.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
