"""The corpora of acted emotion that shipped weights may be fitted on, read into one shape.

CORPORA is a folder that holds CREMA-D's `AudioWAV`, `tabulatedVotes.csv` and
`VideoDemographics.csv`, and BanglaSER's clips in `BanglaSER`.
"""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dubjudge.evidence.performance import FEELINGS
from scripts.training_data import evidence_of, read_rows

CREMA_FEELINGS = {"ANG": "angry", "HAP": "happy", "FEA": "fear", "NEU": "neutral", "SAD": "sad"}
BANGLA_FEELINGS = {"01": "happy", "02": "sad", "03": "angry", "05": "neutral"}
# Actors matter more than sentences, and every clip costs a pass of the encoder.
CREMA_SENTENCES_EACH = 5
BANGLA_TAKES = ("01", "02")


@dataclass(frozen=True, eq=False)
class ActedClip:
    path: Path
    corpus: str
    language: str
    speaker: str
    sex: str | None
    sentence: str
    acted: str  # the feeling that the actor was asked for
    votes: np.ndarray  # listeners' shares for FEELINGS; the acted one where there are no votes
    split: str

    @property
    def heard(self):
        return list(FEELINGS)[self.votes.argmax()]

    @property
    def evidence(self):
        return evidence_of(self.path)


def only(feeling):
    return np.array([name == feeling for name in FEELINGS], dtype=float)


def acted_clips(data, corpora, split):
    clips = (*_emotion_set(data / "emotion"), *_crema(corpora), *_bangla(corpora / "BanglaSER"))
    return [clip for clip in clips if clip.split == split and clip.evidence.has_speech]


def _emotion_set(folder):
    for row in read_rows(folder):
        about = (
            row[key] for key in ("corpus", "language", "speaker", "sex", "sentence", "emotion")
        )
        yield ActedClip(folder / row["audio"], *about, only(row["emotion"]), row["split"])


def _crema(folder):
    def table(name):
        return csv.DictReader((folder / name).read_text(encoding="utf-8").splitlines())

    sexes = {row["ActorID"]: row["Sex"][0].lower() for row in table("VideoDemographics.csv")}
    # The other rows are the votes of people who saw the actor's face.
    by_ear = [row for row in table("tabulatedVotes.csv") if row[""].startswith("1")]
    sentences = sorted({row["fileName"].split("_")[1] for row in by_ear})
    for row in by_ear:
        speaker, sentence, code, _ = row["fileName"].split("_")
        turn = (sentences.index(sentence) + int(speaker) // 6) % len(sentences)
        votes = np.array([int(row[name[0].upper()]) for name in FEELINGS], dtype=float)
        if code in CREMA_FEELINGS and turn < CREMA_SENTENCES_EACH and votes.any():
            path = folder / "AudioWAV" / f"{row['fileName']}.wav"
            about = (speaker, sexes[speaker], sentence, CREMA_FEELINGS[code], votes / votes.sum())
            yield ActedClip(path, "crema", "en", *about, "train" if int(speaker) % 6 else "test")


def _bangla(folder):
    for path in sorted(folder.glob("*.wav")):
        _, _, code, _, sentence, take, speaker = path.stem.split("-")[:7]
        if code in BANGLA_FEELINGS and take in BANGLA_TAKES:
            feeling, number = BANGLA_FEELINGS[code], int(speaker)
            about = (f"bangla_{speaker}", "fm"[number % 2], sentence, feeling, only(feeling))
            split = "train" if (number + 1) // 2 % 5 else "test"
            yield ActedClip(path, "bangla", "bn", *about, split)
