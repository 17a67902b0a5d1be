"""How often the anchor names the right kind of voice and feeling, for actors that it never heard.

usage: python -m benchmarks.anchor_agreement DATA CORPORA FAULTS

The folders are those of `scripts.fit_performance`. For a language left out, the models are fitted
again without it. Intervals are 95%, from resampling actors.
"""

import sys
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

import numpy as np

from dubjudge.evidence import performance
from scripts.acted_speech import acted_clips
from scripts.fit_performance import fit_performance

RESAMPLES = 2000
KIND_OF_SEX = {"m": "man", "f": "woman"}


def share(outcomes):
    """Each outcome is an actor, and whether it is a hit."""
    counts = defaultdict(lambda: np.zeros(2))
    for speaker, is_hit in outcomes:
        counts[speaker] += (is_hit, 1)
    if not counts:
        return "none"
    table = np.array([*counts.values()])
    drawn = table[np.random.default_rng(0).integers(len(table), size=(RESAMPLES, len(table)))]
    low, high = np.percentile(drawn[..., 0].sum(axis=1) / drawn[..., 1].sum(axis=1), [2.5, 97.5])
    hits, total = table.sum(axis=0)
    return f"{hits / total:.2f} [{low:.2f}, {high:.2f}] of {total:.0f}"


def report(title, clips):
    heard = [(clip, performance.estimate_performance(clip.evidence)) for clip in clips]
    answers = {
        "voice": [(c.speaker, p.voice_kind, KIND_OF_SEX[c.sex]) for c, p in heard if c.sex],
        "feeling": [(c.speaker, p.feeling, c.heard) for c, p in heard],
    }
    print(title)
    for name, rows in answers.items():
        given = share((speaker, said is not None) for speaker, said, _ in rows)
        right = share((speaker, said == truth) for speaker, said, truth in rows if said)
        print(f"  {name}: given {given}; right {right}")


def feeling_over_words(clips):
    """One take has the reference's feeling in other words, and the other has only its words."""
    rng = np.random.default_rng(0)
    for reference in clips:
        others = [
            c for c in clips if c.corpus == reference.corpus and c.speaker != reference.speaker
        ]
        felt = [
            c for c in others if c.acted == reference.acted and c.sentence != reference.sentence
        ]
        if not felt:
            continue
        right = rng.choice(felt)
        worded = [
            c
            for c in others
            if (c.speaker, c.sentence) == (right.speaker, reference.sentence)
            and c.acted != reference.acted
        ]
        if worded:
            takes = (reference, right, rng.choice(worded))
            wanted, *given = (performance.estimate_performance(c.evidence) for c in takes)
            near, far = map(wanted.delivery_distance, given)
            yield reference.speaker, near < far


def main(data, corpora, faults):
    train, test = (acted_clips(data, corpora, split) for split in ("train", "test"))
    for corpus in sorted({clip.corpus for clip in test}):
        report(corpus, [clip for clip in test if clip.corpus == corpus])
    # Nobody checked what the Spanish corpus's clips sound like.
    checked = [clip for clip in test if clip.corpus != "rcebrian"]
    report("all but rcebrian", checked)
    print("delivery prefers the feeling to the words:", share(feeling_over_words(checked)))
    for language in sorted({clip.language for clip in train}):
        blind = fit_performance([c for c in train if c.language != language], data, faults)
        with patch.object(performance, "_weights", blind.copy):
            report(f"{language} left out", [c for c in test if c.language == language])


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
