"""A stored clip as the page draws and plays it."""

import math
from typing import Any

from dubjudge.audio.clip import Clip
from dubjudge.core.excerpts import Excerpt
from dubjudge.store.run import Run

_PITCH_RATE_HZ = 16_000


def describe_excerpt(run: Run, excerpt: Excerpt | None) -> dict[str, Any] | None:
    if excerpt is None:
        return None
    return excerpt.model_dump(exclude={"digest"}) | {
        "gain": run.clip_gain(excerpt.digest),
        "audio": f"/api/audio?clip={excerpt.digest}",
        "pitch": f"/api/pitch?clip={excerpt.digest}",
    }


def describe_pitch(clip: Clip) -> dict[str, Any]:
    """A value every `hop_s`; null where the sound is not voiced."""
    # Not `audio.resample`, whose import of torch would hold up the first line for seconds.
    import soxr

    from dubjudge.models.pitch import HOP_S, track_pitch_hz

    if clip.duration_s < HOP_S:
        return {"hop_s": HOP_S, "hz": []}
    track_hz = track_pitch_hz(soxr.resample(clip.samples, clip.rate_hz, _PITCH_RATE_HZ))
    return {"hop_s": HOP_S, "hz": [None if math.isnan(hz) else round(hz, 1) for hz in track_hz]}
