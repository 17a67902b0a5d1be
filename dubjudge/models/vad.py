"""Silero's voice activity detector."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.models.packaged import PackagedModel, onnx_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MODEL = PackagedModel("speech activity", "silero-vad", "MIT", 2, "silero_vad/data/silero_vad.onnx")
RATE_HZ = 16_000
CHUNK = 512
CONTEXT = 64
HOP_S = CHUNK / RATE_HZ


@cache
def _session() -> "InferenceSession":
    # Importing the package would set torch to one thread for the whole process.
    return onnx_session(MODEL.path())


def speech_probability(samples: Samples) -> NDArray[np.float32]:
    """The probability of speech in each `HOP_S` of 16 kHz audio."""
    padded = np.pad(samples, (CONTEXT, -len(samples) % CHUNK))
    state = np.zeros((2, 1, 128), dtype=np.float32)
    rate = np.array(RATE_HZ, dtype=np.int64)
    found = []
    for start in range(0, len(padded) - CONTEXT, CHUNK):
        chunk = padded[None, start : start + CONTEXT + CHUNK]
        probability, state = _session().run(None, {"input": chunk, "state": state, "sr": rate})
        found.append(probability.item())
    return np.array(found, dtype=np.float32)
