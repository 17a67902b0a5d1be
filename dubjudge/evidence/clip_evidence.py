"""All that can be measured of one clip. Each step runs when first asked for, and only once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.core.spans import Decibels, Seconds, Span, gaps_between, merge_spans
from dubjudge.core.timeline import Track
from dubjudge.evidence.artifacts.defect import Defect
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clarity import Clarity, measure_clarity
from dubjudge.evidence.fingerprint import Fingerprint, take_fingerprint
from dubjudge.evidence.listener import Listener
from dubjudge.evidence.prosody import Prosody, measure_prosody
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.sound import Sound, cut_16k, prepare_sound
from dubjudge.evidence.vocalization import find_vocalizations
from dubjudge.evidence.voiceprint import Voiceprint, take_voiceprint
from dubjudge.models import quality

Value = TypeVar("Value")

# The quality model takes a longer silence for damage.
MAX_RATED_PAUSE_S = 4.0


@dataclass(frozen=True)
class Activity:
    """Speech on the sound's clock, which starts `offset_s` into the file."""

    speech: tuple[Span, ...]
    offset_s: Seconds
    level_dbfs: Decibels

    @property
    def extent(self) -> Span:
        return Span(self.speech[0].start_s, self.speech[-1].end_s)

    @property
    def speaking_s(self) -> Seconds:
        return sum(span.duration_s for span in self.speech)

    @property
    def gaps(self) -> list[Span]:
        return gaps_between(self.speech)


class ClipEvidence:
    """Apart from `activity`, every step needs the clip to hold speech."""

    def __init__(self, clip: Clip, cache: EvidenceCache) -> None:
        self.clip = clip
        self._cache = cache
        self._measured: dict[tuple[object, ...], Any] = {}

    @property
    def activity(self) -> Activity:
        def measure() -> Activity:
            return Activity(self._sound.speech, self._sound.offset_s, self._sound.file_level_dbfs)

        return self._step(Activity, measure, "activity")

    @property
    def has_speech(self) -> bool:
        return bool(self.activity.speech)

    @property
    def track(self) -> Track:
        speech = (span.shifted(self.activity.offset_s) for span in self.activity.speech)
        return Track(self.clip.duration_s, tuple(speech))

    @property
    def languages(self) -> dict[str, float]:
        return self._step(dict[str, float], lambda: self._listener.languages(), "languages")

    @property
    def encoder_state(self) -> tuple[float, ...]:
        return self._vector(lambda: self._listener.mean_state(), "state")

    @property
    def early_statistics(self) -> tuple[float, ...]:
        return self._vector(lambda: self._listener.early_statistics(), "early")

    def transcript(self, language: str) -> Reading:
        return self._step(Reading, lambda: self._listener.transcribe(language), "heard", language)

    def script_fit(self, script: str, language: str) -> Reading:
        def measure() -> Reading:
            return self._listener.fit_script(script, language, lambda: self.transcript(language))

        return self._step(Reading, measure, "script", script, language)

    @property
    def prosody(self) -> Prosody:
        return self._step(Prosody, lambda: measure_prosody(self._sound), "prosody")

    @property
    def clarity(self) -> Clarity:
        return self._step(Clarity, lambda: measure_clarity(self._sound), "clarity")

    @property
    def voiceprint(self) -> Voiceprint:
        return self._step(Voiceprint, lambda: take_voiceprint(self._sound), "voiceprint")

    @property
    def fingerprint(self) -> Fingerprint:
        return self._step(Fingerprint, lambda: take_fingerprint(self._sound), "fingerprint")

    @property
    def quality_mos(self) -> float:
        def measure() -> float:
            passages = merge_spans(self.activity.speech, MAX_RATED_PAUSE_S)
            return quality.predict_mos(np.concatenate([cut_16k(self._sound, p) for p in passages]))

        return self._step(float, measure, "quality")

    @property
    def defects(self) -> tuple[Defect, ...]:
        def measure() -> tuple[Defect, ...]:
            from dubjudge.evidence.artifacts.local import find_local_defects
            from dubjudge.evidence.artifacts.sustained import find_sustained_defects

            return (*find_local_defects(self._sound), *find_sustained_defects(self._sound))

        return self._step(tuple[Defect, ...], measure, "defects")

    def vocalizations(self, language: str) -> tuple[Defect, ...]:
        def measure() -> tuple[Defect, ...]:
            return tuple(find_vocalizations(self._sound, self.transcript(language)))

        return self._step(tuple[Defect, ...], measure, "vocalizations", language)

    @cached_property
    def _sound(self) -> Sound:
        return prepare_sound(self.clip)

    @cached_property
    def _listener(self) -> Listener:
        return Listener(self._sound)

    def _vector(self, measure: Callable[[], Any], name: str) -> tuple[float, ...]:
        def rounded() -> tuple[float, ...]:
            return tuple(round(value, 4) for value in measure().tolist())

        return self._step(tuple[float, ...], rounded, name)

    def _step(self, kind: Any, measure: Callable[[], Value], *key: object) -> Value:
        if key not in self._measured:
            self._measured[key] = self._cache.through((self.clip.digest, *key), kind, measure)
        return self._measured[key]
