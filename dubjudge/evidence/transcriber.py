"""Whisper over a whole sound. A long one is cut into windows, so that it is heard whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.frames import mask_of
from dubjudge.core.languages import UNSPACED_LANGUAGES
from dubjudge.core.spans import Span, extent_of, gaps_between
from dubjudge.evidence.activity import HOP_S, speech_band_level_db
from dubjudge.evidence.reading import Reading, place_words
from dubjudge.evidence.rivals import Edit
from dubjudge.evidence.sound import Sound, cut_16k
from dubjudge.evidence.text.matching import match_words
from dubjudge.evidence.text.words import split_words
from dubjudge.models.whisper.network import WhisperNetwork
from dubjudge.models.whisper.segment import STATE_HOP_S, Piece, Segment

MAX_WINDOW_S = 26.0
MIN_WINDOW_S = 12.0
# Whisper invents words in long silence, and spends as long on it as on speech.
MARGIN_S = 0.5
EDGE_S = 0.25
# A sound this near the speech, in time and in level, may be a soft consonant or an aside.
MAX_MARGIN_S = 1.5
AUDIBLE_WITHIN_DB = 35.0
# Pooled this far, frames still place a known text, but no longer tell one word from another.
ROUGH_COSINE = 0.5


def speech_windows(sound: Sound) -> list[Span]:
    """Windows that cover all the speech, each ending in a pause where there is one."""
    if not sound.speech:
        return []
    start_s, end_s = _audible_extent(sound)
    windows = []
    while end_s - start_s > MAX_WINDOW_S + MAX_MARGIN_S:
        gap = _best_break(sound, start_s)
        windows.append(Span(start_s, min(gap.middle_s, gap.start_s + MARGIN_S)))
        start_s = max(gap.middle_s, gap.end_s - MARGIN_S)
    return [*windows, Span(start_s, end_s)]


def _audible_extent(sound: Sound) -> Span:
    levels, speech = speech_band_level_db(sound.samples_16k), extent_of(sound.speech)
    loud_db = np.percentile(levels[mask_of(sound.speech, len(levels), HOP_S)], 90)
    audible_s = (np.flatnonzero(levels > loud_db - AUDIBLE_WITHIN_DB) * HOP_S).tolist()
    first_s, last_s = min(audible_s[0], speech.start_s), max(audible_s[-1], speech.end_s)
    return Span(
        speech.start_s - MARGIN_S if speech.start_s - first_s > MAX_MARGIN_S else first_s - EDGE_S,
        speech.end_s + MARGIN_S if last_s - speech.end_s > MAX_MARGIN_S else last_s + EDGE_S,
    ).clipped_to(Span(0.0, sound.duration_s))


def _best_break(sound: Sound, start_s: float) -> Span:
    allowed = Span(start_s + MIN_WINDOW_S, start_s + MAX_WINDOW_S)
    pauses = [gap for gap in gaps_between(sound.speech) if gap.overlap_s(allowed) > 0]
    if pauses:
        return max(pauses, key=lambda gap: (gap.duration_s, gap.start_s))
    quietest_s = allowed.start_s + HOP_S * int(
        speech_band_level_db(cut_16k(sound, allowed)).argmin()
    )
    return Span(quietest_s, quietest_s)


class Transcriber:
    """Holds a sound's encoder passes, so that each question about it reuses them."""

    def __init__(self, sound: Sound, network: WhisperNetwork) -> None:
        self._sound = sound
        self._windows = speech_windows(sound)
        self._segments = [Segment(cut_16k(sound, window), network) for window in self._windows]

    def languages(self) -> dict[str, float]:
        """The probability of each language, likeliest first."""
        total_s = sum(window.duration_s for window in self._windows)
        mean: dict[str, float] = defaultdict(float)
        for window, segment in zip(self._windows, self._segments, strict=True):
            for language, probability in segment.languages().items():
                mean[language] += probability * window.duration_s / total_s
        return dict(sorted(mean.items(), key=lambda item: -item[1]))

    def mean_state(self) -> NDArray[np.float32]:
        """The encoder's output, averaged over the speech."""
        return self._in_speech(lambda segment: segment.states()).mean(axis=0)

    def early_statistics(self) -> NDArray[np.float32]:
        """The mean, then the spread, of the early layers' output over the speech."""
        return np.concatenate([self._early_states.mean(axis=0), self._early_states.std(axis=0)])

    def early_parts(self, count: int) -> NDArray[np.float32]:
        """The mean of that output in each of `count` equal parts of the speech, end to end."""
        parts = np.array_split(self._early_states.repeat(count, axis=0), count)
        return np.concatenate([part.mean(axis=0) for part in parts])

    def transcribe(self, language: str, likely_script: str = "") -> Reading:
        """The script only saves time: the result is the same with any, or with none."""
        guess = _as_prose(likely_script) if len(self._windows) == 1 else ""

        def hear(segments: list[Segment]) -> Reading:
            # Each is aligned at once, while its decoder is still at hand.
            texts = (each.transcribe(language, guess) for each in segments)
            return self._lay_over(segments, texts, language)

        heard = hear(self._segments)
        is_pooled = any(each.pooling_cosine is not None for each in self._segments)
        if not (is_pooled and heard.skips(self._sound.speech)):
            return heard
        # With its frames pooled, Whisper is likelier to skip a hard phrase, or to stop early.
        again = hear([each.pooled_at(None) for each in self._segments])
        return heard if again.skips(self._sound.speech) else again

    def fit_script(
        self, script: str, language: str, heard: Callable[[], Reading], *, is_rough: bool = False
    ) -> Reading:
        """Score a known script against the sound.

        `heard` gives the transcript, which is needed only to share a script among windows.
        """
        prose = _as_prose(script)
        shares = self._share_out(prose, heard)
        texts = (prose[start:end].strip() for start, end in shares)
        segments = [each.pooled_at(ROUGH_COSINE) if is_rough else each for each in self._segments]
        return self._lay_over(segments, texts, language)

    def weigh_edits(
        self, script: str, language: str, edits: Sequence[Edit], heard: Callable[[], Reading]
    ) -> tuple[float, ...]:
        """For each edit alone, the nats by which it makes the script fit the sound better."""
        margins = [0.0] * len(edits)
        shares = self._share_out(script, heard)
        for segment, (start, end) in zip(self._segments, shares, strict=True):
            as_written = None
            # From the last to the first, so that each reuses the decoder's work on what precedes.
            for index, edit in sorted(enumerate(edits), key=lambda each: each[1], reverse=True):
                is_own = start <= edit.start < end or edit.start == end == len(script)
                if not is_own and not edit.start < start < edit.end:
                    continue
                if as_written is None:
                    as_written = segment.log_likelihood(script[start:end].strip(), language)
                rival = script[start : edit.start] + edit.text * is_own + script[edit.end : end]
                margins[index] += segment.log_likelihood(rival.strip(), language) - as_written
        return tuple(margins)

    @cached_property
    def _early_states(self) -> NDArray[np.float32]:
        return self._in_speech(lambda segment: segment.early_states())

    def _in_speech(
        self, states_of: Callable[[Segment], NDArray[np.float32]]
    ) -> NDArray[np.float32]:
        rows = []
        for window, segment in zip(self._windows, self._segments, strict=True):
            states = states_of(segment)
            speech = [span.shifted(-window.start_s) for span in self._sound.speech]
            rows.append(states[mask_of(speech, len(states), STATE_HOP_S)])
        return np.concatenate(rows)

    def _lay_over(self, segments: list[Segment], texts: Iterable[str], language: str) -> Reading:
        pieces: list[Piece] = []
        for window, segment, text in zip(self._windows, segments, texts, strict=True):
            for index, piece in enumerate(segment.align(text, language)):
                joins = index == 0 and bool(pieces) and language not in UNSPACED_LANGUAGES
                start_s, end_s = Span(piece.start_s, piece.end_s).shifted(window.start_s)
                pieces.append(
                    replace(piece, text=" " * joins + piece.text, start_s=start_s, end_s=end_s)
                )
        return place_words(pieces, language, self._sound.speech)

    def _share_out(self, script: str, heard: Callable[[], Reading]) -> list[tuple[int, int]]:
        """Where each window's part of the script starts and ends."""
        if len(self._windows) == 1:
            return [(0, len(script))]
        transcript = heard()
        words = split_words(script, transcript.language)
        heard_index = match_words(words, transcript.words).heard_index
        cuts = [0]
        for window in self._windows[1:]:
            heard_before = transcript.count_before(window.start_s)
            later = (
                word.start
                for word, index in zip(words, heard_index, strict=True)
                if index is not None and index >= heard_before
            )
            cuts.append(next(later, len(script)))
        return list(pairwise([*cuts, len(script)]))


def _as_prose(script: str) -> str:
    """Whisper expects a sentence's casing, and would count any other against the actor."""
    prose = script.lower() if script.isupper() and " " in script else script
    return prose[:1].upper() + prose[1:]
