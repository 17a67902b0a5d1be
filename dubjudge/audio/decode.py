"""From a path, bytes or samples to a mono clip at its own rate."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from dubjudge.audio.arrays import array_track
from dubjudge.audio.clip import Clip
from dubjudge.audio.downmix import channel_weights, mix
from dubjudge.audio.tracks import NO_SAMPLES, Block, Track, UnusableAudioError, open_track
from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable

# A path, the bytes of a file, or (samples, rate) with an array, a list or a tensor.
AudioSource: TypeAlias = str | os.PathLike[str] | bytes | tuple[Any, int]

MIN_RATE_HZ = 8_000
MAX_RATE_HZ = 192_000
MAX_CHANNELS = 32
MAX_DURATION_S = 600.0
# Lossy codecs pad the end, which must not put a clip of exactly the limit over it.
_PADDING_S = 0.3
# Float recordings may pass full scale, but not by 60 dB: those are unscaled integers.
_MAX_PEAK = 1000.0
_TOO_LONG = "over the limit of 10 minutes for a clip; use `dubjudge audit` for whole programmes"


def load_clip(source: AudioSource, name: str | None = None) -> Clip:
    """Decode and downmix. Messages call it by its path, or by `name` when it has none."""
    label = printable(Path(source) if isinstance(source, str | os.PathLike) else name or "audio")
    try:
        if isinstance(source, str | os.PathLike):
            with open_input(Path(source)) as file:
                return _read_mono(lambda: open_track(file), label)
        if isinstance(source, bytes | bytearray | memoryview):
            if not source:
                raise UnusableAudioError("the data is empty")
            return _read_mono(lambda: open_track(io.BytesIO(source)), label)
        if isinstance(source, tuple | list) and len(source) == 2:
            return _read_mono(lambda: nullcontext(array_track(*source)), label)
        raise UnusableAudioError(
            f"expected a path, bytes or (samples, rate), not {type(source).__name__}"
        )
    except UnusableAudioError as error:
        raise InputError(f"{label}: {error}.") from error


def _read_mono(reopen: Callable[[], AbstractContextManager[Track]], label: str) -> Clip:
    """Read several channels twice, to choose the mix and to make it, and never hold them all."""
    with reopen() as track:
        _check_header(track)
        if track.channels == 1:
            return _mixed(track, np.ones(1, np.float32), label)
        weights = channel_weights(_checked_blocks(track), track.rate_hz, track.channels)
    with reopen() as track:
        return _mixed(track, weights, label)


def _mixed(track: Track, weights: Block, label: str) -> Clip:
    mono = bytearray()  # grows in place, where joining blocks would need twice the memory
    for block in _checked_blocks(track):
        mono += mix(block, weights).tobytes()
    if not mono:
        raise UnusableAudioError(NO_SAMPLES)
    return Clip(np.frombuffer(mono, np.float32), track.rate_hz, label)


def check_format(rate_hz: int, channels: int) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise UnusableAudioError(
            f"its sample rate of {rate_hz} Hz is outside the supported 8 to 192 kHz"
        )
    if channels > MAX_CHANNELS:
        raise UnusableAudioError(f"it has {channels} channels; the limit is {MAX_CHANNELS}")


def check_samples(block: Block) -> None:
    peak = np.maximum(block.max(initial=0), -block.min(initial=0))
    if not np.isfinite(peak):
        raise UnusableAudioError("some of its samples are NaN or infinite")
    if peak > _MAX_PEAK:
        raise UnusableAudioError(f"its samples reach {peak:.6g}; floats must be scaled to ±1")


def _check_header(track: Track) -> None:
    check_format(track.rate_hz, track.channels)
    if track.stated_s is not None and track.stated_s > MAX_DURATION_S + _PADDING_S:
        minutes, seconds = divmod(int(np.ceil(track.stated_s)), 60)
        raise UnusableAudioError(f"it lasts {minutes} min {seconds} s, {_TOO_LONG}")


def _checked_blocks(track: Track) -> Iterator[Block]:
    frames = 0
    for block in track.blocks:
        frames += len(block)
        if frames > (MAX_DURATION_S + _PADDING_S) * track.rate_hz:
            raise UnusableAudioError(f"it is {_TOO_LONG}")
        check_samples(block)
        yield block
