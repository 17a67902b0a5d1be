"""A text laid over a sound: when each word is said, and how well it fits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from dubjudge.core.spans import Span, gaps_between
from dubjudge.evidence.text.words import Word, split_words
from dubjudge.models.whisper.segment import Piece

# Whisper hands a pause to the word after it, so a word's end says better where it belongs.
WORD_END_S = 0.25
# Three times the usual. Speech that its words could not fill so may hold a skipped phrase.
MAX_S_PER_LETTER = 0.2
MIN_SKIPPED_S = 0.7


@dataclass(frozen=True)
class TimedWord:
    word: Word
    span: Span
    log_probability: float
    # Of its sign or decimal mark. It is kept apart, since one number can be written in many ways.
    marks_log_probability: float = 0.0

    @property
    def confidence(self) -> float:
        return math.exp(self.log_probability)

    def is_in(self, span: Span) -> bool:
        return span.start_s <= self.span.middle_s <= span.end_s


@dataclass(frozen=True)
class Reading:
    """A transcript or a script, with its words placed on the sound's clock."""

    text: str
    language: str
    timed: tuple[TimedWord, ...]

    @property
    def words(self) -> tuple[Word, ...]:
        return tuple(timed.word for timed in self.timed)

    @property
    def letters(self) -> int:
        return sum(len(timed.word.spoken) for timed in self.timed)

    @property
    def nll_per_letter(self) -> float:
        """Whisper's negative log-likelihood, in nats. Clear, native speech is under about 0.1."""
        return -sum(timed.log_probability for timed in self.timed) / max(self.letters, 1)

    def letters_in(self, run: range) -> int:
        return sum(len(timed.word.spoken) for timed in self.timed[run.start : run.stop])

    def nats_in(self, run: range) -> float:
        """The negative log-likelihood of these words, given the sound."""
        return -sum(timed.log_probability for timed in self.timed[run.start : run.stop])

    def nats_with_marks_in(self, run: range) -> float:
        timed = self.timed[run.start : run.stop]
        return self.nats_in(run) - sum(word.marks_log_probability for word in timed)

    def span_of(self, run: range) -> Span:
        return Span(self.timed[run[0]].span.start_s, self.timed[run[-1]].span.end_s)

    def text_of(self, run: range) -> str:
        return self.text[self.timed[run[0]].word.start : self.timed[run[-1]].word.end]

    def run_within(self, span: Span) -> range:
        """The words that are mostly inside the span, or that mostly cover it."""
        inside = [
            index
            for index, timed in enumerate(self.timed)
            if timed.span.overlap_s(span) > min(timed.span.duration_s, span.duration_s) / 2
            or timed.span.start_s <= span.middle_s <= timed.span.end_s
        ]
        return range(inside[0], inside[-1] + 1) if inside else range(0)

    def run_at(self, start: int, end: int) -> range:
        """The words that touch these characters of the text."""
        touching = [i for i, word in enumerate(self.words) if word.start < end and start < word.end]
        return range(touching[0], touching[-1] + 1) if touching else range(0)

    def count_before(self, time_s: float) -> int:
        return sum(timed.span.middle_s < time_s for timed in self.timed)

    def skips(self, speech: Sequence[Span]) -> bool:
        """Whether much of the speech has no words to account for it."""

        def spare_s(burst: Span) -> float:
            own = (t for t in self.timed if t.is_in(burst))
            return burst.duration_s - MAX_S_PER_LETTER * sum(len(t.word.spoken) for t in own)

        return sum(max(0.0, spare_s(burst)) for burst in speech) >= MIN_SKIPPED_S


def place_words(pieces: Sequence[Piece], language: str, speech: Sequence[Span]) -> Reading:
    """Join aligned pieces into words, and keep each word out of the pauses."""
    text = "".join(piece.text for piece in pieces)
    ends = list(accumulate(len(piece.text) for piece in pieces))
    timed: list[TimedWord] = []
    first = 0
    for word in split_words(text, language):
        while ends[first] <= word.start:
            first += 1
        last = next(index for index in range(first, len(ends)) if ends[index] >= word.end)
        log_probability = sum(
            pieces[index].log_probability * _share_of(pieces[index], ends[index], word)
            for index in range(first, last + 1)
        )
        marks = sum(
            piece.log_probability
            for piece in pieces[first : last + 1]
            if not any(map(str.isalnum, piece.text))
        )
        raw = Span(pieces[first].start_s, pieces[last].end_s)
        # Punctuation takes the last of a word's sound with it.
        closed = last + 1 < len(pieces) and not any(map(str.isalnum, pieces[last + 1].text))
        reach_s = pieces[last + 1].end_s if closed else raw.end_s
        earliest_s = timed[-1].span.start_s if timed else 0.0
        if not closed:
            raw = _past_pauses(raw, speech)
        span = _snap(raw, reach_s, speech, earliest_s)
        timed.append(TimedWord(word, span, log_probability, marks))
    return Reading(text, language, tuple(timed))


def _share_of(piece: Piece, piece_end: int, word: Word) -> float:
    """In Chinese and Japanese one piece can hold several words."""
    piece_start = piece_end - len(piece.text)
    own = piece.text[max(0, word.start - piece_start) : word.end - piece_start]
    return sum(map(str.isalnum, own)) / max(1, sum(map(str.isalnum, piece.text)))


def _past_pauses(raw: Span, speech: Sequence[Span]) -> Span:
    """A word that spans a whole pause, with no punctuation after it, follows that pause."""
    for gap in reversed(gaps_between(speech)):
        if raw.overlap_s(gap) >= 0.9 * gap.duration_s and raw.end_s > gap.end_s - 0.05:
            return Span(gap.end_s, max(raw.end_s, gap.end_s + 0.05))
    return raw


def _snap(raw: Span, reach_s: float, speech: Sequence[Span], earliest_s: float) -> Span:
    ending = Span(max(raw.start_s, raw.end_s - WORD_END_S), raw.end_s)
    burst = max(
        (burst for burst in speech if burst.end_s >= earliest_s),
        key=lambda burst: (
            min(burst.overlap_s(raw), 0.3) + burst.overlap_s(ending),
            -abs(burst.middle_s - raw.middle_s) + burst.duration_s / 2,
        ),
    )
    start_s = min(max(raw.start_s, burst.start_s, earliest_s), burst.end_s)
    return Span(round(start_s, 2), round(min(max(reach_s, start_s), burst.end_s), 2))
