"""Whisper's answers about up to 30 s of sound: its language, its words, and when each is said."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.languages import UNSPACED_LANGUAGES
from dubjudge.core.spans import Seconds
from dubjudge.models.whisper.network import (
    Floats,
    Pooled,
    WhisperNetwork,
    Window,
    pad_to_window,
    pool_alike,
)

RATE_HZ = 16_000
STATE_HOP_S = 0.02
MAX_WINDOW_S = 30
TRAILING_SILENCE_S = 2
MAX_TOKENS = 440
# Stops a decoder that has begun to loop. Scripts that tokenise by the byte need this many.
MAX_TOKENS_PER_S = 30
# Text that compresses better than this is a loop. The figure is that of Whisper's makers.
LOOP_COMPRESSION = 2.4
MIN_TIMED_FRAMES = 8

# A step costs little more for this many tokens than for one: its time goes on reading the weights.
GUESSES_PER_STEP = 6
# How far along the guess to look for the place that the transcript has reached.
GUESS_REACH = 8

MEDIAN_FRAMES = 7


@dataclass(frozen=True)
class Piece:
    """One token, or the few that make up a character."""

    text: str
    start_s: Seconds
    end_s: Seconds
    log_probability: float


class Segment:
    """Up to 30 s of 16 kHz audio. The encoder runs once, when first needed."""

    def __init__(self, samples: Samples, network: WhisperNetwork) -> None:
        self.samples = samples
        self.duration_s = len(samples) / RATE_HZ
        self.network = network
        self.pooling_cosine = network.pooling_cosine
        self._frames = math.ceil(self.duration_s / STATE_HOP_S)
        self._aligned: dict[tuple[str, str], tuple[Piece, ...]] = {}

    def pooled_at(self, cosine: float | None) -> "Segment":
        """The same sound and early layers. A network that is never pooled stays as it is."""
        if self.pooling_cosine is None:
            return self
        other = Segment(self.samples, self.network)
        other.pooling_cosine, other.window, other._early = cosine, self.window, self._early
        return other

    def languages(self) -> dict[str, float]:
        """The probability of each language."""
        return _decoder_of(self).languages()

    def states(self) -> Floats:
        """The encoder's output, a row per `STATE_HOP_S`."""
        return self.encoded.states.repeat(self.encoded.sizes, axis=0)[: self._frames]

    def early_states(self) -> Floats:
        """As `states`, after the first layers."""
        return self._early[1][: self._frames]

    def transcribe(self, language: str, guess: str = "") -> str:
        """Greedy, and never prompted with the script, which Whisper would only repeat.

        A `guess` at the words makes this quicker, and leaves the result as it is.
        """
        self.align(guess, language)  # the same pass as the guess's first check, so it is kept
        text = self._write(_decoder_of(self), language, guess)
        if len(text.encode()) > LOOP_COMPRESSION * len(zlib.compress(text.encode())):
            # The short window can send the decoder round again. It was trained on the full one.
            full = self._padded(MAX_WINDOW_S * RATE_HZ, is_exact=True)
            return self._write(TextDecoder.of_window(self.network, full), language, guess)
        return text

    def align(self, text: str, language: str) -> tuple[Piece, ...]:
        """Place a known text in time, with how well each piece of it fits the sound.

        The pieces' texts join up to `text`, or to as much of it as the decoder can hold.
        """
        if (text, language) not in self._aligned:
            self._aligned[text, language] = self._align(text, language) if text else ()
        return self._aligned[text, language]

    def log_likelihood(self, text: str, language: str) -> float:
        """The log probability that the sound says this text, and then no more."""
        tokens = self._tokenise(text, language).ids[:MAX_TOKENS] if text else []
        return _decoder_of(self).log_likelihood(language, tokens)

    @cached_property
    def window(self) -> Window:
        window_s = max(self.network.min_window_s, self.duration_s + TRAILING_SILENCE_S)
        return self._padded(math.ceil(min(window_s, MAX_WINDOW_S)) * RATE_HZ)

    @cached_property
    def encoded(self) -> Pooled:
        pooled = pool_alike(self._early[0], self.window, self._frames, self.pooling_cosine)
        return pooled._replace(states=self.network.encode_late(pooled.states, pooled.log_counts))

    @cached_property
    def _early(self) -> tuple[Floats, Floats]:
        return self.network.encode_early(self.window)

    def _align(self, text: str, language: str) -> tuple[Piece, ...]:
        encoding = self._tokenise(text, language)
        tokens, offsets = encoding.ids[:MAX_TOKENS], encoding.offsets
        fits, timing_scores = _decoder_of(self).fit(language, tokens)
        frames = max(MIN_TIMED_FRAMES, round(self.duration_s * 100) // 2)
        by_frame = timing_scores.repeat(self.encoded.sizes, axis=2)
        edges = _first_frames(by_frame[:, :, :frames], len(tokens) + 1)
        edges_s = (edges * STATE_HOP_S).tolist()
        pieces, done, first = [], 0, 0
        for index in range(len(tokens)):
            end = offsets[index][1] - len(_lead(language))
            splits_character = index + 1 < len(tokens) and offsets[index + 1][0] < offsets[index][1]
            if splits_character or end <= done:
                continue
            fit = sum(max(each, math.log(1e-12)) for each in fits[first : index + 1])
            pieces.append(Piece(text[done:end], edges_s[first], edges_s[index + 1], fit))
            done, first = end, index + 1
        return tuple(pieces)

    def _write(self, decoder: "TextDecoder", language: str, guess: str) -> str:
        limit = min(MAX_TOKENS, 20 + round(self.duration_s * MAX_TOKENS_PER_S))
        guessed = self._tokenise(guess, language).ids if guess else []
        tokens = decoder.write(language, limit, guessed)
        return self.network.vocabulary.tokenizer.decode(tokens).replace("\ufffd", "").strip()

    def _tokenise(self, text: str, language: str) -> Any:
        tokenizer = self.network.vocabulary.tokenizer
        return tokenizer.encode(_lead(language) + text, add_special_tokens=False)

    def _padded(self, length: int, *, is_exact: bool = False) -> Window:
        return pad_to_window(self.samples, length, self.network.mel_bands, is_exact=is_exact)


class TextDecoder:
    """Whisper's decoder over one sound. It reuses its work on tokens that open two texts alike."""

    def __init__(self, network: WhisperNetwork, states: Floats, log_counts: Floats) -> None:
        self._network = network
        self._sound = network.project(states, log_counts)
        self._past: Any = None
        self._tokens: list[int] = []
        self._logits: list[Floats] = []
        self._timing_scores: list[Floats] = []

    @classmethod
    def of_window(cls, network: WhisperNetwork, window: Window) -> "TextDecoder":
        """With no frames pooled."""
        early, _ = network.encode_early(window)
        return cls(network, network.encode_late(early, window.log_counts), window.log_counts)

    def languages(self) -> dict[str, float]:
        """The probability of each language, likeliest first."""
        vocabulary = self._network.vocabulary
        self._score([vocabulary.start])
        logits = self._logits[0][list(vocabulary.languages.values())]
        odds = np.exp(logits - logits.max())
        ranked = zip(vocabulary.languages, (odds / odds.sum()).tolist(), strict=True)
        return dict(sorted(ranked, key=lambda item: -item[1]))

    def fit(self, language: str, text: Sequence[int]) -> tuple[list[float], Floats]:
        """Each token's log probability, and the timing heads' scores from the prompt on."""
        vocabulary = self._network.vocabulary
        prompt = vocabulary.prompt(language)
        self._score([*prompt, *text])
        steps = zip(self._logits[len(prompt) - 1 :], text, strict=False)
        fits = [_log_probability(logits[: vocabulary.end], token) for logits, token in steps]
        return fits, np.stack(self._timing_scores[: len(prompt) + len(text)], axis=1)

    def log_likelihood(self, language: str, text: Sequence[int]) -> float:
        """Of the tokens and then the end, without which a text that stops early would cost less."""
        vocabulary = self._network.vocabulary
        prompt = vocabulary.prompt(language)
        self._score([*prompt, *text])
        steps = zip(self._logits[len(prompt) - 1 :], [*text, vocabulary.end], strict=False)
        return sum(_log_probability(logits[: vocabulary.end + 1], token) for logits, token in steps)

    def write(self, language: str, limit: int, guess: Sequence[int] = ()) -> list[int]:
        """The greedy transcript. A guess at it is checked many tokens at a time, and a token of it
        is kept only if it is the one that would have been written anyway."""
        vocabulary = self._network.vocabulary
        prompt = vocabulary.prompt(language)
        written: list[int] = []
        ahead, reached = list(guess[:limit]), 0
        while True:
            self._score([*prompt, *written, *ahead])
            for guessed in [*ahead, None]:
                token = self._likeliest(len(prompt) + len(written) - 1, is_first=not written)
                if token == vocabulary.end or len(written) == limit:
                    return written
                written.append(token)
                if token in (near := guess[reached : reached + GUESS_REACH]):
                    reached += near.index(token) + 1
                if token != guessed:
                    break
            # After a word of its own, the transcript may rejoin the guess anywhere.
            is_on_track = bool(reached) and guess[reached - 1] == token
            count = min(GUESSES_PER_STEP if is_on_track else 1, limit - len(written))
            ahead = list(guess[reached + (not is_on_track) :][:count])

    def _likeliest(self, place: int, *, is_first: bool) -> int:
        vocabulary = self._network.vocabulary
        logits = self._logits[place][: vocabulary.end + 1].copy()
        logits[vocabulary.never_written] = -np.inf
        if is_first:
            logits[vocabulary.never_first] = -np.inf
        return int(logits.argmax())

    def _score(self, tokens: list[int]) -> None:
        shared = 0
        while (
            shared < min(len(tokens), len(self._tokens)) and tokens[shared] == self._tokens[shared]
        ):
            shared += 1
        if shared == len(tokens):
            return
        step = self._network.decode(self._sound, self._past, shared, tokens[shared:])
        self._tokens, self._past = tokens, step.past
        self._logits[shared:] = step.logits
        self._timing_scores[shared:] = step.timing_scores.transpose(1, 0, 2)


def _log_probability(logits: Floats, token: int) -> float:
    below_best = logits - logits.max()
    return float(below_best[token] - np.log(np.exp(below_best).sum()))


def _lead(language: str) -> str:
    return "" if language in UNSPACED_LANGUAGES else " "


# A decoder holds 20 MB or more, so only those of a reference and its dub are kept.
@lru_cache(maxsize=2)
def _decoder_of(segment: Segment) -> TextDecoder:
    return TextDecoder(segment.network, segment.encoded.states, segment.encoded.log_counts)


def _first_frames(timing_scores: Floats, rows: int) -> NDArray[np.intp]:
    """The frame at which each of the last `rows` tokens starts, by time warping its attention."""
    from scipy import ndimage

    attention = np.exp(timing_scores - timing_scores.max(axis=2, keepdims=True))
    attention /= attention.sum(axis=2, keepdims=True)
    attention -= attention.mean(axis=1, keepdims=True)
    attention /= attention.std(axis=1, keepdims=True) + 1e-12
    # scipy's median is many times quicker along one long row.
    edge = MEDIAN_FRAMES // 2
    padded = np.pad(attention[:, -rows:], ((0, 0), (0, 0), (edge, edge)), mode="reflect")
    smooth = ndimage.median_filter(padded.ravel(), MEDIAN_FRAMES).reshape(padded.shape)
    return _cheapest_entries(-smooth[:, :, edge:-edge].mean(axis=0, dtype=np.float64))


def _cheapest_entries(cost: NDArray[np.float64]) -> NDArray[np.intp]:
    """Where the cheapest path between the corners enters each row, moving right, down or both."""
    total = cost[0].cumsum()
    ways = []
    for row in cost[1:]:
        from_left = np.concatenate([[np.inf], total[:-1]])
        along = row.cumsum()
        entering = np.minimum(total, from_left) - (along - row)
        ways.append((entering, from_left < total))
        total = along + np.minimum.accumulate(entering)
    entries, last = [], cost.shape[1] - 1
    for entering, is_diagonal in reversed(ways):
        entries.append(int(entering[: last + 1].argmin()))
        last = entries[-1] - int(is_diagonal[entries[-1]])
    return np.array([0, *reversed(entries)])
