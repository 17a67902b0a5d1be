"""Silero's voice activity detector."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.models.checkpoints import PinnedPackage
from dubjudge.models.sessions import loaded_once, open_session
from dubjudge.models.store import FetchedModel

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PACKAGE = PinnedPackage(
    "silero-vad", "6.3", "4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90"
)
GRAPH_FILE = "silero_vad_16k_sequence.onnx"
RATE_HZ = 16_000
CHUNK = 512
CONTEXT = 64
CHUNKS_PER_CALL = 256
HOP_S = CHUNK / RATE_HZ


def _keep_graph(scratch: Path, folder: Path) -> None:
    PACKAGE.extract(GRAPH_FILE, scratch).rename(folder)


MODEL = FetchedModel("speech activity", "silero-vad", "MIT", 7, "silero-vad-6.3", _keep_graph)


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


@loaded_once
def _session() -> "InferenceSession":
    return MODEL.load(lambda folder: open_session(folder / GRAPH_FILE, is_small=True))
