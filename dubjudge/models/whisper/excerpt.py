"""Up to 30 s of sound, and the questions that Whisper can answer about it."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Seconds
from dubjudge.models.whisper.decoder import Decoder
from dubjudge.models.whisper.network import Floats, Network
from dubjudge.models.whisper.timing import first_frames
from dubjudge.models.whisper.window import Window, pad_to_window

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


@dataclass(frozen=True)
class Piece:
    """One token, or the few that make up a character."""

    text: str
    start_s: Seconds
    end_s: Seconds
    log_probability: float


class Excerpt:
    """Of 16 kHz audio. The encoder runs once, when first needed."""

    def __init__(self, samples: Samples, network: Network) -> None:
        self.samples = samples
        self.duration_s = len(samples) / RATE_HZ
        self.network = network
        self._aligned: dict[tuple[str, str], tuple[Piece, ...]] = {}

    def languages(self) -> dict[str, float]:
        """The probability of each language."""
        return _decoder_of(self).languages()

    def states(self) -> Floats:
        """The encoder's output, a row per `STATE_HOP_S`."""
        return self.encoded[: math.ceil(self.duration_s / STATE_HOP_S)]

    def early_states(self) -> Floats:
        """As `states`, after the first layers. With no decoding to do, it needs little padding."""
        length = min(len(self.samples) + RATE_HZ // 4, MAX_WINDOW_S * RATE_HZ)
        states = self.network.encode_early(self._padded(length))
        return states[: math.ceil(self.duration_s / STATE_HOP_S)]

    def transcribe(self, language: str, guess: str = "") -> str:
        """Greedy, and never prompted with the script, which Whisper would only repeat.

        A `guess` at the words makes this quicker, and leaves the result as it is.
        """
        self.align(guess, language)  # the same pass as the guess's first check, so it is kept
        text = self._write(_decoder_of(self), language, guess)
        if len(text.encode()) > LOOP_COMPRESSION * len(zlib.compress(text.encode())):
            # The short window can send the decoder round again. It was trained on the full one.
            full = self._padded(MAX_WINDOW_S * RATE_HZ, is_exact=True)
            return self._write(
                Decoder(self.network, self.network.encode(full), full), language, guess
            )
        return text

    def align(self, text: str, language: str) -> tuple[Piece, ...]:
        """Place a known text in time, with how well each piece of it fits the sound.

        The pieces' texts join up to `text`, or to as much of it as the decoder can hold.
        """
        if (text, language) not in self._aligned:
            self._aligned[text, language] = self._align(text, language) if text else ()
        return self._aligned[text, language]

    @cached_property
    def window(self) -> Window:
        window_s = max(self.network.min_window_s, self.duration_s + TRAILING_SILENCE_S)
        return self._padded(math.ceil(min(window_s, MAX_WINDOW_S)) * RATE_HZ)

    @cached_property
    def encoded(self) -> Floats:
        return self.network.encode(self.window)

    def _align(self, text: str, language: str) -> tuple[Piece, ...]:
        encoding = self._tokenise(text, language)
        tokens, offsets = encoding.ids[:MAX_TOKENS], encoding.offsets
        fits, timing_scores = _decoder_of(self).fit(language, tokens)
        frames = max(MIN_TIMED_FRAMES, round(self.duration_s * 100) // 2)
        edges = first_frames(timing_scores[:, :, :frames], len(tokens) + 1)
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

    def _write(self, decoder: Decoder, language: str, guess: str) -> str:
        limit = min(MAX_TOKENS, 20 + round(self.duration_s * MAX_TOKENS_PER_S))
        guessed = self._tokenise(guess, language).ids if guess else []
        tokens = decoder.write(language, limit, guessed)
        return self.network.vocabulary.tokenizer.decode(tokens).replace("\ufffd", "").strip()

    def _tokenise(self, text: str, language: str) -> Any:
        tokenizer = self.network.vocabulary.tokenizer
        return tokenizer.encode(_lead(language) + text, add_special_tokens=False)

    def _padded(self, length: int, *, is_exact: bool = False) -> Window:
        return pad_to_window(self.samples, length, self.network.mel_bands, is_exact=is_exact)


def _lead(language: str) -> str:
    return "" if language in ("ja", "zh") else " "


# A decoder holds 20 MB or more, so only those of a reference and its dub are kept.
@lru_cache(maxsize=2)
def _decoder_of(excerpt: Excerpt) -> Decoder:
    return Decoder(excerpt.network, excerpt.encoded, excerpt.window)
