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
MAX_POOLED_FRAMES = 6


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


class Pooled(NamedTuple):
    """Frames as the later layers get them: a held sound or a silence is one row, not several."""

    states: Floats
    log_counts: Floats  # as a window's
    sizes: NDArray[np.int64]  # how many of the window's kept frames each row replaces


def pool_alike(early: Floats, window: Window, sound_frames: int, cosine: float | None) -> Pooled:
    """Joins each frame to its run if it is as near as `cosine` to the run's first."""
    if cosine is None:
        return Pooled(early, window.log_counts, np.ones(len(early), dtype=np.int64))
    centre = early[: max(1, sound_frames)].mean(axis=0)
    offsets, counts = early - centre, np.exp(window.log_counts)[:, None]
    lengths = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-9
    directions, starts = offsets / lengths, [0]
    for frame in range(1, len(early)):
        is_full = frame - starts[-1] == MAX_POOLED_FRAMES
        if is_full or directions[frame] @ directions[starts[-1]] < cosine:
            starts.append(frame)
    totals = np.add.reduceat(counts, starts)
    means = np.add.reduceat(offsets * counts, starts)
    # A mean is shorter than its parts, and the later layers expect their usual length.
    means /= np.linalg.norm(means, axis=1, keepdims=True) + 1e-9
    means *= np.add.reduceat(lengths * counts, starts) / totals
    return Pooled(centre + means, np.log(totals[:, 0]), np.diff(starts, append=len(early)))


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
    pooling_cosine: float | None

    def encode_early(self, window: Window) -> tuple[Floats, Floats]:
        """A row for each frame that is kept: as it is, and normalised like the last layer's."""

    def encode_late(self, early: Floats, log_counts: Floats) -> Floats:
        """The rest of the encoder."""

    def project(self, states: Floats, log_counts: Floats) -> Any:
        """The sound as the decoder attends to it."""

    def decode(self, sound: Any, past: Any, first_place: int, tokens: Sequence[int]) -> DecoderStep:
        """Score tokens that follow the first `first_place` of `past`, which is None at first."""


def _log_mel(samples_16k: Samples, length: int, mel_bands: int) -> NDArray[np.float32]:
    padded = np.pad(samples_16k[:length], (0, max(0, length - len(samples_16k))))
    log_mel = np.log10(np.maximum(mel_power(padded, mel_bands)[:-1], 1e-10))
    features = (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4
    return np.ascontiguousarray(features.T, dtype=np.float32)
