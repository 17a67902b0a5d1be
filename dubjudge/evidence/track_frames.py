"""A whole track reduced to a level and a speech flag per frame, a block at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db
from dubjudge.core.spans import to_samples
from dubjudge.evidence.activity import HOP_S, SPEECH_PROBABILITY
from dubjudge.models import vad

# The detector starts afresh on each block, so that a retake changes nothing far from itself.
BLOCK_S = 32.0
RUN_UP_S = 1.6
# Music is loudest under this band, and hiss over it.
SPEECH_BAND_HZ = (250, 7000)
# The detector is deaf to quiet tracks. The gain moves in steps, so that a retake seldom moves it.
DETECTOR_LEVEL_DBFS = -20.0
GAIN_STEP_DB = 6.0
MAX_GAIN_DB = 30.0


class TrackFrames(NamedTuple):
    """One value per `HOP_S`."""

    levels_dbfs: NDArray[np.float32]
    heard: NDArray[np.bool_]


def measure_frames(blocks: Iterable[Samples], rate_hz: int) -> TrackFrames:
    levels, heard = [np.zeros(0, np.float32)], [np.zeros(0, bool)]
    run_up = np.zeros(to_samples(RUN_UP_S, vad.RATE_HZ), np.float32)
    for block in _blocks_16k(blocks, rate_hz):
        samples = np.concatenate([run_up, block])
        frames = _measure_block(samples)
        levels.append(frames.levels_dbfs[round(RUN_UP_S / HOP_S) :])
        heard.append(frames.heard[round(RUN_UP_S / HOP_S) :])
        run_up = samples[-len(run_up) :]
    return TrackFrames(np.concatenate(levels), np.concatenate(heard))


def _measure_block(samples: Samples) -> TrackFrames:
    from scipy import signal

    band = signal.butter(3, SPEECH_BAND_HZ, "bandpass", fs=vad.RATE_HZ, output="sos")
    # Without the offset, the filter decays into denormal numbers in silence, which are slow.
    levels = level_db(signal.sosfilt(band, samples + 1e-9), vad.RATE_HZ, 0.03, HOP_S)
    if not samples.any():
        return TrackFrames(levels.astype(np.float32), np.zeros(len(levels), bool))
    wanted_db = np.clip(DETECTOR_LEVEL_DBFS - np.percentile(levels, 99), 0, MAX_GAIN_DB)
    gain = np.float32(10 ** (wanted_db // GAIN_STEP_DB * GAIN_STEP_DB / 20))
    probability = vad.speech_probability(samples * gain)
    chunk_times_s = (np.arange(len(probability)) + 0.5) * vad.HOP_S
    per_frame = np.interp((np.arange(len(levels)) + 0.5) * HOP_S, chunk_times_s, probability)
    return TrackFrames(levels.astype(np.float32), per_frame >= SPEECH_PROBABILITY)


def _blocks_16k(blocks: Iterable[Samples], rate_hz: int) -> Iterator[Samples]:
    import soxr

    size = to_samples(BLOCK_S, vad.RATE_HZ)
    resampler = soxr.ResampleStream(rate_hz, vad.RATE_HZ, 1, dtype="float32", quality="MQ")
    pending = np.zeros(0, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, resampler.resample_chunk(np.ascontiguousarray(block))])
        while len(pending) >= size:
            yield pending[:size]
            pending = pending[size:]
    pending = np.concatenate([pending, resampler.resample_chunk(pending[:0], last=True)])
    if len(pending):
        yield pending
