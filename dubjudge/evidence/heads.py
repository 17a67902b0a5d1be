"""Small linear models over Whisper's encoder states, stored as plain JSON."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dubjudge.evidence.clip_evidence import ClipEvidence

HEADS_FOLDER = Path(__file__).parent / "head_weights"


# Where each of the head's emotions lies in arousal, valence and dominance. The places are our own.
EMOTIONS = {
    "angry": (0.9, -0.7, 0.9),
    "happy": (0.75, 0.9, 0.3),
    "fear": (0.5, -0.6, -0.8),
    "neutral": (-0.25, 0.0, 0.0),
    "sad": (-0.9, -0.6, -0.6),
}


@dataclass(frozen=True)
class Feeling:
    """Each scale runs from about -1 to 1, with a neutral reading near the middle."""

    arousal: float  # subdued to excited
    valence: float  # unpleasant to pleasant
    dominance: float  # yielding to forceful
    leaning: tuple[float, ...]  # towards each of EMOTIONS; sums to 0

    @property
    def scales(self) -> tuple[float, float, float]:
        return self.arousal, self.valence, self.dominance

    def lacked_by(self, other: "Feeling") -> float:
        """How much less of this particular feeling the other shows."""
        own = np.array(self.leaning)
        return max(0.0, float(own @ (own - other.leaning) / np.linalg.norm(own)))


def estimate_feeling(evidence: ClipEvidence) -> Feeling:
    shares = _apply("feeling", evidence.early_statistics)
    arousal, valence, dominance = (shares @ np.array([*EMOTIONS.values()])).clip(-1.5, 1.5).tolist()
    return Feeling(arousal, valence, dominance, tuple((shares - shares.mean()).tolist()))


def estimate_foreignness(evidence: ClipEvidence) -> float | None:
    """From about 0 for native sounds to about 1 for a heavy accent; None if it is not measured."""
    if not evidence.recogniser.hears_accent:
        return None
    return float(_apply("foreignness", evidence.encoder_state)[0])


def _apply(name: str, inputs: tuple[float, ...]) -> NDArray[np.float64]:
    weights, bias = _head(name)
    return weights @ np.array(inputs) + bias


@cache
def _head(name: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    head = json.loads((HEADS_FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    return np.array(head["weights"]), np.array(head["bias"])
