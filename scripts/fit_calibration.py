"""Refit dubjudge/judges/acoustic/calibration.json, on `train` rows only.

usage: python -m scripts.fit_calibration DATA CORPORA FAULTS [SYNTHETIC]

The folders are those of `scripts.fit_performance` and `scripts.fit_accent`,
which must be run first. Without SYNTHETIC, only emotion is refitted.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np

from dubjudge.calibration.logit import fit_table, tabulate
from dubjudge.evidence import accent
from dubjudge.formats.labelled import WINNERS
from dubjudge.judges.acoustic.appraisal import form_opinions
from dubjudge.judges.acoustic.calibration import (
    SHIPPED_PATH,
    Calibration,
    DimensionModel,
    shipped_calibration,
)
from dubjudge.judges.acoustic.opinion import Opinion
from dubjudge.judges.acoustic.pronunciation import assess_pronunciation
from dubjudge.judges.acoustic.speaker import assess_speaker
from dubjudge.judges.acoustic.utterance import Utterance
from scripts.emotion_pairs import emotion_pairs
from scripts.fit_accent import fit_foreignness
from scripts.training_data import evidence_of, read_rows, train_rows

FITTED_ON = (
    "Labels by construction: faults put into the train rows of Asterisk's prompts and Fish "
    "Fillets NG's dialogue, Kokoro's voices with and without an accent, and pairs drawn from "
    "the train speakers of Berlin EmoDB and BanglaSER. Listeners' labels: the train speakers of "
    "speechocean762 and CREMA-D."
)
# Gives the lowest log-loss of the overall verdict on the training faults.
WEIGHT_SCALE = 1.5
ACTED_PAIRS = 160
LEARNER_PAIRS = 400
# Gaps between two learners' mean scores, of 10, that count as a win and as a tie.
CLEAR_POINTS = 1.0
TIED_POINTS = 0.4
SYNTHETIC_LABELS = {
    "accent": {"pronunciation": "A", "content": "tie", "artifacts": "tie"},
    "other_voice": {"speaker": "A", "content": "tie", "pronunciation": "tie", "artifacts": "tie"},
}


@dataclass(frozen=True)
class LabelledPair:
    a: Opinion
    b: Opinion
    winner: str  # one of WINNERS
    weight: float = 1.0


def fit_dimension(pairs: Sequence[LabelledPair], start: DimensionModel) -> DimensionModel:
    """A measurement that never varies in these pairs keeps the weight that it has in `start`."""
    usable = [p for p in pairs if p.a.penalties is not None and p.b.penalties is not None]
    shares = np.array([[p.weight * (p.winner == each) for each in WINNERS] for p in usable])
    return fit_table(tabulate([(p.a, p.b) for p in usable], shares, start), start)


def start(penalties, tie_band, doubts, say):
    return DimensionModel(
        penalties=penalties,
        tie_band=tie_band,
        doubts=doubts,
        half_score_loss=1.0,
        say=round(say * WEIGHT_SCALE, 2),
    )


# Where the fit starts. One fault per row says nothing of how dimensions trade against each other,
# so each `say` is a choice: words count most, then defects, which no profile calls a style.
START = {
    "content": start(
        {"faults": 8, "script_misfit": 3, "meaning_gap": 16}, 3, {"masked": 0.5, "guessing": 1}, 3.0
    ),
    "speaker": start(
        {"voice_distance": 30, "pitch_octaves": 6, "weight_bels": 1},
        2,
        {"masked": 2, "brevity": 0.5, "alike": 2},
        1.6,
    ),
    "emotion": start(
        {"feeling": 2, "arousal": 1, "melody": 3, "delivery": 6}, 1, {"masked": 1, "alike": 3}, 1.2
    ),
    "timing": start(
        {"length": 15, "pace": 15, "pauses": 3, "broken_phrases": 3, "start": 20},
        3,
        {"masked": 1},
        1.6,
    ),
    "pronunciation": start(
        {"foreignness": 6, "unrecognised": 6},
        2.5,
        {"masked": 2, "room": 1, "brevity": 0.5, "alike": 2},
        1.6,
    ),
    "artifacts": start({"defects": 7, "quality_shortfall": 2}, 3, {}, 2.0),
}


@cache
def opinions(reference, source_language, source_text, dub, target_language, target_text):
    source = Utterance(evidence_of(reference), source_language, source_text, is_reference=True)
    return form_opinions(
        source, Utterance(evidence_of(dub), target_language, target_text), synced=False
    )


def row_pairs(row, folder):
    texts = row["target_text"]
    texts = texts if isinstance(texts, list) else [texts, texts]
    source = (folder / row["reference"], row["source_language"], row["source_text"])
    a, b = (
        opinions(*source, folder / row[side], row["target_language"], text)
        for side, text in zip("ab", texts, strict=True)
    )
    for name, winner in row["labels"].items():
        if name not in ("overall", "emotion"):
            yield name, LabelledPair(a[name], b[name], winner)


@contextmanager
def accent_blind_to(unseen, data, faults, synthetic):
    """A head is too sure of the clips that it was fitted on, which would narrow the tie bands."""
    blind = fit_foreignness(data, faults, synthetic, unseen)
    with patch.object(accent, "_head", lambda: blind):
        yield
    opinions.cache_clear()


def synthetic_pairs(data, synthetic, language):
    """A native female voice against itself with an accent, and against a male one."""
    lines = {line["id"]: line for line in read_rows(data / "lines")}
    rows = [row for row in read_rows(synthetic) if row["language"] == language]
    takes = {(row["line"], row["variant"]): synthetic / row["audio"] for row in rows}
    for (line, variant), take in takes.items():
        if variant != "native":
            labels = SYNTHETIC_LABELS[variant]
            row = lines[line] | {"a": takes[line, "native"], "b": take, "labels": labels}
            yield from row_pairs(row, data / "lines")


def learner_pairs(data, rows):
    """Two learners, by the experts' mean scores."""

    def opinion(row):
        utterance = Utterance(evidence_of(data / "pronunciation" / row["audio"]), "en", row["text"])
        return assess_pronunciation(utterance, 0.0, ())

    rng = np.random.default_rng(1)
    for _ in range(LEARNER_PAIRS):
        a, b = sorted(rng.choice(rows, 2, replace=False), key=lambda row: -row["accuracy"])
        gap = a["accuracy"] - b["accuracy"]
        if gap >= CLEAR_POINTS or gap <= TIED_POINTS:
            winner = "A" if gap >= CLEAR_POINTS else "tie"
            yield "pronunciation", LabelledPair(opinion(a), opinion(b), winner, 0.4)


