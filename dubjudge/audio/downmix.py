"""Choose the mix of channels that keeps the speech.

Channel labels are not consulted: six tracks may be 5.1 in either order, or six microphones.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.tracks import Block

# The lowest edge lies well above anything in an LFE channel.
_BAND_EDGES_HZ = (250, 600, 1000, 1600, 2500, 3900)
_FRAME_S = 0.05
_FRAMES_PER_BATCH = 40
# Levels are compared half a syllable apart.
_LAG_FRAMES = 2
# The share of a channel's power that changes over that lag: noise and tones stay under the
# first figure, and clean speech is over the second.
_STEADY_SHARE = 0.07
_SPEECH_SHARE = 0.2
# Steady sound still counts for a little, so it beats a stray tick on an empty channel.
_STEADY_WEIGHT = 1e-5
# A second voice may be this much weaker than the first. Anything weaker is spill.
_KEPT_RANGE_DB = 15.0
_INVERTED_CORRELATION = -0.1
_COPY_RESIDUE = 1e-6


def channel_weights(blocks: Iterable[Block], rate_hz: int, channels: int) -> Samples:
    """A weight per channel: zero for those without speech, negative for inverted ones."""
    levels, covariance = _survey(blocks, rate_hz, channels)
    signs = np.zeros(channels)
    for channel in _speech_channels(levels):
        if any(_is_copy(covariance, channel, kept) for kept in np.flatnonzero(signs)):
            continue
        scale = np.sqrt(max(0, signs @ covariance @ signs) * covariance[channel, channel])
        signs[channel] = -1 if signs @ covariance[channel] < _INVERTED_CORRELATION * scale else 1
    return (signs / np.count_nonzero(signs)).astype(np.float32)


def mix(block: Block, weights: Samples) -> Samples:
    # Not a matrix product, whose rounding depends on how the block lies in memory.
    first, *others = np.flatnonzero(weights)
    mono = block[:, first] * weights[first]
    for channel in others:
        mono += block[:, channel] * weights[channel]
    return mono


def _survey(
    blocks: Iterable[Block], rate_hz: int, channels: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Amplitude by (channel, frame, band), and the channels' covariance within those bands."""
    width = round(_FRAME_S * rate_hz)
    edges = np.rint(np.array(_BAND_EDGES_HZ) * _FRAME_S).astype(int)
    window = np.hanning(width).astype(np.float32)
    levels = [np.zeros((channels, _LAG_FRAMES, len(edges) - 1))]
    covariance = np.zeros((channels, channels))
    for batch in _batches(blocks, width * _FRAMES_PER_BATCH, channels):
        frames = batch.reshape(channels, _FRAMES_PER_BATCH, width) * window
        spectra = np.fft.rfft(frames)[..., edges[0] : edges[-1]].astype(np.complex128)
        levels.append(np.sqrt(np.add.reduceat(np.abs(spectra) ** 2, edges[:-1] - edges[0], axis=2)))
        flat = spectra.reshape(channels, -1)
        covariance += (flat @ flat.conj().T).real
    return np.concatenate(levels, axis=1), covariance


def _batches(blocks: Iterable[Block], size: int, channels: int) -> Iterator[Samples]:
    """Equal (channels, size) batches, so that a decoder's block size cannot sway the mix."""
    batch, filled = np.zeros((channels, size), np.float32), 0
    for block in blocks:
        while len(block):
            taken, block = block[: size - filled], block[size - filled :]
            batch[:, filled : filled + len(taken)] = taken.T
            filled += len(taken)
            if filled == size:
                yield batch
                batch, filled = np.zeros_like(batch), 0
    yield batch


def _speech_channels(levels: NDArray[np.float64]) -> list[int]:
    power = np.square(levels).sum(axis=(1, 2))
    if not power.any():
        return [0]
    # The largest rise and the largest fall are left out:
    # a tone or a noise that merely starts and stops is still steady.
    steps = levels[:, _LAG_FRAMES:] - levels[:, :-_LAG_FRAMES]
    change = np.zeros(len(levels))
    for direction in (1, -1):
        ranked = np.sort(np.square(np.maximum(direction * steps, 0)).sum(axis=2), axis=1)
        change += ranked[:, :-_LAG_FRAMES].sum(axis=1)
    share = change / np.maximum(2 * power, np.finfo(float).tiny)
    strength = power * (np.maximum(share - _STEADY_SHARE, 0) + _STEADY_WEIGHT)
    lead = strength.argmax()
    loud = strength >= strength[lead] * 10 ** (-_KEPT_RANGE_DB / 10)
    lively = share >= min(_SPEECH_SHARE, share[lead] / 2)
    return np.flatnonzero(loud & lively).tolist()


def _is_copy(covariance: NDArray[np.float64], one: int, other: int) -> bool:
    """Copies are left out, since averaging them would round the samples."""
    total = covariance[one, one] + covariance[other, other]
    return total - 2 * abs(covariance[one, other]) <= _COPY_RESIDUE * total
