"""From a path, bytes or samples to a mono clip at its own rate."""

import io
import numbers
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Clip
from dubjudge.audio.decoders import (
    BLOCK_FRAMES,
    NO_SAMPLES,
    Block,
    DecodedAudio,
    UnusableAudioError,
    open_audio,
    to_float,
)
from dubjudge.audio.downmix import channel_weights, mix_block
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
                return _read_mono(lambda: open_audio(file), label)
        if isinstance(source, bytes | bytearray | memoryview):
            if not source:
                raise UnusableAudioError("the data is empty")
            return _read_mono(lambda: open_audio(io.BytesIO(source)), label)
        if isinstance(source, tuple | list) and len(source) == 2:
            return _read_mono(lambda: nullcontext(_from_array(*source)), label)
        raise UnusableAudioError(
            f"expected a path, bytes or (samples, rate), not {type(source).__name__}"
        )
    except UnusableAudioError as error:
        raise InputError(f"{label}: {error}.") from error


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


def _read_mono(reopen: Callable[[], AbstractContextManager[DecodedAudio]], label: str) -> Clip:
    """Read several channels twice, to choose the mix and to make it, and never hold them all."""
    with reopen() as audio:
        _check_header(audio)
        if audio.channels == 1:
            return _mixed(audio, np.ones(1, np.float32), label)
        weights = channel_weights(_checked_blocks(audio), audio.rate_hz, audio.channels)
    with reopen() as audio:
        return _mixed(audio, weights, label)


def _mixed(audio: DecodedAudio, weights: Block, label: str) -> Clip:
    mono = bytearray()  # grows in place, where joining blocks would need twice the memory
    for block in _checked_blocks(audio):
        mono += mix_block(block, weights).tobytes()
    if not mono:
        raise UnusableAudioError(NO_SAMPLES)
    return Clip(
        np.frombuffer(mono, np.float32), audio.rate_hz, label, stream_count=audio.stream_count
    )


def _check_header(audio: DecodedAudio) -> None:
    check_format(audio.rate_hz, audio.channels)
    if audio.stated_s is not None and audio.stated_s > MAX_DURATION_S + _PADDING_S:
        minutes, seconds = divmod(int(np.ceil(audio.stated_s)), 60)
        raise UnusableAudioError(f"it lasts {minutes} min {seconds} s, {_TOO_LONG}")


def _checked_blocks(audio: DecodedAudio) -> Iterator[Block]:
    frames = 0
    for block in audio.blocks:
        frames += len(block)
        if frames > (MAX_DURATION_S + _PADDING_S) * audio.rate_hz:
            raise UnusableAudioError(f"it is {_TOO_LONG}")
        check_samples(block)
        yield block


def _from_array(samples: object, rate: object) -> DecodedAudio:
    if isinstance(samples, numbers.Real) and not isinstance(rate, numbers.Real):
        raise UnusableAudioError("give (samples, rate), in that order")
    rate_hz = _whole_rate_hz(rate)
    frames = _frames(samples)
    blocks = (
        to_float(frames[start : start + BLOCK_FRAMES])
        for start in range(0, len(frames), BLOCK_FRAMES)
    )
    return DecodedAudio(rate_hz, frames.shape[1], len(frames) / rate_hz, blocks)


def _whole_rate_hz(rate: Any) -> int:
    if getattr(rate, "shape", None) == ():
        rate = rate.item()
    if isinstance(rate, int | float) and rate > 0 and rate % 1 == 0:
        return int(rate)
    shown = rate if isinstance(rate, int | float) else type(rate).__name__
    raise UnusableAudioError(f"the sample rate must be a positive whole number of Hz, not {shown}")


def _frames(samples: Any) -> NDArray[Any]:
    """The samples as (frames, channels), taking the longer axis for time."""
    if hasattr(samples, "detach"):  # a torch tensor, recognised without importing torch
        samples = samples.detach().cpu()
        samples = samples.float() if samples.is_floating_point() else samples
    try:
        array = np.asarray(samples)
    except (TypeError, ValueError) as error:
        raise UnusableAudioError("the samples must be numbers, in rows of equal length") from error
    if array.dtype.kind not in "fiu" or array.ndim == 0:
        raise UnusableAudioError("the samples must be an array of real numbers")
    if array.size == 0:
        raise UnusableAudioError(NO_SAMPLES)
    if array.squeeze().ndim > 2:
        raise UnusableAudioError(f"the samples must have one or two axes, not shape {array.shape}")
    if array.dtype.kind != "f" and array.dtype.itemsize == 8:
        # What a list of Python integers becomes. No audio is 64-bit, so the type gives no scale.
        if array.min() < -(2**15) or array.max() >= 2**15:
            raise UnusableAudioError(
                "plain integers must be 16-bit values; pass int32, or floats scaled to ±1"
            )
        array = array.astype(np.int16)
    array = np.atleast_2d(array.squeeze())
    return array.T if array.shape[0] < array.shape[1] else array
