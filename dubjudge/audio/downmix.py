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
# The share of a channel's power that changes over that lag. Noise and tones stay under this.
_STEADY_SHARE = 0.07
# Steady sound still counts for a little, so it beats the dither on an empty channel.
_STEADY_WEIGHT = 1e-5
_SILENT_DB = -100.0
_WORD_S = 0.5
# A channel with less of its power than this in the speech bands is an LFE.
_LFE_SHARE = 0.01
# How much weaker than the strongest a channel may be and still be kept. One whose level follows
# the strongest is the same sound again: spill or reverb.
_SPILL_CORRELATION = 0.6
_SPILL_RANGE_DB = 15.0
_INDEPENDENT_RANGE_DB = 35.0
_INVERTED_CORRELATION = -0.1
_COPY_RESIDUE = 1e-10


def channel_weights(blocks: Iterable[Block], rate_hz: int, channels: int) -> Samples:
    """A weight per channel: zero for those without speech, negative for inverted ones."""
    levels, covariance, full_covariance = _survey(blocks, rate_hz, channels)
    is_lfe = covariance.diagonal() < _LFE_SHARE * full_covariance.diagonal()
    signs = np.zeros(channels)
    for channel in _speech_channels(levels, is_lfe):
        if any(_is_copy(full_covariance, channel, int(kept)) for kept in np.flatnonzero(signs)):
            continue
        scale = np.sqrt(max(0, signs @ covariance @ signs) * covariance[channel, channel])
        signs[channel] = -1 if signs @ covariance[channel] < _INVERTED_CORRELATION * scale else 1
    return (signs / np.count_nonzero(signs)).astype(np.float32)


def mix(block: Block, weights: Samples) -> Samples:
    # Not a matrix product, whose rounding depends on how the block lies in memory.
    mono = np.zeros(len(block), np.float32)
    for channel in np.flatnonzero(weights):
        mono += block[:, channel] * weights[channel]
    return mono


def _survey(
    blocks: Iterable[Block], rate_hz: int, channels: int
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Amplitude by (channel, frame, band), then covariance in those bands, then in full."""
    width = round(_FRAME_S * rate_hz)
    edges = np.rint(np.array(_BAND_EDGES_HZ) * _FRAME_S).astype(int)
    window = np.hanning(width).astype(np.float32)
    window *= np.sqrt(2 / np.square(window).sum())  # so that spectra and samples agree in power
    levels = [np.zeros((channels, _LAG_FRAMES, len(edges) - 1))]
    covariance, full_covariance = np.zeros((2, channels, channels))
    for batch in _batches(blocks, width * _FRAMES_PER_BATCH, channels):
        frames = batch.reshape(channels, _FRAMES_PER_BATCH, width) * window
        spectra = np.fft.rfft(frames)[..., edges[0] : edges[-1]].astype(np.complex128)
        levels.append(np.sqrt(np.add.reduceat(np.abs(spectra) ** 2, edges[:-1] - edges[0], axis=2)))
        flat = spectra.reshape(channels, -1)
        covariance += (flat @ flat.conj().T).real
        precise = batch.astype(np.float64)
        full_covariance += precise @ precise.T
    return np.concatenate(levels, axis=1), covariance, full_covariance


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


def _speech_channels(levels: NDArray[np.float64], is_lfe: NDArray[np.bool_]) -> list[int]:
    envelopes = np.sqrt(np.square(levels).sum(axis=2))
    power = np.square(envelopes).sum(axis=1)
    if not power.any():
        return [0]
    share = _changing_power(levels, envelopes) / np.maximum(power, np.finfo(float).tiny)
    strength = power * (np.maximum(share - _STEADY_SHARE, 0) + _STEADY_WEIGHT)
    lead = int(strength.argmax())
    if share[lead] <= _STEADY_SHARE:
        range_db = np.full(len(levels), _SPILL_RANGE_DB)
    else:
        # Music changes too and may lead, so a channel that goes its own way is hard to drop.
        follows = _correlations(envelopes, lead) > _SPILL_CORRELATION
        range_db = np.where(follows, _SPILL_RANGE_DB, _INDEPENDENT_RANGE_DB)
    loud = strength >= strength[lead] * 10 ** (-range_db / 10)
    lively = (share > _STEADY_SHARE) | (share[lead] <= _STEADY_SHARE)
    kept = loud & lively
    # A lead that looks like an LFE may be speech over rumble or an offset.
    return np.flatnonzero(kept & ~is_lfe if not is_lfe[lead] else kept).tolist()


def _changing_power(
    levels: NDArray[np.float64], envelopes: NDArray[np.float64]
) -> NDArray[np.float64]:
    changes = np.zeros(len(levels))
    for channel, envelope in enumerate(envelopes):
        heard = np.flatnonzero(envelope > envelope.max() * 10 ** (_SILENT_DB / 20))
        inner = levels[channel]
        # A tone or a noise that merely starts and stops is still steady, so its ends do not count.
        if len(heard) * _FRAME_S > _WORD_S:
            inner = inner[heard[0] + 1 : heard[-1]]
        changes[channel] = np.square(inner[_LAG_FRAMES:] - inner[:-_LAG_FRAMES]).sum() / 2
    return changes


def _correlations(envelopes: NDArray[np.float64], lead: int) -> NDArray[np.float64]:
    """How closely each channel's level follows the lead's, ignoring silence around them all."""
    heard = envelopes[:, envelopes.any(axis=0)]
    centred = heard - heard.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1)
    return centred @ centred[lead] / np.maximum(norms * norms[lead], np.finfo(float).tiny)


def _is_copy(covariance: NDArray[np.float64], one: int, other: int) -> bool:
    """Copies are left out, since averaging them would round the samples."""
    total = covariance[one, one] + covariance[other, other]
    return total - 2 * abs(covariance[one, other]) <= _COPY_RESIDUE * total
