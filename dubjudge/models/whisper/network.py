"""What is asked of Whisper's network, whatever runs it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.errors import ModelError
from dubjudge.models.whisper.window import Window

Floats = NDArray[np.float32]


class Step(NamedTuple):
    logits: Floats  # a row per token given, for the token after it
    timing_scores: Floats  # head, token, frame: attention before its softmax
    past: Any


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        # A script that spells out a control token is still only text.
        self.tokenizer.encode_special_tokens = True
        generation = json.loads((folder / "generation_config.json").read_bytes())
        self.languages: dict[str, int] = {
            name.strip("<|>"): token for name, token in generation["lang_to_id"].items()
        }
        self.start, self.end = self._token("startoftranscript"), self._token("endoftext")
        self.never_written = np.array([t for t in generation["suppress_tokens"] if t < self.end])
        self.never_first = [t for t in generation["begin_suppress_tokens"] if t <= self.end]

    def prompt(self, language: str) -> list[int]:
        return [self.start, *map(self._token, (language, "transcribe", "notimestamps"))]

    def _token(self, name: str) -> int:
        if (token := self.tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise ModelError(f"Whisper has no token for {name!r}.")
        return token


class Network(Protocol):
    vocabulary: Vocabulary
    mel_bands: int
    min_window_s: int

    def encode(self, window: Window) -> Floats:
        """A row for each frame that the window keeps."""

    def encode_early(self, window: Window) -> Floats:
        """As `encode`, with the first layers alone."""

    def project(self, states: Floats, window: Window) -> Any:
        """The sound as the decoder attends to it."""

    def decode(self, sound: Any, past: Any, first_place: int, tokens: Sequence[int]) -> Step:
        """Score tokens that follow the first `first_place` of `past`, which is None at first."""
