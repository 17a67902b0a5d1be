"""What a line's sound shows of its feeling, its manner and the kind of voice that says it.

Each is a linear model over Whisper's early layers, from `scripts/fit_performance.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dubjudge.evidence.clip_evidence import ARC_PARTS, ClipEvidence

Array = NDArray[np.float64]
VoiceKind = Literal["man", "woman", "child"]

WEIGHTS_PATH = Path(__file__).with_name("performance_weights.npz")
# Where each feeling lies in arousal, from subdued (-1) to excited (1). The places are our own.
FEELINGS = {"angry": 0.9, "happy": 0.75, "fear": 0.5, "neutral": -0.25, "sad": -0.9}
VOICE_KINDS: tuple[VoiceKind, ...] = ("man", "woman", "child")
# A feeling or a kind of voice is named only if its share leads the next by this much. Both were
# chosen on corpora that the models were not fitted on.
CLEAR_FEELING_LEAD = 0.3
CLEAR_VOICE_LEAD = 0.2
# The length of the leaning of a plainly acted line.
PLAIN_LEANING = 0.5
# Acted corpora label only the feeling, so this was chosen on listeners' ratings of re-enactments.
ARC_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Performance:
    feelings: Array  # a share for each of FEELINGS
    voices: Array  # a share for each of VOICE_KINDS
    # A row for each part of the line, along directions in which an actor's readings of one
    # sentence differ, and in which other words, voices and recordings do not.
    manner: Array

    @property
    def feeling(self) -> str | None:
        """None unless one is clear."""
        index = _clear_leader(self.feelings, CLEAR_FEELING_LEAD)
        return None if index is None else list(FEELINGS)[index]

    @property
    def voice_kind(self) -> VoiceKind | None:
        """None unless one is clear."""
        index = _clear_leader(self.voices, CLEAR_VOICE_LEAD)
        return None if index is None else VOICE_KINDS[index]

    @property
    def manliness(self) -> float:
        """From about -1 for a woman's or a child's voice to about 1 for a man's."""
        return float(self.voices[0] - self.voices[1:].sum())

    @property
    def arousal(self) -> float:
        return float(self.feelings @ list(FEELINGS.values()))

    @property
    def leaning(self) -> Array:
        """Towards each feeling; it sums to 0."""
        return self.feelings - self.feelings.mean()

    def delivery_distance(self, other: "Performance") -> float:
        """In the manner of each part of the line, and in its arc: how the manner moves."""
        arcs = (each.manner - each.manner.mean(axis=0) for each in (self, other))
        return cosine_distance(self.manner, other.manner) + ARC_SHARE * cosine_distance(*arcs)

    def feeling_distance(self, other: "Performance") -> float:
        """Another feeling matters as much as this one is plain."""
        plainness = float(np.linalg.norm(self.leaning)) / PLAIN_LEANING
        return plainness * cosine_distance(self.leaning, other.leaning)

    def feeling_lacked_by(self, other: "Performance") -> float:
        """How much less of this particular feeling the other shows."""
        own = self.leaning
        return max(0.0, float(own @ (own - other.leaning) / np.linalg.norm(own)))


def estimate_performance(evidence: ClipEvidence) -> Performance:
    weights, whole = _weights(), np.array(evidence.early_statistics)
    parts = np.reshape(evidence.early_parts, (ARC_PARTS, -1))
    return Performance(
        feelings=weights["feelings"] @ whole + weights["feelings_bias"],
        voices=weights["voices"] @ whole + weights["voices_bias"],
        manner=parts @ weights["manner"].T + weights["manner_bias"],
    )


def cosine_distance(one: Array, other: Array) -> float:
    """0 for the same direction, 1 for unrelated ones, and 2 for opposites."""
    lengths = float(np.linalg.norm(one) * np.linalg.norm(other))
    return max(0.0, 1 - float(np.vdot(one, other)) / lengths) if lengths else 1.0


def _clear_leader(shares: Array, lead: float) -> int | None:
    second, first = np.sort(shares)[-2:]
    return int(shares.argmax()) if first - second >= lead else None


@cache
def _weights() -> Mapping[str, Array]:
    with np.load(WEIGHTS_PATH) as stored:
        return {name: stored[name].astype(np.float64) for name in stored.files}
