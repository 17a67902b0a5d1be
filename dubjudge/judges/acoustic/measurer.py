"""Measuring clips, for the judges, the rubrics and the audit."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import metadata
from threading import RLock
from typing import Any

from dubjudge.audio.clip import Clip
from dubjudge.core.choice import MAX_TAKES
from dubjudge.core.excerpts import PlacedWord, SpeechTimeline
from dubjudge.core.record import Record
from dubjudge.core.spans import Decibels, Hertz, Span
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.sharing import apart
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.base import Line, Take
from dubjudge.models.catalogue import models_for
from dubjudge.models.recogniser import RecogniserSettings

# The clips that are kept, until a line is seen to have more takes than that.
CLIPS_PER_LINE = 5
VOICE_DECIMALS = 4


class Facts(Record):
    """What one take is like in itself, for comparing the lines of a programme with each other.

    Times are in seconds into the clip. With no speech, all the rest is empty.
    """

    speech: tuple[Span, ...] = ()
    level_dbfs: Decibels | None = None
    voice: tuple[float, ...] = ()
    pitch_hz: Hertz | None = None
    language: str | None = None
    # The script where the sound bears it out, else the transcript.
    text: str = ""
    words: tuple[PlacedWord, ...] = ()
    # Whisper's negative log-likelihood of `text`, in nats per letter. Runs store it by this name.
    surprise: float = 0.0


class Measurer:
    """Holds the models' settings, the evidence cache and the latest line's clips.

    Any thread may use it. They take turns, since the models already use every core.
    """

    def __init__(self, settings: RecogniserSettings | None = None, uses_cache: bool = True) -> None:
        self.settings = settings or RecogniserSettings()
        self.uses_cache = uses_cache
        self.cache = EvidenceCache(enabled=uses_cache)
        self.lock = RLock()
        self._recent: OrderedDict[str, ClipEvidence] = OrderedDict()
        self._line_clips: set[str] = set()
        self._reference_digest = ""

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the settings alone, and loads its own models."""
        return Measurer, (self.settings, self.uses_cache)

    @cached_property
    def versions(self) -> str:
        """The package and the models, as a signature names them."""
        models = ",".join(model.version for model in models_for(self.settings))
        return f"dubjudge:{metadata.version('dubjudge')}|models:{models}"

    @property
    def suits_workers(self) -> bool:
        """Whether several processes should be started unasked. Not on a GPU, nor for `best`."""
        return self.settings.chosen_device == "cpu" and self.settings.quality != "best"

    @contextmanager
    def measuring(self, clip: Clip) -> Iterator[ClipEvidence]:
        """One clip's evidence. No other thread measures meanwhile."""
        with self.lock:
            yield self._evidence(clip)

    def track(self, clip: Clip) -> SpeechTimeline:
        with self.measuring(clip) as evidence:
            return evidence.track

    def languages(self, clip: Clip) -> dict[str, float]:
        """The probability of each language; none if the clip holds no speech."""
        with self.measuring(clip) as evidence:
            return evidence.languages if evidence.has_speech else {}

    def take_facts(self, take: Take, language: str | None, *, is_reference: bool) -> Facts:
        with self.measuring(take.clip) as evidence:
            return gather_facts(Utterance(evidence, language, take.text, is_reference=is_reference))

    def reference_words(self, line: Line) -> str:
        """The reference's script, or else its transcript, which no verdict holds."""
        with self.lock:
            reference = self.reference(line)
            heard = not line.reference.text and reference.evidence.has_speech
            return reference.heard.text if heard else line.reference.text or ""

    def reference(self, line: Line) -> Utterance:
        """Starts a line. It is measured as it is read, so hold `lock` while using it."""
        if (digest := line.reference.clip.digest) != self._reference_digest:
            self._reference_digest, self._line_clips = digest, {digest}
        evidence = self._evidence(line.reference.clip)
        return Utterance(evidence, line.source_language, line.reference.text, is_reference=True)

    def dub(self, line: Line, take: Take) -> Utterance:
        """A take of the line that `reference` started. Hold `lock` while using it."""
        if len(self._line_clips) <= MAX_TAKES:
            self._line_clips.add(take.clip.digest)
        return Utterance(
            self._evidence(take.clip), line.target_language, take.text, subtitle=take.subtitle
        )

    def pair(self, line: Line, take: Take) -> tuple[Utterance, Utterance]:
        """A line's reference and one take, each without the sound that they share."""
        reference = self.reference(line)
        sharing = reference.evidence.sharing(take.clip)
        theirs, own = apart(line.reference.clip, take.clip, sharing)
        if theirs is not line.reference.clip:
            evidence = self._evidence(theirs)
            reference = Utterance(
                evidence, line.source_language, line.reference.text, is_reference=True
            )
        dub = self.dub(line, replace(take, clip=own))
        dub.leak = sharing.leak
        return reference, dub

    def _evidence(self, clip: Clip) -> ClipEvidence:
        """The last line's clips are kept: its report, or the next take of it, needs them again."""
        kept = self._recent.pop(clip.digest, None)
        evidence = kept or ClipEvidence(clip, self.cache, self.settings)
        self._recent[clip.digest] = evidence
        while len(self._recent) > max(CLIPS_PER_LINE, len(self._line_clips)):
            self._recent.popitem(last=False)
        return evidence


def gather_facts(utterance: Utterance) -> Facts:
    evidence = utterance.evidence
    if not evidence.has_speech:
        return Facts()
    melody, said = evidence.prosody.melody, utterance.said
    return Facts(
        speech=evidence.track.speech,
        level_dbfs=utterance.activity.level_dbfs,
        voice=tuple(round(value, VOICE_DECIMALS) for value in evidence.voiceprint()),
        pitch_hz=melody.median_hz if melody else None,
        language=utterance.language,
        text=said.text,
        words=_placed(said, utterance.activity.offset_s),
        surprise=said.nll_per_letter,
    )


def _placed(reading: Reading, offset_s: float) -> tuple[PlacedWord, ...]:
    return tuple(
        PlacedWord(
            text=timed.word.text,
            start_s=round(timed.span.start_s + offset_s, 2),
            end_s=round(timed.span.end_s + offset_s, 2),
        )
        for timed in reading.timed
    )