def acted_pairs(data, rows):
    """The reference's actor against another. Every fourth pair has her on both sides: a tie."""
    rng = np.random.default_rng(1)

    def utterance(row):
        return Utterance(evidence_of(data / "emotion" / row["audio"]), "de", None)

    def draw(unlike, **wanted):
        fitting = [
            row
            for row in rows
            if all(row[key] == value for key, value in wanted.items())
            and all(row[key] != value for key, value in unlike.items())
        ]
        return fitting[rng.integers(len(fitting))] if fitting else None

    for number in range(ACTED_PAIRS):
        reference, is_tie = draw({}), number % 4 == 0
        sentence, sex, emotion = (reference[key] for key in ("sentence", "sex", "emotion"))
        own = {"speaker": reference["speaker"]}
        a = draw({"sentence": sentence}, emotion=emotion, **own)
        b = a and (
            draw({"sentence": sentence, "id": a["id"]}, emotion=emotion, **own)
            if is_tie
            else draw({"sentence": sentence, **own}, emotion=emotion, sex=sex)
        )
        if b:
            sides = (assess_speaker(utterance(reference), utterance(dub), 0.0) for dub in (a, b))
            yield "speaker", LabelledPair(*sides, "tie" if is_tie else "A", 0.5)


def halves(rows):
    """Two sets of speakers, each with both sexes."""
    speakers = [name for _, name in sorted({(row["sex"], row["speaker"]) for row in rows})]
    return [[row for row in rows if row["speaker"] in speakers[half::2]] for half in (0, 1)]


def labelled_pairs(data, faults, synthetic):
    for row in read_rows(faults):
        yield from row_pairs(row, faults)
    actors, learners = (halves(train_rows(data / name)) for name in ("emotion", "pronunciation"))
    for language, acted, read in zip(("es", "fr"), actors, learners, strict=True):
        unseen = {language, *(row["speaker"] for row in (*acted, *read))}
        with accent_blind_to(unseen, data, faults, synthetic):
            yield from synthetic_pairs(data, synthetic, language)
            yield from acted_pairs(data, acted)
            yield from learner_pairs(data, read)


def with_score_scale(model, pairs):
    """A score of 0.5 is the median loser's."""
    losers = [{"A": p.b, "B": p.a}.get(p.winner) for p in pairs]
    losses = [model.loss(loser.penalties) for loser in losers if loser and loser.penalties]
    return model.model_copy(update={"half_score_loss": round(float(np.median(losses)), 3)})


def main(data, corpora, faults, synthetic=None):
    pairs = defaultdict(list)
    pairs["emotion"] = [LabelledPair(*each) for each in emotion_pairs(data, corpora, faults)]
    for name, pair in labelled_pairs(data, faults, synthetic) if synthetic else ():
        pairs[name].append(pair)
    models = dict(shipped_calibration().dimensions)
    for name, labelled in pairs.items():
        models[name] = with_score_scale(fit_dimension(labelled, START[name]), labelled)
        print(name, dict(Counter(pair.winner for pair in labelled)), models[name])
    calibration = Calibration(format_version=1, fitted_on=FITTED_ON, dimensions=models)
    SHIPPED_PATH.write_text(calibration.model_dump_json(indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
