"""Whisper's decoder over one sound. It never scores the same opening twice."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dubjudge.models.whisper.network import Floats, Network
from dubjudge.models.whisper.window import Window

# A step costs little more for this many tokens than for one: its time goes on reading the weights.
GUESSES_PER_STEP = 6
# How far along the guess to look for the place that the transcript has reached.
GUESS_REACH = 8


class Decoder:
    def __init__(self, network: Network, states: Floats, window: Window) -> None:
        self._network = network
        self._sound = network.project(states, window)
        self._past: Any = None
        self._tokens: list[int] = []
        self._logits: list[Floats] = []
        self._timing_scores: list[Floats] = []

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
        fits = []
        for logits, token in zip(self._logits[len(prompt) - 1 :], text, strict=False):
            below_best = logits[: vocabulary.end] - logits[: vocabulary.end].max()
            fits.append(float(below_best[token] - np.log(np.exp(below_best).sum())))
        return fits, np.stack(self._timing_scores[: len(prompt) + len(text)], axis=1)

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
