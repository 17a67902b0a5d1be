"""Dropouts: the voice vanishes faster than a mouth can close, and comes back mid-sound."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.spans import Span
from dubjudge.evidence.artifacts.defect import GROSS, PLAIN, Defect
from dubjudge.evidence.artifacts.envelope import Levels, band
from dubjudge.evidence.artifacts.trees import FAINT, Floats, Suspects, confidence, load_trees
from dubjudge.evidence.sound import Sound

BANDS_HZ = ((60, 8000), (60, 500), (500, 2000), (2000, 8000))
MIN_GAP_MS = 12
# A longer gap is a pause, which is a matter of timing.
MAX_GAP_MS = 430
MIN_FALL_DB = 12.0
MIN_LEVEL_BEFORE_DBFS = -48.0
OUTSIDE_MS = (0, 3, 8, 18, 40, 90)


def detect(sound: Sound) -> list[Defect]:
    """One defect for each gap, in order of time."""
    trees, suspects = load_trees("dropout"), dropout_suspects(sound)
    dropouts: list[Defect] = []
    for span, row, odds in zip(
        suspects.spans, suspects.features, trees.log_odds(suspects.features), strict=True
    ):
        gap_ms, depth_db = float(row[0]), float(row[1])
        strength = trees.strength(odds, float(np.interp(gap_ms, [20, 300], [PLAIN, GROSS])))
        if strength < FAINT:
            continue
        description = f"The sound drops out for {gap_ms:.0f} ms, by {depth_db:.0f} dB"
        measurements = {"gap_ms": gap_ms, "depth_db": depth_db}
        dropout = Defect("dropout", span, strength, confidence(odds), description, measurements)
        if dropouts and dropouts[-1].span.overlap_s(span):
            dropouts[-1] = max(dropouts[-1], dropout, key=lambda d: d.confidence)
        else:
            dropouts.append(dropout)
    return dropouts


def dropout_suspects(sound: Sound) -> Suspects:
    """Every steep fall that ends in a rise. The first features are its length and its depth."""
    bands = [Levels(band(sound.samples_16k, *edges_hz)) for edges_hz in BANDS_HZ]
    start, end = _gaps_ms(bands[0])
    columns: list[Floats] = []
    for levels in bands:
        inside = levels.between(np.minimum(start + 10, end - 6), end - 4)
        before = [levels.between(start - far, start - near) for near, far in pairwise(OUTSIDE_MS)]
        after = [levels.between(end + near, end + far) for near, far in pairwise(OUTSIDE_MS)]
        left, right = levels.between(start - 12, start), levels.between(end, end + 12)
        # A closure rings on and often keeps its voicing; a dropout is empty from edge to edge.
        ringing = [levels.between(start + a, start + b) for a, b in ((2, 5), (5, 9), (9, 14))]
        run_up = [levels.between(end - b, end - a) for a, b in ((2, 5), (5, 10))]
        columns += [np.maximum(left, right) - inside, np.minimum(left, right) - inside, inside]
        columns += [left, right, left - right, inside - levels.floor_db()]
        columns += [level - left for level in before + ringing]
        columns += [level - right for level in after + run_up]
        columns += [level - inside for level in ringing + run_up]
        columns.append(np.minimum(left - ringing[1], right - run_up[1]))
        columns.append(left - before[3] + right - after[3])
    spans = [Span(a / 1000, b / 1000) for a, b in zip(start.tolist(), end.tolist(), strict=True)]
    return Suspects(spans, np.column_stack([end - start, *columns]))


def _gaps_ms(levels: Levels) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    from scipy.signal import find_peaks

    before, after = levels.running(-10, 0), levels.running(0, 10)
    fine = levels.running(0, 2)
    falls = find_peaks(before - levels.running(2, 14), height=MIN_FALL_DB, distance=10)[0]
    gaps = set()
    for fall in falls[before[falls] > MIN_LEVEL_BEFORE_DBFS].tolist():
        inside_db = after[fall : fall + 8].min()
        # Halfway down is where a fade is heard to happen.
        edge_db = max(inside_db + 9, (before[fall] + inside_db) / 2 - 3)
        back = np.flatnonzero(fine[fall + 8 : fall + MAX_GAP_MS] > edge_db)
        if not len(back):
            continue
        lead = max(0, fall - 15)
        sounding = np.flatnonzero(fine[lead : fall + 6] > max(edge_db, before[fall] - 12))
        start = lead + int(sounding[-1]) + 1 if len(sounding) else fall
        end = fall + 9 + int(back[0])
        if end - start >= MIN_GAP_MS:
            gaps.add((start, end))
    edges = np.array(sorted(gaps), dtype=np.intp).reshape(-1, 2)
    return edges[:, 0], edges[:, 1]
