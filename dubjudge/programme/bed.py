"""The music and effects that two tracks share: where they lie in each, and where they are lost.

The bed is the same recording in both mixes, so it gives their sync to a fraction of a millisecond
all along the track, whatever the dialogue does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.frames import level_db, mask_of, spans_where
from dubjudge.audio.recording import Recording
from dubjudge.core.findings import Finding
from dubjudge.core.spans import Seconds, Span, merge_spans, total_s
from dubjudge.evidence.separation import whitened
from dubjudge.evidence.sound import INAUDIBLE_DBFS
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.programme.alignment import KNOWN_STRETCHES, MAX_OFFSET_S, Alignment, Break, best_path
from dubjudge.programme.findings import new_finding

RATE_HZ = 4000
CELL_S = 0.1
CELL = round(CELL_S * RATE_HZ)
BLOCK_S = 32.0
_INT8_SCALE = 32
# A bed further under the speech than this misleads no measure, and would not be missed.
BED_WITHIN_DB = 38.0
MIN_BED_SHARE = 0.1
# A floor is taken at its quiet moments, and sparse music falls this much further in its rests.
RESTS_DB = 10.0
# Even quick speech falls silent once in this long, and shows what lies under it.
FLOOR_WINDOW_S = 1.2
PROBE_S = 8.0
FIRST_PROBES = 5
MAX_STEP_S = 60.0
# Correlations of the whitened tracks. By chance, a probe reaches 0.04 and one second 0.05.
PROBE_MATCH = 0.08
SHARED_MATCH = 0.07
# Music repeats, so a probe may match in several places. The nearest of the good ones is taken.
RIVAL_SHARE = 0.7
# In summed correlation of cells: about a second and a half of a clear bed.
BREAK_COST = 4.0
# Of the time that both tracks have a bed. Less is a line or an effect that was copied.
MIN_SHARED_SHARE = 0.2
MIN_UNSHARED_S = 1.5
# For less time, unbroken speech over a rest in the music can pass for a bed.
MIN_MISSING_S = 3.0
MAX_OFFSETS = 100
# So many steps, each under this size, are a difference of speed.
MIN_CREEPS, MAX_CREEP_S = 3, 0.005
REFITS = 3
# A scene may slip and come back. One that goes further is the same tune, found elsewhere.
MAX_SLIP_S = 3.0


@dataclass(frozen=True)
class Sketch:
    """A whole track in 15 MB an hour: the phase of its low band, and what lies under its speech."""

    phase: NDArray[np.int8]
    floor_db: NDArray[np.float32]  # per cell, against the track's loud moments

    @classmethod
    def of(cls, recording: Recording) -> "Sketch":
        from scipy import ndimage

        phases, levels = [], []
        for block in chain(recording.blocks_at(RATE_HZ, BLOCK_S), [np.zeros(CELL, np.float32)]):
            phases.append((whitened(block, RATE_HZ) * _INT8_SCALE).clip(-127, 127).astype(np.int8))
            levels.append(level_db(block, RATE_HZ, CELL_S / 2, CELL_S / 2))
        level = np.concatenate(levels)
        floor = ndimage.minimum_filter1d(level, round(2 * FLOOR_WINDOW_S / CELL_S))[::2]
        sounding = level[level > INAUDIBLE_DBFS]
        loud_dbfs = np.percentile(sounding, 95) if len(sounding) else 0.0
        return cls(np.concatenate(phases), (floor - loud_dbfs).astype(np.float32))

    @property
    def bed(self) -> list[Span]:
        return spans_where(self.floor_db > -BED_WITHIN_DB, CELL_S)

    @property
    def is_mix(self) -> bool:
        return bool(np.mean(self.floor_db > -BED_WITHIN_DB) >= MIN_BED_SHARE)

    @property
    def usual_floor_db(self) -> float:
        return float(np.median(self.floor_db))

    def floor_in_db(self, span: Span) -> float:
        """At its quiet moments, since unbroken speech can hide the floor for a second or two."""
        cells = self.floor_db[mask_of([span], len(self.floor_db), CELL_S)]
        return float(np.percentile(cells, 10)) if len(cells) else 0.0


@dataclass(frozen=True)
class SharedBed:
    """From one track's clock to another's, and where on the first they share sound."""

    alignment: Alignment
    spans: tuple[Span, ...]

    def inverted(self) -> "SharedBed":
        moved = (self.alignment.in_dub(span) for span in self.spans)
        return SharedBed(self.alignment.inverted, tuple(merge_spans(moved)))

    def share_of(self, span: Span) -> float:
        return sum(span.overlap_s(each) for each in self.spans) / max(span.duration_s, 1e-9)


def find_shared_bed(one: Sketch, other: Sketch) -> SharedBed | None:
    """None if either has no bed, or they have different ones."""
    if not (one.is_mix and other.is_mix) or (first := _first_match(one, other)) is None:
        return None
    first, offsets_s = _followed(one, other, first)
    matches = np.array([_matches(one, other, Alignment(s, first.stretch)) for s in offsets_s])
    path = _without_detours(best_path(matches.T, BREAK_COST), offsets_s)
    changes = [0, *(np.flatnonzero(np.diff(path)) + 1).tolist(), len(path)]
    breaks = (
        Break(round(at * CELL_S, 1), offsets_s[path[at]] - offsets_s[path[at - 1]])
        for at in changes[1:-1]
    )
    per_second = np.convolve(matches[path, np.arange(len(path))], np.full(10, 0.1), "same")
    spans = merge_spans(spans_where(per_second >= SHARED_MATCH, CELL_S), MIN_UNSHARED_S)
    if total_s(spans) < MIN_SHARED_SHARE * min(total_s(one.bed), total_s(other.bed)):
        return None
    # In pieces that no break crosses, so that each can be moved to the other clock.
    pieces = [Span(start * CELL_S, end * CELL_S) for start, end in pairwise(changes)]
    kept = (span.clipped_to(piece) for piece in pieces for span in spans if span.overlap_s(piece))
    return SharedBed(Alignment(offsets_s[path[0]], first.stretch, tuple(breaks)), tuple(kept))


def _probe_starts_s(sketch: Sketch) -> list[Seconds]:
    starts_s = np.arange(0, max(CELL_S, len(sketch.phase) / RATE_HZ - PROBE_S / 2), PROBE_S)
    floors_db = (sketch.floor_db[round(s / CELL_S) :][: round(PROBE_S / CELL_S)] for s in starts_s)
    return [
        float(s)
        for s, db in zip(starts_s, floors_db, strict=True)
        if np.median(db) > -BED_WITHIN_DB
    ]


def _first_match(one: Sketch, other: Sketch) -> Alignment | None:
    starts_s = _probe_starts_s(one)
    spread_s = starts_s[:: max(1, len(starts_s) // FIRST_PROBES)]
    searches = [(1.0, MAX_STEP_S), (1.0, MAX_OFFSET_S), *((s, MAX_STEP_S) for s in KNOWN_STRETCHES)]
    best: tuple[float, Alignment | None] = (0.0, None)
    for stretch, reach_s in searches:
        for start_s in spread_s:
            if (offset_s := _probe(one, other, start_s, Alignment(0, stretch), reach_s)) is None:
                continue
            # A held bass note matches at a slightly wrong speed too, but not for long.
            found = Alignment(offset_s, stretch)
            match = float(_matches(one, other, found, Span(start_s, start_s + MAX_STEP_S)).mean())
            best = max(best, (match, found), key=lambda pair: pair[0])
            if match >= PROBE_MATCH:
                return found
    return best[1]


def _followed(one: Sketch, other: Sketch, first: Alignment) -> tuple[Alignment, list[Seconds]]:
    """The speed, and each offset at which some part matches.

    Two clocks that differ by some parts in a million show as many tiny steps. The speed is then
    corrected, each time over a longer stretch.
    """
    found = list(islice(_changes(one, other, first), MAX_OFFSETS))
    for _ in range(REFITS):
        slopes = [
            (after_s - before_s) / (end_s - start_s)
            for (start_s, before_s), (end_s, after_s) in pairwise(found)
            if abs(after_s - before_s) < MAX_CREEP_S
        ]
        if len(slopes) < MIN_CREEPS:
            break
        slope, (at_s, offset_s) = float(np.median(slopes)), found[0]
        first = Alignment(offset_s - slope * at_s, first.stretch + slope)
        found = list(islice(_changes(one, other, first), MAX_OFFSETS))
    offsets_s = [first.offset_s]
    for _, offset_s in found:
        if all(abs(offset_s - known_s) * RATE_HZ >= 0.5 for known_s in offsets_s):
            offsets_s.append(offset_s)
    return first, offsets_s


def _changes(one: Sketch, other: Sketch, near: Alignment) -> Iterator[tuple[Seconds, Seconds]]:
    """The time and the offset of each part that the offset before it does not fit."""
    for start_s in _probe_starts_s(one):
        span = Span(start_s, start_s + PROBE_S)
        if _matches(one, other, near, span).mean() >= PROBE_MATCH:
            continue
        if (offset_s := _probe(one, other, start_s, near, MAX_STEP_S)) is not None:
            if abs(offset_s - near.offset_s) * RATE_HZ >= 0.5:
                yield span.middle_s, offset_s
            near = Alignment(offset_s, near.stretch)


def _probe(
    one: Sketch, other: Sketch, start_s: Seconds, near: Alignment, reach_s: Seconds
) -> Seconds | None:
    """The offset at which a few seconds of one track are found in the other."""
    import soxr
    from scipy import signal

    sought = one.phase[round(start_s * RATE_HZ) :][: round(PROBE_S * RATE_HZ)].astype(np.float32)
    if near.stretch != 1:
        sought = soxr.resample(sought, RATE_HZ, RATE_HZ * near.stretch)
    expected = round((near.offset_s + near.stretch * start_s) * RATE_HZ)
    first = max(0, expected - round(reach_s * RATE_HZ))
    within = other.phase[first : max(0, expected + round(reach_s * RATE_HZ) + len(sought))]
    if not len(within):
        return None
    matches = signal.oaconvolve(within.astype(np.float32), sought[::-1])
    matches = np.abs(matches) / (len(sought) * _INT8_SCALE**2)  # the polarity may be inverted
    peaks, _ = signal.find_peaks(
        matches, max(PROBE_MATCH, RIVAL_SHARE * matches.max()), distance=CELL
    )
    if not len(peaks):
        return None
    first -= len(sought) - 1
    peak = int(peaks[np.abs(first + peaks - expected).argmin()])
    before, at, after = matches[peak - 1 : peak + 2].tolist()
    between = (before - after) / (2 * (before - 2 * at + after))
    # To the sample at 48 kHz, so that a redelivery's estimate is mostly the very same.
    return round(((first + peak + between) / RATE_HZ - near.stretch * start_s) * 48_000) / 48_000


def _matches(
    one: Sketch, other: Sketch, alignment: Alignment, span: Span | None = None
) -> NDArray[np.float32]:
    """The correlation in each of one track's cells."""
    count = len(one.phase) // CELL
    first, last = (min(count, round(s / CELL_S)) for s in span) if span else (0, count)
    found = [np.zeros(int(first == last), np.float32)]
    for start in range(first, last, 600):
        own = np.arange(start * CELL, min(start + 600, last) * CELL)
        theirs = np.rint(own * alignment.stretch + alignment.offset_s * RATE_HZ).astype(np.int64)
        is_inside = (theirs >= 0) & (theirs < len(other.phase))
        products = one.phase[own] * (other.phase.take(theirs, mode="clip") * np.float32(is_inside))
        found.append(products.reshape(-1, CELL).mean(axis=1) / _INT8_SCALE**2)
    matches = np.concatenate(found)
    return matches * np.sign(matches.sum())


