"""Clipping: the waveform piles up at a ceiling, wherever that ceiling now lies."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dubjudge.audio.clip import Samples
from dubjudge.core.spans import Span, to_samples
from dubjudge.evidence.artifacts.defect import GROSS, MAX_STRENGTH, NOTICEABLE, PLAIN, Defect
from dubjudge.evidence.artifacts.envelope import in_rows
from dubjudge.evidence.artifacts.trees import FAINT, Floats, Suspects, confidence, load_trees
from dubjudge.evidence.sound import Sound

BLOCK_S = 0.06
PEAKS_PER_BLOCK = 6
# Resampling and lossy coding put a ripple on a flat top, so it is sought at several tolerances.
NEAR_CEILING = (0.998, 0.985, 0.95, 0.88, 0.75, 0.5)
CONTEXTS_BLOCKS = (5, 41)
MIN_PEAK = 0.04
MAX_GAP_S = 1.0
REACH_S = 0.45
# Columns of the features. Flatness is the time over 88% of the peak, against the time over half.
SHARE, PEAK, CREST, FLATNESS = 0, 1, 2, 13
SINE_FLATNESS = 0.47
SLOPE_S = 1 / 8000


def detect(sound: Sound) -> list[Defect]:
    """One defect for each clipped stretch, in order of time."""
    trees, suspects = load_trees("clipping"), clipping_suspects(sound)
    odds = trees.log_odds(suspects.features)
    defects = []
    for group in _stretches(suspects, odds - trees.noticeable):
        if len(group) < 2 or _is_held_note(suspects.features[group]):
            continue
        # One odd block proves little, so the second surest speaks for the stretch.
        sure = float(np.sort(odds[group])[-2])
        if sure < trees.noticeable - 1:
            continue
        span = Span(suspects.spans[group[0]].start_s, suspects.spans[group[-1]].end_s)
        flat_ms = float(suspects.features[group, SHARE].sum()) * BLOCK_S * 1000
        size = np.interp(flat_ms, [0, 6, 12, 150, 600], [0, NOTICEABLE, PLAIN, GROSS, MAX_STRENGTH])
        strength = trees.strength(sure, float(size))
        if strength >= FAINT:
            share = flat_ms / 10 / span.duration_s
            description = f"Clipped peaks, with {share:.1f}% of the samples near the ceiling"
            measurements = {"near_ceiling_ms": flat_ms, "near_ceiling_percent": share}
            defects.append(
                Defect("clipping", span, strength, confidence(sure), description, measurements)
            )
    return defects


def clipping_suspects(sound: Sound) -> Suspects:
    """Every loud block. The first feature is the share of its samples near its ceiling."""
    width = PEAKS_PER_BLOCK * to_samples(BLOCK_S / PEAKS_PER_BLOCK, sound.rate_hz)
    blocks = in_rows(sound.samples, width)
    lag = max(1, to_samples(SLOPE_S, sound.rate_hz))
    peak = np.abs(blocks).max(axis=1).astype(np.float64)
    slope = np.abs(np.roll(blocks, lag, axis=1) - blocks)
    up, down = _side(blocks, slope), _side(-blocks, slope)
    # Which side is flattened does not matter.
    high, low = np.maximum(up, down), np.minimum(up, down)
    rms = np.sqrt(np.square(blocks).mean(axis=1)) + 1e-6
    balance = np.minimum(blocks.max(axis=1), -blocks.min(axis=1)) / (peak + 1e-6)
    shape = np.column_stack([peak / rms, slope.mean(axis=1) / rms, balance, high[:, :6]])
    loud = peak > MIN_PEAK
    nearby = [_mean_nearby(shape, loud * peak**2, count) for count in CONTEXTS_BLOCKS]
    share = np.maximum(up[:, 3] + down[:, 3] * (down[:, 3] > up[:, 3] / 2), high[:, 3])
    features = np.column_stack([share, peak, shape[:, :3], high, low, *nearby])
    block_s = width / sound.rate_hz
    spans = [
        Span(index * block_s, min((index + 1) * block_s, sound.duration_s))
        for index in np.flatnonzero(loud).tolist()
    ]
    return Suspects(spans, features[loud])


def _stretches(suspects: Suspects, margin: Floats) -> Iterator[NDArray[np.intp]]:
    """The blocks of each stretch: the sure ones, and the doubtful ones beside them."""
    starts_s, peak = np.array([span.start_s for span in suspects.spans]), suspects.features[:, PEAK]
    sure = np.flatnonzero(margin > 0)
    if not len(sure):
        return
    for core in np.split(sure, np.flatnonzero(np.diff(starts_s[sure]) > MAX_GAP_S + BLOCK_S) + 1):
        reach_s = (starts_s[core[0]] - REACH_S, starts_s[core[-1]] + REACH_S)
        beside = np.arange(*np.searchsorted(starts_s, reach_s))
        at_ceiling = np.abs(peak[beside] / np.median(peak[core]) - 1) < 0.15
        yield beside[(margin[beside] > -2) | (at_ceiling & (margin[beside] > -6))]


def _is_held_note(features: Floats) -> bool:
    """A tone peaks at one height too, but keeps its shape and is no flatter than a sine."""
    low, middle, high = np.percentile(features[:, CREST], [25, 50, 75])
    steady = len(features) >= 5 and high - low < 0.02 * middle
    return bool(steady and np.median(features[:, FLATNESS]) < SINE_FLATNESS + 0.05)


def _side(blocks: Samples, slope: Samples) -> Floats:
    """For each block, how closely the upper half of the waveform hugs its highest value."""
    peaks = blocks.reshape(len(blocks), PEAKS_PER_BLOCK, -1).max(axis=2).clip(1e-6)
    top = peaks.max(axis=1)
    near = [blocks > share * top[:, None] for share in NEAR_CEILING]
    shares = [np.count_nonzero(mask, axis=1) / blocks.shape[1] for mask in near]
    columns = [*shares, *(shares[i] / (shares[5] + 1e-4) for i in (1, 2, 3))]
    columns += [shares[i] / (shares[i + 2] + 1e-4) for i in (0, 1, 2)]
    steepness = slope.mean(axis=1) + 1e-6
    columns += [(slope * near[i]).mean(axis=1) / (shares[i] + 1e-4) / steepness for i in (2, 4)]
    columns += list((np.sort(peaks, axis=1)[:, [1, 3, 4]] / top[:, None]).T)
    for count in CONTEXTS_BLOCKS:
        others = _nearby(top.astype(np.float64), count) / top[:, None]
        columns.append(1 / others.max(axis=1))
        columns += [(np.abs(others - 1) < slack).sum(axis=1) for slack in (0.01, 0.04, 0.12)]
        columns.append((np.abs(others - 1) < 0.08).sum(axis=1) / (others > 0.5).sum(axis=1))
    return np.column_stack(columns)


def _nearby(values: Floats, count: int) -> Floats:
    return sliding_window_view(np.pad(values, count // 2), count)


def _mean_nearby(values: Floats, weights: Floats, count: int) -> Floats:
    total = _nearby(weights, count).sum(axis=1) + 1e-9
    return np.column_stack([_nearby(v * weights, count).sum(axis=1) / total for v in values.T])
