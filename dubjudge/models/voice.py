"""Resemblyzer's speaker encoder: three LSTM layers over mel frames."""

import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import mel_power
from dubjudge.models.checkpoints import PinnedPackage, read_torch_weights
from dubjudge.models.graph import Graph, Weights
from dubjudge.models.sessions import open_session
from dubjudge.models.store import FetchedModel

PACKAGE = PinnedPackage(
    "Resemblyzer", "0.1.4", "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"
)
WEIGHTS_FILE = "pretrained.pt"
BANDS = 40
WIDTH = 256
LAYERS = 3
# The encoder was trained on 1.6 s stretches at this level, and its input is not logarithmic.
PART_FRAMES = 160
LEVEL_DBFS = -27.0
PARTS_PER_BATCH = 32

# This model's own scale. A distance is 1 less the cosine of two voiceprints, unless it says.
# Under this much speech, a voiceprint describes the words more than the speaker.
MIN_SPEECH_S = 0.8
# The straight-line distance between the voiceprints of two lines by one actor. At 0.5, clones
# that listeners tell apart would tie.
SAME_VOICE_SPREAD = 0.45
# Where a voice is only somewhat like another; then probably, plainly and certainly not it.
LOOSE_DISTANCE = 0.3
OTHER_VOICE_DISTANCE = (0.4, 0.55)
CERTAIN_DISTANCE = 0.6
# Any two voices are about this much more alike within the telephone band.
NARROW_BAND_EXCESS = 0.08
# One voice strays from itself on a short line, by this over its seconds of speech, and by this
# under a defect that wholly masks it.
SHORT_LINE_DISTANCE = 0.1
MASKED_DISTANCE = 0.15
# Against the mean of a character's other lines: the cosine of a line that may be hers, the
# straying of a short line, and how far past her usual distance a voice has changed.
PEER_SIMILARITY = 0.72
SHORT_LINE_PEER_DISTANCE = 0.12
CHANGED_VOICE_EXCESS = 0.13
# This much further again, it has certainly changed.
CERTAIN_CHANGE_EXCESS = 0.12
# The mean cosine between two groups of lines. Above the first they are taken for one speaker's; a
# line joins a group only if it is nearer by the second than to any other.
GROUP_SIMILARITY = 0.62
GROUP_MARGIN = 0.08
# That mean where the groups are surely two voices, and surely one; and how far it then lies under
# the mean cosine within each group.
TWO_VOICES_SIMILARITY, TWO_VOICES_SEPARATION = 0.6, 0.15
ONE_VOICE_SIMILARITY, ONE_VOICE_SEPARATION = 0.67, 0.04


def _convert(scratch: Path, folder: Path) -> None:
    checkpoint = PACKAGE.extract(WEIGHTS_FILE, scratch) / WEIGHTS_FILE
    _network(read_torch_weights(checkpoint, "model_state")).save(folder / "network.onnx")


def _network(weights: Weights) -> Graph:
    def gates(name: str) -> NDArray[np.float32]:
        """PyTorch has input, forget, cell, output; ONNX has input, output, forget, cell."""
        parts = np.split(weights[f"lstm.{name}"], 4)
        return np.concatenate([parts[index] for index in (0, 3, 1, 2)])[None]

    graph = Graph(weights)
    x = graph.input("parts", np.float32, "frames", "parts", BANDS)
    for layer in range(LAYERS):
        matrices = (gates(f"weight_{kind}_l{layer}") for kind in ("ih", "hh"))
        bias = np.hstack([gates(f"bias_{kind}_l{layer}") for kind in ("ih", "hh")])
        x = graph.op("Squeeze", graph.op("LSTM", x, *matrices, bias, hidden_size=WIDTH), [1])
    graph.output(graph.op("Relu", graph.linear(graph.op("Gather", x, -1), "linear")))
    return graph


MODEL = FetchedModel("voice", "Resemblyzer", "Apache-2.0", 16, "resemblyzer-0.1.4-onnx", _convert)


def embed_voice(speech_16k: Samples) -> NDArray[np.float32]:
    """A unit vector for the voice in speech that has had its pauses cut out."""
    rms = max(float(np.sqrt(np.mean(np.square(speech_16k)))), 1e-9)
    frames = mel_power(speech_16k * (10 ** (LEVEL_DBFS / 20) / rms), BANDS)
    spare = max(0, len(frames) - PART_FRAMES)
    starts = np.linspace(0, spare, 1 + math.ceil(spare / (PART_FRAMES / 2))).astype(int)
    parts = np.stack([frames[start : start + PART_FRAMES] for start in starts], axis=1)
    batches = np.array_split(parts, math.ceil(len(starts) / PARTS_PER_BATCH), axis=1)
    voices = np.concatenate([_session().run(None, {"parts": batch})[0] for batch in batches])
    return _unit(_unit(voices).mean(axis=0))


def _unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


@cache
def _session() -> Any:
    return MODEL.load(lambda folder: open_session(folder / "network.onnx", is_small=True))
