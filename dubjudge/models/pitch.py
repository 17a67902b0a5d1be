"""SwiftF0, a pitch tracker."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Span
from dubjudge.models.sessions import import_runtime
from dubjudge.models.store import PackagedModel

MODEL = PackagedModel("pitch", "swift-f0", "MIT", 1, "swift_f0/model.onnx")
HOP = 256
HOP_S = HOP / 16_000
REACH_HOPS = 12  # more than a frame can see around it
VOICED_CONFIDENCE = 0.5
# From a bass's creak to a cartoon's shriek.
RANGE_HZ = (55.0, 1100.0)


def track_pitch_hz(samples_16k: Samples, within: Span | None = None) -> NDArray[np.float64]:
    """The pitch every `HOP_S`; NaN where the sound is not voiced, and far outside `within`."""
    pitch_hz = np.full(max(1, len(samples_16k) // HOP), np.nan)
    start_s, end_s = within or (0.0, len(pitch_hz) * HOP_S)
    first, end = max(0, round(start_s / HOP_S) - REACH_HOPS), round(end_s / HOP_S) + REACH_HOPS
    found = _tracker().detect(samples_16k[first * HOP : end * HOP], 16_000, *RANGE_HZ)
    voiced = np.flatnonzero(found.confidence >= VOICED_CONFIDENCE)
    pitch_hz[first + voiced] = found.pitch_hz[voiced]
    return pitch_hz


@cache
def _tracker() -> Any:
    MODEL.fetch()
    import_runtime()
    from swift_f0 import SwiftF0

    return SwiftF0(threads=1, spin=False)
