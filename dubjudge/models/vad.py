"""Silero's voice activity detector."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.models.sessions import open_session
from dubjudge.models.store import PackagedModel

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MODEL = PackagedModel(
    "speech activity", "silero-vad", "MIT", 2, "silero_vad/data/silero_vad_16k_sequence.onnx"
)
RATE_HZ = 16_000
CHUNK = 512
CONTEXT = 64
CHUNKS_PER_CALL = 256
HOP_S = CHUNK / RATE_HZ


@cache
def _session() -> "InferenceSession":
    # Importing the package would set torch to one thread for the whole process.
    return open_session(MODEL.path(), is_small=True)


def speech_probability(samples: Samples) -> NDArray[np.float32]:
    """The probability of speech in each `HOP_S` of 16 kHz audio."""
    padded = np.pad(samples, (CONTEXT, -len(samples) % CHUNK))
    if len(padded) == CONTEXT:
        return np.zeros(0, dtype=np.float32)
    chunks = np.lib.stride_tricks.sliding_window_view(padded, CONTEXT + CHUNK)[::CHUNK]
    hidden = cell = np.zeros((1, 1, 128), dtype=np.float32)
    found = []
    for start in range(0, len(chunks), CHUNKS_PER_CALL):
        part = np.ascontiguousarray(chunks[start : start + CHUNKS_PER_CALL], dtype=np.float32)
        probability, hidden, cell = _session().run(None, {"input": part, "h": hidden, "c": cell})
        found.append(probability)
    return np.concatenate(found)