def _without_detours(path: NDArray[np.intp], offsets_s: Sequence[Seconds]) -> NDArray[np.intp]:
    """Where the bed is lost for a while, the same tune may be found elsewhere in the track."""
    path = path.copy()
    for offset in np.argsort(-np.bincount(path)):
        cells = np.flatnonzero(path == offset)
        for gap in np.flatnonzero((np.diff(cells) > 1) & (np.diff(cells) * CELL_S < MAX_STEP_S)):
            detour = path[cells[gap] : cells[gap + 1]]
            detour[np.abs(np.take(offsets_s, detour) - offsets_s[offset]) > MAX_SLIP_S] = offset
    return path


def _unshared(source: Sketch, shared: Sequence[Span]) -> list[Span]:
    """Where the source has a bed that was not found in the dub."""
    count = len(source.floor_db)
    is_unshared = mask_of(source.bed, count, CELL_S) & ~mask_of(list(shared), count, CELL_S)
    spans = merge_spans(spans_where(is_unshared, CELL_S), MIN_UNSHARED_S)
    return [span for span in spans if span.duration_s >= MIN_UNSHARED_S]


def missing_beds(source: Sketch, dub: Sketch, bed: SharedBed) -> Iterator[Finding]:
    """Where the dub lacks the source's bed, and has nothing else in its place."""
    cuts = CUT_POINTS["missing_bed"]
    for span in _unshared(source, bed.spans):
        in_dub = bed.alignment.in_dub(span).clipped_to(Span(0.0, len(dub.floor_db) * CELL_S))
        source_db = source.floor_in_db(span)
        has_bed = source_db > -(BED_WITHIN_DB + RESTS_DB)
        lower_db = source_db - dub.floor_in_db(in_dub) if has_bed else 0.0
        if in_dub.duration_s >= MIN_MISSING_S and (severity := cuts.severity(lower_db)):
            amount = "silent" if lower_db > BED_WITHIN_DB else f"{lower_db:.0f} dB quieter"
            message = (
                f"The source's music and effects are absent for {in_dub.duration_s:.0f} s: "
                f"between the words, the dub is {amount}."
            )
            evidence = {"floor_lower_db": round(lower_db, 1)}
            confidence = cuts.confidence(lower_db)
            yield new_finding("missing_bed", in_dub, severity, confidence, message, evidence)
