"""A track once it has been searched for speech, both as delivered and without its bed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from threading import Event

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.recording import Recording
from dubjudge.core.audit import Cue
from dubjudge.core.spans import (
    Decibels,
    Seconds,
    Span,
    gaps_between,
    merge_spans,
    total_s,
)
from dubjudge.evidence.sound import MODEL_RATE_HZ
from dubjudge.evidence.survey import Survey, measure_frames
from dubjudge.models.sessions import MAX_THREADS, one_blas_thread, usable_cores
from dubjudge.programme.alignment import Alignment
from dubjudge.programme.dialogue import Dialogue
from dubjudge.programme.segmentation import speech_within

# Hiss and hum seldom rise further than this over their usual level. Music does.
STEADY_WITHIN_DB = 1.5
# Speech that both mixes have is a line only if it is this long and this loud.
MIN_SHARED_S = 0.7
SHARED_WITHIN_DB = 5.0
SHARED_PHRASE_GAP_S = 0.4
# What separation leaves of speech that both mixes have is at least this much softer.
TRACE_UNDER_DB = 8.0


@dataclass(frozen=True)
class SurveyedTrack:
    """Its methods take and give times on the source's clock."""

    recording: Recording
    as_delivered: Survey
    # Of its dialogue alone, if that could be had. If not, the same again.
    survey: Survey
    dialogue: Dialogue | None = None
    alignment: Alignment = field(default_factory=Alignment)

    @cached_property
    def own_speech(self) -> tuple[Span, ...]:
        """On its own clock, and without the faint trace that speech in both mixes leaves."""
        whole = self.as_delivered

        def is_trace(burst: Span) -> bool:
            was_dbfs = min(whole.peak_dbfs(burst), whole.speech_level_dbfs)
            was_speech = total_s(speech_within(whole.speech, burst)) > burst.duration_s / 2
            return was_speech and self.survey.peak_dbfs(burst) < was_dbfs - TRACE_UNDER_DB

        return tuple(burst for burst in self.survey.speech if not is_trace(burst))

    def speech(self) -> list[Span]:
        """Split at every gap, however brief."""
        sounds = (s for s in self.survey.sounds if speech_within(self.own_speech, s))
        return merge_spans(self.alignment.in_source(sound) for sound in sounds)

    def windows(self, spans: Iterable[Span]) -> Iterator[Clip]:
        return (self.dialogue if self.dialogue and self.own_speech else self.recording).windows(
            spans
        )

    def is_heard_alone(self, span: Span) -> bool:
        return bool(self.dialogue and self.dialogue.is_heard_alone(self.alignment.in_dub(span)))

    def quietest_s(self, span: Span) -> Seconds:
        found_s = self.survey.quietest_s(self.alignment.in_dub(span))
        return self.alignment.in_source(Span(found_s, found_s)).start_s

    def is_quiet(self, span: Span) -> bool:
        return self.survey.is_quiet(self.alignment.in_dub(span))

    def backgrounds_db(self, span: Span) -> list[Decibels]:
        """How far under the track's speech the sound is before the span, and after it."""
        survey = self.as_delivered
        sides = survey.backgrounds(self.alignment.in_dub(span))
        speech_dbfs = survey.speech_level_dbfs if survey.speech else math.inf
        return [speech_dbfs - side.level_dbfs for side in sides]

    def has_steady_background(self, span: Span) -> bool:
        sides = self.as_delivered.backgrounds(self.alignment.in_dub(span))
        return all(side.ceiling_dbfs - side.level_dbfs <= STEADY_WITHIN_DB for side in sides)

    def shared_speech(self, cues: Sequence[Cue] | None) -> list[Span]:
        """The source's speech that went with the bed, since a dub has it too.

        Only a line counts: a cue, or with no cues a phrase that is as loud as the dialogue.
        """
        if self.dialogue is None:
            return []
        whole, own = self.as_delivered.speech, self.speech()
        lines = [cue.span for cue in cues] if cues else filter(self._is_line, self._between(own))
        found = ((speech_within(whole, line), speech_within(own, line)) for line in lines)
        return merge_spans(
            burst
            for bursts, left in found
            if total_s(left) < total_s(bursts) / 3
            for burst in bursts
        )

    def speech_with(self, shared: Sequence[Span]) -> list[Span]:
        """A track has the shared speech wherever it has none of its own."""
        own, phrases = self.speech(), merge_spans(shared, SHARED_PHRASE_GAP_S)
        lacking = (s for s in phrases if total_s(speech_within(own, s)) < s.duration_s / 3)
        return merge_spans([*own, *(burst for s in lacking for burst in speech_within(shared, s))])

    def voices_in_bed(self) -> list[Span]:
        """With no cues: the shared speech that is too soft to be taken for a line."""
        phrases = self._between(self.speech()) if self.dialogue else []
        return [phrase for phrase in phrases if not self._is_line(phrase)]

    def _is_line(self, phrase: Span) -> bool:
        whole = self.as_delivered
        return whole.peak_dbfs(phrase) >= whole.speech_level_dbfs - SHARED_WITHIN_DB

    def _between(self, own: Sequence[Span]) -> list[Span]:
        whole = self.as_delivered
        free = gaps_between(
            [Span(-1, 0), *(s.padded(0.1, 0.1) for s in own), Span(math.inf, math.inf)]
        )
        phrases = merge_spans(whole.speech, SHARED_PHRASE_GAP_S)
        parts = (part for phrase in phrases for part in speech_within(free, phrase))
        return [part for part in parts if part.duration_s >= MIN_SHARED_S]


@contextmanager
def surveying(
    tracks: Sequence[tuple[Recording, Dialogue | None]],
) -> Iterator[Iterator[SurveyedTrack]]:
    """Each track in order. They are searched side by side, until the `with` block is left."""
    is_left = Event()

    def search(blocks: Iterator[Samples], rate_hz: int) -> Survey:
        return Survey(measure_frames(takewhile(lambda _: not is_left.is_set(), blocks), rate_hz))

    with one_blas_thread, ThreadPoolExecutor(min(usable_cores(), MAX_THREADS)) as threads:
        try:
            searches = [
                (
                    threads.submit(search, recording.blocks(), recording.rate_hz),
                    threads.submit(search, dialogue.blocks(MODEL_RATE_HZ), MODEL_RATE_HZ)
                    if dialogue
                    else None,
                )
                for recording, dialogue in tracks
            ]
            yield (
                SurveyedTrack(recording, whole.result(), (alone or whole).result(), dialogue)
                for (recording, dialogue), (whole, alone) in zip(tracks, searches, strict=True)
            )
        finally:
            is_left.set()
