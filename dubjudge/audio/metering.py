"""Loudness and true peak after ITU-R BS.1770, and the phase of a stereo pair."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import mask_of, runs
from dubjudge.core.spans import Decibels, Seconds, Span, to_samples

_HOP_S = 0.1
_HOPS_PER_GATE = 4
_OFFSET_LU = -0.691
_ABSOLUTE_GATE_LUFS = -70.0
_RELATIVE_GATE_LU = -10.0
_CHANNEL_WEIGHTS = {"LFE": 0.0, "Ls": 1.41, "Rs": 1.41}
# A filter that decays into digital silence reaches denormal numbers, which are very slow.
_INAUDIBLE_OFFSET = 1e-12
_REACH = 12
# Below a third of the sample rate, a peak has a sample beside it of at least half its height.
_LEAST_SAMPLE_SHARE = 0.5
# Wide music wanders below zero; only a channel against its own inverse stays under this.
_OPPOSED_CORRELATION = -0.7
_MIN_OPPOSED_HOPS = 5
_HEARD_POWER = 1e-6
_SILENT_POWER = 1e-8


@dataclass(frozen=True, eq=False)
class Metering:
    hop_s: Seconds
    # K-weighted power per hop, summed over the channels with their weights.
    power: NDArray[np.float64]
    # None for digital silence.
    true_peak_dbtp: Decibels | None
    true_peak_at_s: Seconds
    out_of_phase: tuple[Span, ...]
    # The share of the pair's sounding time that is out of phase; None without a pair.
    out_of_phase_share: float | None

    def integrated_lufs(
        self, within: Sequence[Span] | None = None, *, relative_gate: bool = True
    ) -> float | None:
        """Loudness, of the 400 ms blocks centred `within` the spans if any are given.

        Silence is always left out. The relative gate, which BS.1770-1 lacks, also leaves out
        what is 10 LU under the rest.
        """
        if len(self.power) < _HOPS_PER_GATE:
            return None
        blocks = np.convolve(self.power, np.full(_HOPS_PER_GATE, 1 / _HOPS_PER_GATE), "valid")
        if within is not None:
            inside = mask_of(list(within), len(self.power), self.hop_s)
            blocks = blocks[inside[_HOPS_PER_GATE // 2 :][: len(blocks)]]
        blocks = blocks[blocks > 10 ** ((_ABSOLUTE_GATE_LUFS - _OFFSET_LU) / 10)]
        if not len(blocks):
            return None
        if relative_gate:
            blocks = blocks[blocks > blocks.mean() * 10 ** (_RELATIVE_GATE_LU / 10)]
        return _OFFSET_LU + 10 * math.log10(blocks.mean())

    def silent_share(self) -> float:
        """The share of the time below -80 LUFS, which a finished mix seldom reaches."""
        return float(np.mean(self.power < _SILENT_POWER)) if len(self.power) else 0.0


def hop_frames(rate_hz: int) -> int:
    return to_samples(_HOP_S, rate_hz)


def in_hops(rows: NDArray[np.floating], hop: int) -> NDArray[np.floating]:
    """(channels, frames) as (channels, hops, frames of a hop), without the remainder."""
    count = rows.shape[1] // hop
    return rows[:, : count * hop].reshape(len(rows), count, hop)


def mean_product(one: NDArray[np.floating], other: NDArray[np.floating]) -> NDArray[np.float64]:
    return np.einsum("...i,...i->...", one, other).astype(np.float64) / one.shape[-1]


class Meter:
    """Takes (channels, frames) blocks. All but the last must hold whole hops."""

    def __init__(self, rate_hz: int, speakers: Sequence[str], pair: Sequence[int]) -> None:
        self._rate_hz, self._hop, self._pair = rate_hz, hop_frames(rate_hz), pair
        self._weights = np.array([_CHANNEL_WEIGHTS.get(speaker, 1.0) for speaker in speakers])
        self._sections = _k_weighting(rate_hz)
        self._state = np.zeros((len(speakers), len(self._sections), 2))
        self._power, self._pair_powers = array("d"), array("f")
        self._peak = _PeakFinder(len(speakers))

    def add(self, rows: Samples) -> None:
        from scipy.signal import sosfilt

        self._peak.add(rows)
        hops = in_hops(rows, self._hop)
        power = np.zeros(hops.shape[1])
        for channel in np.flatnonzero(self._weights):
            state = self._state[channel]
            if np.abs(state).max() > 1e3 * _INAUDIBLE_OFFSET or rows[channel].any():
                samples = np.add(rows[channel], _INAUDIBLE_OFFSET, dtype=np.float64)
                weighted, state[:] = sosfilt(self._sections, samples, zi=state)
                weighted = in_hops(weighted[None], self._hop)[0]
                power += self._weights[channel] * mean_product(weighted, weighted)
        self._power.extend(power)
        if self._pair:
            left, right = (hops[channel] for channel in self._pair)
            left_mean, right_mean = left.mean(axis=1), right.mean(axis=1)
            powers = (
                mean_product(left, left) - left_mean**2,
                mean_product(right, right) - right_mean**2,
                mean_product(left, right) - left_mean * right_mean,
            )
            self._pair_powers.extend(np.stack(powers, axis=1).ravel())

    def result(self) -> Metering:
        hop_s = self._hop / self._rate_hz
        peak, at_frame = self._peak.result()
        spans, share = _opposed(np.array(self._pair_powers, float).reshape(-1, 3), hop_s)
        return Metering(
            hop_s,
            np.array(self._power),
            20 * math.log10(peak) if peak else None,
            max(0.0, at_frame / self._rate_hz),
            spans,
            share if self._pair else None,
        )


class _PeakFinder:
    """Oversamples four times, but only around samples that could lie beside a new peak."""

    def __init__(self, channels: int) -> None:
        self._tail = np.zeros((channels, 2 * _REACH), np.float32)
        self._start, self._peak, self._at_frame = -2 * _REACH, 0.0, 0
        distance = np.arange(-_REACH, _REACH + 1)[:, None] - np.arange(-3, 4) / 4
        window = np.i0(6 * np.sqrt(1 - (distance / (_REACH + 1)) ** 2)) / np.i0(6)
        self._taps = (np.sinc(distance) * window).astype(np.float32)

    def add(self, rows: Samples) -> None:
        joined = np.concatenate([self._tail, rows], axis=1)
        for row in joined:
            if max(row.max(), -row.min()) <= self._peak * _LEAST_SAMPLE_SHARE:
                continue
            size = np.abs(row)
            inner = size[_REACH:-_REACH]
            at = np.flatnonzero(inner > max(self._peak, inner.max()) * _LEAST_SAMPLE_SHARE)
            at = at[(inner[at] >= size[at + _REACH - 1]) & (inner[at] >= size[at + _REACH + 1])]
            if not len(at):
                continue
            around = np.lib.stride_tricks.sliding_window_view(row, len(self._taps))[at]
            heights = np.abs(around @ self._taps)
            best, phase = divmod(int(heights.argmax()), heights.shape[1])
            if heights[best, phase] > self._peak:
                self._peak = float(heights[best, phase])
                self._at_frame = self._start + _REACH + int(at[best])
        self._tail = joined[:, -2 * _REACH :].copy()
        self._start += rows.shape[1]

    def result(self) -> tuple[float, int]:
        self.add(np.zeros_like(self._tail))
        return self._peak, self._at_frame


def _opposed(powers: NDArray[np.float64], hop_s: Seconds) -> tuple[tuple[Span, ...], float]:
    """Runs of opposed hops. A pause neither ends a run nor counts towards it."""
    left, right, cross = powers.T
    heard = np.flatnonzero(left + right > _HEARD_POWER)
    # Against the mean power, so that faint inverted spill beside a loud channel does not count.
    opposed = (2 * cross < _OPPOSED_CORRELATION * (left + right))[heard]
    long = [(start, end) for start, end in runs(opposed) if end - start >= _MIN_OPPOSED_HOPS]
    spans = tuple(Span(int(heard[a]) * hop_s, int(heard[b - 1] + 1) * hop_s) for a, b in long)
    return spans, sum(end - start for start, end in long) / max(len(heard), 1)


def _k_weighting(rate_hz: int) -> NDArray[np.float64]:
    """The standard's shelf and high-pass, from the analogue filters behind its 48 kHz table."""

    def poles(frequency_hz: float, q: float) -> tuple[float, float, list[float]]:
        k = math.tan(math.pi * frequency_hz / rate_hz)
        scale = 1 + k / q + k * k
        return k, scale, [1, 2 * (k * k - 1) / scale, (1 - k / q + k * k) / scale]

    q, high = 0.7071752369554196, 10 ** (3.999843853973347 / 20)
    k, scale, shelf_poles = poles(1681.974450955533, q)
    band = high**0.4996667741545416 * k / q
    shelf = np.array([high + band + k * k, 2 * (k * k - high), high - band + k * k]) / scale
    *_, high_pass_poles = poles(38.13547087602444, 0.5003270373238773)
    return np.array([[*shelf, *shelf_poles], [1, -2, 1, *high_pass_poles]])
