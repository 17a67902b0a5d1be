"""A clip made ready for measuring, so that its gain and padding change nothing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.frames import level_db
from dubjudge.audio.resample import resample
from dubjudge.core.spans import Decibels, Seconds, Span, to_samples
from dubjudge.evidence.activity import MIN_SPEECH_S, Bounds, find_speech

MODEL_RATE_HZ = 16_000
# The loud frames of every clip are brought to this level.
WORKING_LEVEL_DBFS = -20.0
# Samples this far under the loud frames, at either end, are padding.
PADDING_UNDER_DB = 55.0
# A take whose loudest moments are under this cannot be heard in a mix, whatever it holds.
INAUDIBLE_DBFS = -70.0
# A steady offset over this share of the signal's spread would be measured as sound.
MAX_OFFSET_SHARE = 0.1
# Of the coarse spectrogram.
FRAME_S = 0.02
BIN_HZ = 1 / FRAME_S
HIGHEST_HZ = 20_000
FRAMES_AT_ONCE = 1000


@dataclass(frozen=True, eq=False)
class Sound:
    """A clip without its padding, at the working level. Its clock starts at its first sample."""

    samples: Samples  # at the file's own rate; may exceed ±1
    rate_hz: int
    samples_16k: Samples
    speech: tuple[Span, ...]  # empty if there is none
    offset_s: Seconds  # where this clock's zero lies in the file
    file_level_dbfs: Decibels  # of the loud frames, before the gain
    speech_bounds: Bounds | None = None  # where a background leaves `speech` uncertain

    @property
    def duration_s(self) -> Seconds:
        return len(self.samples) / self.rate_hz

    @cached_property
    def spectrogram(self) -> NDArray[np.float32]:
        """Power by frame and by bin, at the file's own rate. A frame sums to its mean square."""
        from scipy import fft

        size = round(FRAME_S * self.rate_hz)
        samples = np.pad(self.samples, (0, max(0, size - len(self.samples))))
        frames = np.lib.stride_tricks.sliding_window_view(samples, size)
        starts = np.arange(0, len(frames), FRAME_S * self.rate_hz).astype(np.int64)
        # Side lobes this low keep the bass from leaking into an empty top.
        window = np.kaiser(size, 10).astype(np.float32)
        window *= np.sqrt(2 / size / np.sum(window**2))
        parts = [
            np.abs(fft.rfft(frames[some] * window)[:, : round(HIGHEST_HZ / BIN_HZ)]) ** 2
            for some in np.array_split(starts, len(starts) // FRAMES_AT_ONCE + 1)
        ]
        return np.concatenate(parts)


def prepare_sound(clip: Clip) -> Sound:
    """Trim the padding, set the level and find the speech."""
    clip = _centred(clip)
    level_dbfs = loud_level_dbfs(clip)
    if level_dbfs < INAUDIBLE_DBFS:
        nothing = np.zeros(0, dtype=np.float32)
        return Sound(nothing, clip.rate_hz, nothing, (), 0.0, level_dbfs)
    sounding = np.abs(clip.samples) > 10 ** ((level_dbfs - PADDING_UNDER_DB) / 20)
    first, last = int(sounding.argmax()), len(sounding) - int(sounding[::-1].argmax())
    trimmed = Clip(clip.samples[first:last], clip.rate_hz)
    gain = 10 ** ((WORKING_LEVEL_DBFS - loud_level_dbfs(trimmed)) / 20)
    samples = trimmed.samples * np.float32(gain)
    samples_16k = resample(samples, clip.rate_hz, MODEL_RATE_HZ)
    kept = Span(first / clip.rate_hz, last / clip.rate_hz)
    speech, bounds = find_speech(samples_16k, clip.speech and _within(clip.speech, kept))
    return Sound(samples, clip.rate_hz, samples_16k, speech, kept.start_s, level_dbfs, bounds)


def _within(speech: tuple[Span, ...], kept: Span) -> tuple[Span, ...]:
    """On a clock that starts with `kept`."""
    return tuple(
        span.clipped_to(kept).shifted(-kept.start_s)
        for span in speech
        if span.overlap_s(kept) >= MIN_SPEECH_S
    )


def cut_16k(sound: Sound, span: Span) -> Samples:
    """The part of the 16 kHz samples that the span covers."""
    start, end = (max(0, to_samples(edge_s, MODEL_RATE_HZ)) for edge_s in span)
    return sound.samples_16k[start:end]


def _centred(clip: Clip) -> Clip:
    """Without a DC offset. Digital silence at either end has none, and stays as it is."""
    nonzero = np.flatnonzero(clip.samples)
    if not len(nonzero):
        return clip
    body = slice(nonzero[0], nonzero[-1] + 1)
    offset = np.median(clip.samples[body])
    if abs(offset) <= MAX_OFFSET_SHARE * clip.samples[body].std():
        return clip
    samples = clip.samples.copy()
    samples[body] -= offset
    return replace(clip, samples=samples)


def loud_level_dbfs(clip: Clip) -> Decibels:
    """The mean level of the loud frames, which neither silence nor one click can move much."""
    nonzero = np.flatnonzero(clip.samples)
    samples = clip.samples[nonzero[0] : nonzero[-1] + 1] if len(nonzero) else clip.samples
    levels = np.sort(level_db(samples, clip.rate_hz, 0.03, 0.01))
    past_clicks = levels[: max(1, len(levels) - 8)]
    return float(past_clicks[past_clicks > past_clicks[-1] - 15].mean())
