"""How foreign a voice sounds, by the linear model that `scripts/fit_accent.py` fits."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dubjudge.evidence.clip_evidence import ClipEvidence

WEIGHTS_PATH = Path(__file__).with_name("accent_weights.json")


def estimate_foreignness(evidence: ClipEvidence) -> float | None:
    """From about 0 for native sounds to about 1 for a heavy accent; None if it is not measured."""
    if not evidence.recogniser.hears_accent:
        return None
    weights, bias = _head()
    return float((weights @ np.array(evidence.encoder_state) + bias)[0])


@cache
def _head() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    head = json.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
    return np.array(head["weights"]), np.array(head["bias"])
