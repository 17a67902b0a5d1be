"""A stored clip as a page holds it: MP3 in a data URL, and the outline of its waveform."""

import base64
import io

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.audio.resample import resample

# The picture's own units.
WIDTH, HEIGHT = 400, 40

_MP3_RATES_HZ = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
# From 0 (best) to 1. Coarser coding adds faults of its own to those that are being shown.
_COMPRESSION = 0.3


def mp3_url(clip: Clip) -> str:
    """At its own level, unless it passes full scale. Its header lets players drop the lead-in."""
    import soundfile

    rate_hz = next((rate for rate in _MP3_RATES_HZ if rate >= clip.rate_hz), _MP3_RATES_HZ[-1])
    samples = resample(clip.samples, clip.rate_hz, rate_hz)
    samples = samples / max(1.0, np.abs(samples).max(initial=0))
    # A player refuses a file of less than a few frames.
    samples = np.pad(samples, (0, max(0, rate_hz // 4 - len(samples))))
    file = io.BytesIO()
    soundfile.write(
        file,
        samples,
        rate_hz,
        format="MP3",
        compression_level=_COMPRESSION,
        bitrate_mode="VARIABLE",
    )
    return f"data:audio/mpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def outline(clip: Clip, axis_s: float) -> str:
    """An SVG path of the peaks, as tall as the picture, on an axis of `axis_s` seconds."""
    size = np.abs(clip.samples)
    if not size.any():
        return ""
    columns = min(len(size), max(1, round(WIDTH * clip.duration_s / axis_s)))
    peaks = np.maximum.reduceat(size, np.arange(columns) * len(size) // columns)
    # The root lifts soft sounds, such as noise in a pause, into view.
    heights = np.rint((peaks / peaks.max()) ** 0.7 * (HEIGHT / 2 - 1)).astype(int)
    edge = [f"{x} {HEIGHT // 2 - height}" for x, height in enumerate(heights)]
    edge += [f"{x} {HEIGHT // 2 + height}" for x, height in reversed(list(enumerate(heights)))]
    return f"M{' '.join(edge)}Z"
