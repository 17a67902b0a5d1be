"""Loud sounds that are no word: a laugh, a cough, a stray syllable."""

import re
from dataclasses import replace

import numpy as np

from dubjudge.core.spans import Span, merge_spans, to_samples
from dubjudge.evidence.activity import HOP_S, speech_band_level_db
from dubjudge.evidence.artifacts.defect import GROSS, Defect
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.sound import MODEL_RATE_HZ, Sound
from dubjudge.evidence.transcriber import Transcriber
from dubjudge.models.whisper.network import WhisperNetwork

# How Whisper writes a laugh when it does: "haha", "jajaja", "he he".
LAUGHTER = re.compile(r"(?:[hj]?[aeio]?(?:[hj][aeio]){2,}h?|ha|hah|heh)")
MIN_LENGTH_S = 0.25
# A breath is quieter than this.
MAX_UNDER_SPEECH_DB = 14.0
# Muting a sound that holds a word costs the transcript several nats.
MAX_LOSS_NATS = 2.0
# Each suspect costs an encoder pass.
MAX_SUSPECTS = 3


def find_vocalizations(sound: Sound, transcript: Reading, network: WhisperNetwork) -> list[Defect]:
    """Word times are too rough to prove that a sound holds no word, so each suspect is muted
    and the transcript scored again."""
    words = [timed for timed in transcript.timed if not LAUGHTER.fullmatch(timed.word.spoken)]
    if not words:
        return []
    unclaimed = [burst for burst in sound.speech if not any(w.is_in(burst) for w in words)]
    suspects = [
        span
        for span in merge_spans(unclaimed, 0.35)
        if span.duration_s >= MIN_LENGTH_S and not any(word.is_in(span) for word in words)
    ]
    if not suspects:
        return []
    levels = speech_band_level_db(sound.samples_16k)
    speech_db = float(np.percentile(levels, 95))
    defects = []
    for span in sorted(suspects, key=lambda span: -span.duration_s)[:MAX_SUSPECTS]:
        frames = levels[round(span.start_s / HOP_S) : round(span.end_s / HOP_S)]
        under_db = speech_db - float(np.percentile(frames, 90))
        is_soft = under_db > MAX_UNDER_SPEECH_DB
        if is_soft or _loss_nats(sound, transcript, span, network) > MAX_LOSS_NATS:
            continue
        strength = min(GROSS, 0.5 + 1.5 * span.duration_s - max(0.0, under_db) / 20)
        description = f"A sound of {span.duration_s:.1f} s in which no word was heard"
        measurements = {"length_s": span.duration_s, "under_speech_db": under_db}
        defects.append(Defect("vocalization", span, strength, 0.7, description, measurements))
    return defects


def _loss_nats(sound: Sound, transcript: Reading, span: Span, network: WhisperNetwork) -> float:
    muted = sound.samples_16k.copy()
    muted[to_samples(span.start_s, MODEL_RATE_HZ) : to_samples(span.end_s, MODEL_RATE_HZ)] = 0
    transcriber = Transcriber(replace(sound, samples_16k=muted), network)
    without = transcriber.fit_script(transcript.text, transcript.language, lambda: transcript)
    near = Span(span.start_s - 2, span.end_s + 2)
    return sum(
        before.log_probability - after.log_probability
        for before, after in zip(transcript.timed, without.timed, strict=False)
        if before.is_in(near) and not LAUGHTER.fullmatch(before.word.spoken)
    )
