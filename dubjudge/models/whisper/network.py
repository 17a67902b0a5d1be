"""What Whisper's network takes and gives, whichever runtime runs it."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import mel_power
from dubjudge.core.errors import ModelError

Floats = NDArray[np.float32]

HEAD_SIZE = 64
# Delivery is plainest after this many layers; later ones keep little but the words.
EARLY_LAYERS = 4
SAMPLES_PER_FRAME = 320
# The padding is kept whole for this many frames. After that, one frame stands for several.
WHOLE_PADDING_FRAMES = 15
FRAMES_PER_STAND_IN = 10
# The last frame's convolutions see the edge. The one this far back sees only silence.
EDGE_FRAMES = 3


class Window(NamedTuple):
    """Whisper needs its padding, but neighbouring frames of it are nearly alike. So the encoder
    runs on a few, and attention counts each as often as the frames that it stands for."""

    features: NDArray[np.float32]  # a column per 10 ms
    sources: NDArray[np.int64]  # for each frame that is kept: which frame of the features it is,
    places: NDArray[np.int64]  # where it lies in the window,
    log_counts: NDArray[np.float32]  # and how many it stands for


def pad_to_window(samples_16k: Samples, length: int, mel_bands: int, *, is_exact: bool) -> Window:
    """A window of `length` samples. An exact one keeps every frame."""
    frames = length // SAMPLES_PER_FRAME
    whole = math.ceil(len(samples_16k) / SAMPLES_PER_FRAME) + WHOLE_PADDING_FRAMES
    if is_exact or frames - whole <= FRAMES_PER_STAND_IN:
        features = _log_mel(samples_16k, length, mel_bands)
        every = np.arange(math.ceil(features.shape[1] / 2), dtype=np.int64)
        return Window(features, every, every, np.zeros(len(every), dtype=np.float32))
    features = _log_mel(samples_16k, (whole + EDGE_FRAMES) * SAMPLES_PER_FRAME, mel_bands)
    starts = np.r_[:whole, whole : frames - 1 : FRAMES_PER_STAND_IN, frames - 1].astype(np.int64)
    counts = np.diff(starts, append=frames)
    sources = np.minimum(starts, whole)
    sources[-1] = whole + EDGE_FRAMES - 1
    return Window(features, sources, starts + counts // 2, np.log(counts, dtype=np.float32))


class DecoderStep(NamedTuple):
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
        if language == "yue" and language not in self.languages:
            language = "zh"  # as which the sizes before large-v3 learnt it
        return [self.start, *map(self._token, (language, "transcribe", "notimestamps"))]

    def _token(self, name: str) -> int:
        if (token := self.tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise ModelError(f"Whisper has no token for {name!r}.")
        return token


class WhisperNetwork(Protocol):
    vocabulary: Vocabulary
    mel_bands: int
    min_window_s: int

    def encode(self, window: Window) -> Floats:
        """A row for each frame that the window keeps."""

    def encode_early(self, window: Window) -> Floats:
        """As `encode`, with the first layers alone."""

    def project(self, states: Floats, window: Window) -> Any:
        """The sound as the decoder attends to it."""

    def decode(self, sound: Any, past: Any, first_place: int, tokens: Sequence[int]) -> DecoderStep:
        """Score tokens that follow the first `first_place` of `past`, which is None at first."""


def _log_mel(samples_16k: Samples, length: int, mel_bands: int) -> NDArray[np.float32]:
    padded = np.pad(samples_16k[:length], (0, max(0, length - len(samples_16k))))
    log_mel = np.log10(np.maximum(mel_power(padded, mel_bands)[:-1], 1e-10))
    features = (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4
    return np.ascontiguousarray(features.T, dtype=np.float32)
