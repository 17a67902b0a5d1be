"""Labelled pairs for the emotion dimension's calibration."""

from collections import defaultdict
from unittest.mock import patch

import numpy as np

from dubjudge.evidence import performance
from dubjudge.evidence.performance import cosine_distance
from dubjudge.judges.acoustic.artifacts import masking
from dubjudge.judges.acoustic.emotion import assess_by_sound
from dubjudge.judges.acoustic.utterance import Utterance
from scripts.acted_speech import acted_clips, only
from scripts.fit_performance import fit_performance
from scripts.training_data import evidence_of, read_rows

ACTED_PAIRS_EACH = 400
# Each clip's pitch must be tracked, so the pairs are drawn among this many of a corpus.
CLIPS_EACH = 300
# Gaps between two takes' distances from the reference, in listeners' votes, that count as a win
# and as a tie.
CLEAR_GAP, TIED_GAP = 0.5, 0.25
# Few acted pairs tie, and many pairs of real takes do. Most planted faults tie, and the few flat
# and overacted takes alone show what the range of pitch is worth. These weights were chosen among
# a handful on the re-enactments' `train` speakers.
ACTED_TIE_WEIGHT = 4
FAULT_WEIGHTS = {"tie": 0.3, "A": 8, "B": 8}


def emotion_pairs(data, corpora, faults):
    """Two opinions, the winner and a weight. Each corpus is judged by models fitted without it."""
    clips = acted_clips(data, corpora, "train")
    for corpus in sorted({clip.corpus for clip in clips}):
        blind = fit_performance([clip for clip in clips if clip.corpus != corpus], data, faults)
        with patch.object(performance, "_weights", blind.copy):
            yield from _acted_pairs([clip for clip in clips if clip.corpus == corpus])
    yield from _fault_pairs(faults)


def _acted_pairs(clips):
    """An actor's line against two lines by another actor."""
    rng, by_speaker = np.random.default_rng(1), defaultdict(list)
    clips = sorted(clips, key=lambda clip: clip.speaker)[:CLIPS_EACH]
    for clip in clips:
        by_speaker[clip.speaker].append(clip)

    def leaning(clip):
        shares = clip.votes + only(clip.acted)
        return shares - shares.mean()

    count = 0
    while count < ACTED_PAIRS_EACH:
        reference, other = rng.choice(clips, 2)
        takes = rng.choice(by_speaker[other.speaker], 2, replace=False)
        a, b = (cosine_distance(leaning(reference), leaning(take)) for take in takes)
        # Two takes that both miss the feeling were never ranked by anyone.
        if other.speaker == reference.speaker or min(a, b) > CLEAR_GAP:
            continue
        if not TIED_GAP < abs(a - b) < CLEAR_GAP:
            source, *dubs = (Utterance(c.evidence, c.language, None) for c in (reference, *takes))
            winner = "tie" if abs(a - b) <= TIED_GAP else "AB"[a > b]
            weight = ACTED_TIE_WEIGHT if winner == "tie" else 1
            yield *(assess_by_sound(source, dub, 0.0) for dub in dubs), winner, weight
            count += 1


def _fault_pairs(folder):
    for row in read_rows(folder):
        if winner := row["labels"].get("emotion"):
            source, *dubs = (
                Utterance(evidence_of(folder / row[side]), row[f"{role}_language"], None)
                for side, role in (("reference", "source"), ("a", "target"), ("b", "target"))
            )
            opinions = (assess_by_sound(source, dub, masking(source, dub)) for dub in dubs)
            yield *opinions, winner, FAULT_WEIGHTS[winner]
