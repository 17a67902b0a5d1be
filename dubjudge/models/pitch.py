"""SwiftF0, a pitch tracker."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.models.sessions import import_runtime
from dubjudge.models.store import PackagedModel

MODEL = PackagedModel("pitch", "swift-f0", "MIT", 1, "swift_f0/model.onnx")
HOP_S = 0.016
VOICED_CONFIDENCE = 0.5
# From a bass's creak to a cartoon's shriek.
RANGE_HZ = (55.0, 1100.0)


def track_pitch_hz(samples_16k: Samples) -> NDArray[np.float64]:
    """The pitch every `HOP_S`; NaN where the sound is not voiced."""
    found = _tracker().detect(samples_16k, 16_000, *RANGE_HZ)
    return np.where(found.confidence >= VOICED_CONFIDENCE, found.pitch_hz, np.nan)


@cache
def _tracker() -> Any:
    MODEL.fetch()
    import_runtime()
    from swift_f0 import SwiftF0

    return SwiftF0(threads=1, spin=False)
