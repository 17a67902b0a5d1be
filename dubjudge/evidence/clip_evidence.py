"""All that can be measured of one clip. Each step runs when first asked for, and only once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.core.excerpts import SpeechTimeline
from dubjudge.core.spans import Decibels, Seconds, Span, gaps_between, merge_spans
from dubjudge.evidence.activity import Bounds, hears_voice
from dubjudge.evidence.artifacts.defect import Defect
from dubjudge.evidence.artifacts.local import find_local_defects
from dubjudge.evidence.artifacts.sustained import find_sustained_defects
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clarity import Clarity, measure_clarity
from dubjudge.evidence.fingerprint import Fingerprint, take_fingerprint
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.rivals import Edit
from dubjudge.evidence.sharing import Sharing, find_sharing
from dubjudge.evidence.sound import Sound, cut_16k, prepare_sound
from dubjudge.evidence.transcriber import Transcriber
from dubjudge.evidence.vocalization import find_vocalizations
from dubjudge.evidence.voice import Prosody, measure_prosody, take_voiceprint
from dubjudge.models import quality
from dubjudge.models.recogniser import RecogniserSettings

Value = TypeVar("Value")

# The quality model takes a longer silence for damage.
MAX_RATED_PAUSE_S = 4.0
# A line's start, middle and end. Finer parts follow the words more than the delivery.
ARC_PARTS = 3


@dataclass(frozen=True)
class Activity:
    """Speech on the sound's clock, which starts `offset_s` into the file."""

    speech: tuple[Span, ...]
    offset_s: Seconds
    level_dbfs: Decibels
    bounds: Bounds | None = None  # where a background leaves `speech` uncertain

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

    def __init__(
        self, clip: Clip, cache: EvidenceCache, recogniser: RecogniserSettings | None = None
    ) -> None:
        self.clip = clip
        self.recogniser = recogniser or RecogniserSettings()
        # It speeds up a transcript, and changes no result.
        self.likely_script = ""
        self.cache = cache
        self._measured: dict[tuple[object, ...], Any] = {}

    @property
    def activity(self) -> Activity:
        def measure() -> Activity:
            sound = self._sound
            return Activity(
                sound.speech, sound.offset_s, sound.file_level_dbfs, sound.speech_bounds
            )

        return self._step(Activity, measure, "activity")

    @property
    def has_speech(self) -> bool:
        return bool(self.activity.speech)

    @property
    def has_voice(self) -> bool:
        """Whether the detector itself hears speech. `has_speech` takes any lively sound for it."""
        return self._step(bool, lambda: hears_voice(self._sound.samples_16k), "voice")

    @property
    def track(self) -> SpeechTimeline:
        speech = (span.shifted(self.activity.offset_s) for span in self.activity.speech)
        return SpeechTimeline(self.clip.duration_s, tuple(speech))

    @property
    def languages(self) -> dict[str, float]:
        return self._heard(dict[str, float], lambda: self._transcriber.languages(), "languages")

    @property
    def encoder_state(self) -> tuple[float, ...]:
        return self._vector(lambda: self._heads_transcriber.mean_state(), "state")

    @property
    def early_statistics(self) -> tuple[float, ...]:
        return self._vector(lambda: self._heads_transcriber.early_statistics(), "early")

    @property
    def early_parts(self) -> tuple[float, ...]:
        return self._vector(lambda: self._heads_transcriber.early_parts(ARC_PARTS), "early parts")

    def transcript(self, language: str) -> Reading:
        def measure() -> Reading:
            return self._transcriber.transcribe(language, self.likely_script)

        return self._heard(Reading, measure, "heard", language)

    def script_fit(self, script: str, language: str, *, is_rough: bool = False) -> Reading:
        """A rough fit costs half as much, and is for a script whose words are not in question."""

        def measure() -> Reading:
            return self._transcriber.fit_script(
                script, language, lambda: self.transcript(language), is_rough=is_rough
            )

        return self._heard(Reading, measure, "script", script, language, is_rough)

    def margins(self, script: str, language: str, *edits: Edit) -> tuple[float, ...]:
        """For each edit alone, the nats by which it makes the script fit the sound better."""

        def measure() -> tuple[float, ...]:
            return self._transcriber.weigh_edits(
                script, language, edits, lambda: self.transcript(language)
            )

        if not edits:
            return ()
        return self._heard(tuple[float, ...], measure, "margins", script, language, edits)

    @property
    def prosody(self) -> Prosody:
        return self._step(Prosody, lambda: measure_prosody(self._sound), "prosody")

    @property
    def clarity(self) -> Clarity:
        return self._step(Clarity, lambda: measure_clarity(self._sound), "clarity")

    def voiceprint(self, *, is_narrow: bool = False) -> tuple[float, ...]:
        def measure() -> tuple[float, ...]:
            return take_voiceprint(self._sound, is_narrow=is_narrow)

        return self._step(tuple[float, ...], measure, "voiceprint", is_narrow)

    @property
    def fingerprint(self) -> Fingerprint:
        return self._step(Fingerprint, lambda: take_fingerprint(self._sound), "fingerprint")

    def sharing(self, dub: Clip) -> Sharing:
        """What a dub has of this clip, which need hold no speech."""

        def measure() -> Sharing:
            return find_sharing(self.clip, dub, self.track.speech)

        return self._step(Sharing, measure, "sharing", dub.digest)

    @property
    def quality_mos(self) -> float:
        def measure() -> float:
            passages = merge_spans(self.activity.speech, MAX_RATED_PAUSE_S)
            return quality.predict_mos(np.concatenate([cut_16k(self._sound, p) for p in passages]))

        return self._step(float, measure, "quality")

    @property
    def defects(self) -> tuple[Defect, ...]:
        return (*self.local_defects, *self.sustained_defects)

    @property
    def local_defects(self) -> tuple[Defect, ...]:
        return self._defects(find_local_defects)

    @property
    def sustained_defects(self) -> tuple[Defect, ...]:
        return self._defects(find_sustained_defects)

    def vocalizations(self, language: str) -> tuple[Defect, ...]:
        def measure() -> tuple[Defect, ...]:
            transcript, network = self.transcript(language), self.recogniser.words_network
            return tuple(find_vocalizations(self._sound, transcript, network))

        return self._heard(tuple[Defect, ...], measure, "vocalizations", language)

    @cached_property
    def _sound(self) -> Sound:
        return prepare_sound(self.clip)

    @cached_property
    def _transcriber(self) -> Transcriber:
        return Transcriber(self._sound, self.recogniser.words_network)

    @cached_property
    def _heads_transcriber(self) -> Transcriber:
        is_same = self.recogniser.heads_version == self.recogniser.words_version
        return (
            self._transcriber
            if is_same
            else Transcriber(self._sound, self.recogniser.heads_network)
        )

    def _defects(self, find: Callable[[Sound], list[Defect]]) -> tuple[Defect, ...]:
        return self._step(tuple[Defect, ...], lambda: tuple(find(self._sound)), find.__name__)

    def _heard(self, kind: Any, measure: Callable[[], Value], *key: object) -> Value:
        return self._step(kind, measure, *key, self.recogniser.words_version)

    def _vector(self, measure: Callable[[], Any], *key: object) -> tuple[float, ...]:
        def rounded() -> tuple[float, ...]:
            return tuple(measure().astype(np.float64).round(4).tolist())

        return self._step(tuple[float, ...], rounded, *key, self.recogniser.heads_version)

    def _step(self, kind: Any, measure: Callable[[], Value], *key: object) -> Value:
        if key not in self._measured:
            self._measured[key] = self.cache.through((self.clip.digest, *key), kind, measure)
        return self._measured[key]
