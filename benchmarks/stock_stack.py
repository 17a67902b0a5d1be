"""Judge pairs of dubs with stock tools alone: the baseline for dubjudge's speed.

    python -m venv STOCK
    STOCK/bin/pip install -r benchmarks/stock_stack.txt
    STOCK/bin/python benchmarks/stock_stack.py MANIFEST OUT [--whisper NAME_OR_FOLDER]

Each line of MANIFEST is a JSON object with `reference`, `a` and `b` (paths, relative to the
manifest), `target_language` and `target_text`. OUT gets one JSON line per row, with the scores and
the winners. A higher score is better, and only equal scores tie.

    content        faster-whisper (small, int8, greedy): character errors against the text
    speaker        Resemblyzer: similarity to the reference's voice
    emotion        librosa: spread of pitch and of level, against the reference's
    timing         librosa: length of the speech, against the reference's
    pronunciation  faster-whisper: mean log-probability of the transcript
    artifacts      mean of Distill-MOS and DNSMOS

The dub that wins more dimensions wins overall. Models are loaded once, each clip is measured once,
and a reference is neither transcribed nor rated, since no score needs that.
"""

import argparse
import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

import distillmos
import librosa
import numpy as np
import torch
from faster_whisper import WhisperModel
from rapidfuzz.distance import Levenshtein
from resemblyzer import VoiceEncoder, preprocess_wav
from speechmos import dnsmos

SAMPLE_RATE_HZ = 16_000
# The range of speech. librosa suggests one for music, up to C7, which makes pYIN much slower.
MIN_PITCH_HZ, MAX_PITCH_HZ = 65, 500
# The score of a dub in which no word is heard. Whisper counts anything under -1 as a failure.
NO_SPEECH_LOG_PROBABILITY = -10.0


class Clip(NamedTuple):
    """What is measured in references and dubs alike."""

    samples: np.ndarray
    voice: np.ndarray
    speech_s: float
    pitch_spread_octaves: float
    level_spread: float  # standard deviation of the RMS level, over its mean


class StockJudge:
    def __init__(self, whisper: str) -> None:
        self.whisper = WhisperModel(whisper, device="cpu", compute_type="int8")
        self.voice_encoder = VoiceEncoder("cpu", verbose=False)
        self.distill_mos = distillmos.ConvTransformerSQAModel().eval()
        # Rows may share a clip.
        self.measure = cache(self._measure)
        self.transcribe = cache(self._transcribe)
        self.rate = cache(self._rate)

    def _measure(self, path: Path) -> Clip:
        samples, _ = librosa.load(path, sr=SAMPLE_RATE_HZ)
        speech, _ = librosa.effects.trim(samples)
        pitch_hz, voiced, _ = librosa.pyin(
            speech, fmin=MIN_PITCH_HZ, fmax=MAX_PITCH_HZ, sr=SAMPLE_RATE_HZ
        )
        level = librosa.feature.rms(y=speech)
        return Clip(
            samples=samples.clip(-1, 1),  # resampling can overshoot, which DNSMOS refuses
            voice=self.voice_encoder.embed_utterance(preprocess_wav(samples)),
            speech_s=len(speech) / SAMPLE_RATE_HZ,
            pitch_spread_octaves=float(np.log2(pitch_hz[voiced]).std()) if voiced.any() else 0.0,
            level_spread=float(level.std() / level.mean()) if level.any() else 0.0,
        )

    def _transcribe(self, path: Path, language: str) -> tuple[str, float]:
        """The words heard, and their mean log-probability."""
        segments, _ = self.whisper.transcribe(
            self.measure(path).samples, language=language, beam_size=1, temperature=0
        )
        segments = list(segments)
        if not segments:
            return "", NO_SPEECH_LOG_PROBABILITY
        text = "".join(segment.text for segment in segments)
        return text, float(np.mean([segment.avg_logprob for segment in segments]))

    def _rate(self, path: Path) -> float:
        """A mean opinion score, from 1 to 5."""
        samples = self.measure(path).samples
        with torch.no_grad():
            distilled = self.distill_mos(torch.from_numpy(samples)[None]).item()
        return (distilled + float(dnsmos.run(samples, SAMPLE_RATE_HZ)["ovrl_mos"])) / 2

    def score(self, reference: Path, path: Path, language: str, text: str) -> dict[str, float]:
        source, dub = self.measure(reference), self.measure(path)
        heard, log_probability = self.transcribe(path, language)
        pitch_gap = abs(dub.pitch_spread_octaves - source.pitch_spread_octaves)
        return {
            "content": Levenshtein.normalized_similarity(letters(text), letters(heard)),
            "speaker": float(dub.voice @ source.voice),
            "emotion": -pitch_gap - abs(dub.level_spread - source.level_spread),
            "timing": -abs(dub.speech_s - source.speech_s),
            "pronunciation": log_probability,
            "artifacts": self.rate(path),
        }


def letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def winner(a: float, b: float) -> str:
    return "A" if a > b else "B" if b > a else "tie"


def judge_row(judge: StockJudge, row: dict, folder: Path) -> dict:
    language = row["target_language"].split("-")[0]  # Whisper knows "pt", not "pt-BR"
    a, b = (
        judge.score(folder / row["reference"], folder / row[side], language, row["target_text"])
        for side in ("a", "b")
    )
    winners = {dimension: winner(a[dimension], b[dimension]) for dimension in a}
    votes = list(winners.values())
    winners["overall"] = winner(votes.count("A"), votes.count("B"))
    return {"id": row.get("id"), "winners": winners, "scores": {"a": a, "b": b}}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("manifest", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--whisper", default="small", help="A faster-whisper model or its folder.")
    given = parser.parse_args()
    lines = given.manifest.read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines if line.strip()]
    judge = StockJudge(given.whisper)
    with given.out.open("w", encoding="utf-8") as out:
        for row in rows:
            print(json.dumps(judge_row(judge, row, given.manifest.parent)), file=out, flush=True)


if __name__ == "__main__":
    main()
