"""Small linear models over Whisper's encoder state and the prosody, stored as plain JSON."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dubjudge.evidence.clip_evidence import ClipEvidence

HEADS_FOLDER = Path(__file__).parent / "head_weights"


@dataclass(frozen=True)
class Feeling:
    """Each from about -1 to 1, with a neutral reading near the middle."""

    arousal: float  # subdued to excited
    valence: float  # unpleasant to pleasant
    dominance: float  # yielding to forceful


def estimate_feeling(evidence: ClipEvidence) -> Feeling:
    return Feeling(*_apply("feeling", feeling_inputs(evidence)).clip(-1.5, 1.5).tolist())


def estimate_foreignness(evidence: ClipEvidence) -> float:
    """From about 0 for native sounds to about 1 for a heavy accent."""
    return float(_apply("foreignness", np.array(evidence.encoder_state))[0])


def feeling_inputs(evidence: ClipEvidence) -> NDArray[np.float64]:
    prosody = evidence.prosody
    melody = prosody.melody
    delivery = [
        math.log2(melody.median_hz / 160) if melody else 0.0,
        melody.range_semitones if melody else 0.0,
        prosody.voiced_share,
        prosody.presence_db,
        prosody.level_range_db,
    ]
    return np.array([*evidence.encoder_state, *delivery])


def _apply(name: str, inputs: NDArray[np.float64]) -> NDArray[np.float64]:
    weights, bias = _head(name)
    return weights @ inputs + bias


@cache
def _head(name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    head = json.loads((HEADS_FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    return np.array(head["weights"]), np.array(head["bias"])
