"""A manifest's approved dubs, analysed when a recipe first needs them."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

import numpy as np

from dubjudge.audio.decode import load_clip
from dubjudge.audio.resample import resample
from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
)
from dubjudge.core.languages import resolve_language
from dubjudge.core.spans import Seconds, Span
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.evidence.reading import Reading
from dubjudge.evidence.text.numbers import numbers_in
from dubjudge.evidence.text.words import strip_directions
from dubjudge.faults.recipe import CleanTake
from dubjudge.formats.manifest import ManifestRow

# A number that Whisper places in less time than this is not where it says.
MIN_NUMBER_S = 0.12
# The recipes of every other kind need only to know where the speech is.
KINDS_NEEDING_WORDS = frozenset(
    (
        {name for name, each in DIMENSION_OF_KIND.items() if each == "content"}
        | {"added_pause", "mispronounced_word"}
    )
    - {"silent", "source_leak"}
)


class Takes:
    """Without `with_words` Whisper is never run, and a take has no words and no other line."""

    def __init__(self, lines: Sequence[ManifestRow], *, with_words: bool = True) -> None:
        self.lines = lines
        self._with_words = with_words
        self._cache = EvidenceCache()
        self.alone = lru_cache(maxsize=256)(self._alone)

    def could_hold(self, index: int, kind: str) -> bool:
        """Few lines have a number, so they are sought by their scripts and not by chance."""
        if kind != "wrong_number":
            return True
        line = self.lines[index]
        if not (script := _script(line)):
            return False
        named = line.target_language
        language = resolve_language(named) if named else self.alone(index).language
        return bool(numbers_in(script, language))

    def with_material(self, index: int, kind: str, rng: np.random.Generator) -> CleanTake:
        """The take, with another line by its actor that is about as long."""
        take, line = self.alone(index), self.lines[index]
        if not self._with_words:
            return take
        others = [
            other
            for other, row in enumerate(self.lines)
            if (row.target_language, row.extra.get("speaker"))
            == (line.target_language, line.extra.get("speaker"))
            and row.reference != line.reference
            and (_script(row) is None or _script(row) != _script(line))
            and self.could_hold(other, kind)
        ]
        drawn = [self.alone(int(other)) for other in rng.permutation(others)[:4]]
        fitting = [
            other
            for other in drawn
            if other.speech and (other.rate_hz, other.language) == (take.rate_hz, take.language)
        ]
        nearest = min(fitting, key=lambda t: abs(len(t.samples) - len(take.samples)), default=None)
        return replace(take, other_line=nearest)

    def _alone(self, index: int) -> CleanTake:
        line = self.lines[index]
        dub = ClipEvidence(load_clip(line.a), self._cache)
        source = ClipEvidence(load_clip(line.reference), self._cache)
        rate_hz, script = dub.clip.rate_hz, _script(line)
        reference = CleanTake(
            resample(source.clip.samples, source.clip.rate_hz, rate_hz),
            rate_hz,
            source.track.speech,
            language=_language(source, line.source_language) if self._with_words else None,
        )
        take = CleanTake(dub.clip.samples, rate_hz, dub.track.speech, (), script, reference)
        if not self._with_words or (language := _language(dub, line.target_language)) is None:
            return take
        spoken, offset_s = strip_directions(script or ""), dub.activity.offset_s
        reading = dub.script_fit(spoken, language) if spoken else dub.transcript(language)
        return replace(
            take,
            language=language,
            words=tuple(timed.span.shifted(offset_s) for timed in reading.timed),
            numbers=_numbers(reading, offset_s) if spoken else (),
        )


def _script(line: ManifestRow) -> str | None:
    return line.target_text[0] if isinstance(line.target_text, tuple) else line.target_text


def _language(clip: ClipEvidence, named: str | None) -> str | None:
    if not clip.has_speech:
        return None
    return resolve_language(named) if named else next(iter(clip.languages))


def _numbers(script: Reading, offset_s: Seconds) -> tuple[tuple[Decimal, Span], ...]:
    placed = (
        (number.value, script.span_of(run).shifted(offset_s))
        for number in numbers_in(script.text, script.language)
        if (run := script.run_at(number.start, number.end))
    )
    return tuple((value, span) for value, span in placed if span.duration_s >= MIN_NUMBER_S)
