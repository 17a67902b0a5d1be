"""The offset, drift and breaks of a dub track, from when the two tracks speak.

The words and voices differ, so only the pattern of speech and silence is compared: first as a
whole, then by where each phrase starts.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import correlation
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.frames import mask_of
from dubjudge.core.findings import Finding, Severity
from dubjudge.core.spans import Seconds, Span, merge_spans, total_s
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.findings import new_finding
from dubjudge.programme.usual import robust_spread

Times = NDArray[np.float64]

# What a track's length is multiplied by when it is played at another frame rate.
_SLOWER = {
    1001 / 1000: "23.976 against 24 fps",
    25 / 24: "24 against 25 fps",
    25 * 1001 / 24000: "23.976 against 25 fps",
}
KNOWN_STRETCHES = {**_SLOWER, **{1 / stretch: name for stretch, name in _SLOWER.items()}}
MAX_STRETCH = 0.05
MAX_OFFSET_S = 600.0
HOP_S = 0.1
# Correlations of the two patterns. A dub made to picture passes the first; unrelated tracks stay
# under the second.
GOOD_MATCH = 0.55
POOR_MATCH = 0.25
CHANCE_MATCH = 2.2  # over the root of the number of phrases
SURE_MATCH = 0.7
# Moving a track must beat leaving it by this much, since evenly spaced lines match at many lags.
MOVE_MARGIN = 0.03
# The dialogue has a sync of its own only if that fits this much better than its bed's.
OWN_SYNC_MARGIN = 0.1
PHRASE_GAP_S = 0.6
# Phrases that last longer than this on average are several lines run together.
QUICK_PHRASE_S = 5.0
MAX_PAIRED_S = 0.8
# With fewer phrases, a late track cannot be told from late lines.
MIN_PHRASES = 4
MIN_PHRASES_FOR_ANY_DRIFT = 25
MIN_PAIRED_SHARE = 0.4
STANDARD_ERRORS = 3.5
# Under these, a track is judged where it lies.
MIN_OFFSET_S = 0.06
MIN_DRIFT_S = 0.08
# A redelivery moves the estimate a little. Within this the old one stands, so that its unchanged
# lines are cut as before, and are recognised.
SAME_ALIGNMENT_S = 0.03
# For finding breaks: the offsets that are tried, and how a dub's phrases start against the
# source's. Each spread is given with its share, and the rest are not answered at all.
LAG_STEP_S = 0.05
MAX_BREAK_S = 30.0
ANSWER_SPREADS_S = {0.1: 0.4, 0.35: 0.35}
# In nats. Picking the best of all those offsets gains half of a break's cost by chance.
BREAK_COST = 13.0
MIN_NATS_PER_PHRASE = 0.2
# Between two breaks. With fewer phrases, it is the lines that are out of place.
MIN_BREAK_PHRASES = 5
MIN_BREAK_S = 0.2


class Break(NamedTuple):
    """From `at_s` in the source, the dub is `step_s` later than it was."""

    at_s: Seconds
    step_s: Seconds


@dataclass(frozen=True)
class Alignment:
    """What happens at `t` in the source happens at `offset_s + stretch * t` in the dub.

    Each break before `t` adds its step. A span moves whole, by the offset at its middle.
    """

    offset_s: Seconds = 0.0
    stretch: float = 1.0
    breaks: tuple[Break, ...] = ()

    @classmethod
    def from_json(cls, stored: Sequence[Any]) -> "Alignment":
        offset_s, stretch, *breaks = stored
        return cls(offset_s, stretch, tuple(Break(*each) for each in breaks))

    def to_json(self) -> list[Any]:
        return [self.offset_s, self.stretch, *map(list, self.breaks)]

    def at(self, time_s: Seconds) -> "Alignment":
        """The one that holds at this moment of the source, with no breaks."""
        steps_s = sum(each.step_s for each in self.breaks if each.at_s <= time_s)
        return Alignment(self.offset_s + steps_s, self.stretch)

    def in_dub(self, span: Span) -> Span:
        offset_s = self.at(span.middle_s).offset_s
        return Span(*(offset_s + self.stretch * edge_s for edge_s in span))

    def in_source(self, span: Span) -> Span:
        if self.breaks:
            return self.inverted.in_dub(span)
        return Span(*((edge_s - self.offset_s) / self.stretch for edge_s in span))

    @cached_property
    def inverted(self) -> "Alignment":
        breaks = (
            Break(self.at(at_s).offset_s + self.stretch * at_s - step_s / 2, -step_s / self.stretch)
            for at_s, step_s in self.breaks
        )
        return Alignment(-self.offset_s / self.stretch, 1 / self.stretch, tuple(breaks))

    def after(self, first: "Alignment") -> "Alignment":
        """This one applied to the times that `first` gives."""
        own = (Break(first.in_source(Span(at_s, at_s)).start_s, s) for at_s, s in self.breaks)
        theirs = (Break(at_s, step_s * self.stretch) for at_s, step_s in first.breaks)
        offset_s = self.offset_s + self.stretch * first.offset_s
        return Alignment(offset_s, self.stretch * first.stretch, tuple(sorted([*own, *theirs])))

    def pieces_of(self, span: Span) -> list[Span]:
        """Split at the breaks."""
        inside_s = sorted(at_s for at_s, _ in self.breaks if span.start_s < at_s < span.end_s)
        return [Span(*edges) for edges in pairwise([span.start_s, *inside_s, span.end_s])]


def best_path(scores: NDArray[np.floating], change_cost: float) -> NDArray[np.intp]:
    """The column for each row that gives the highest total, at this cost for each change."""
    totals, leaders = np.zeros(scores.shape[1]), np.zeros(len(scores), np.intp)
    changed = np.zeros(scores.shape, bool)
    for row, own in enumerate(scores):
        leaders[row] = totals.argmax()
        changed[row] = totals < totals[leaders[row]] - change_cost
        totals = np.maximum(totals, totals[leaders[row]] - change_cost) + own
    path, column = np.zeros(len(scores), np.intp), totals.argmax()
    for row in reversed(range(len(scores))):
        path[row] = column
        column = leaders[row] if changed[row, column] else column
    return path


def align(
    source: Sequence[Span], dub: Sequence[Span], bed: Alignment | None = None
) -> Alignment | None:
    """None if the tracks have too little in common to tell.

    `bed` is the sync of their music and effects. It is exact, but the dialogue may lie off it.
    """
    if bed is None:
        return _by_speech(source, dub)
    if not source or not dub:
        return bed
    off_bed = _by_speech(source, sorted(bed.in_source(burst) for burst in dub))
    on_bed, alone = bed.after(off_bed or Alignment()), _by_speech(source, dub)
    with_bed, without = (_agreement(source, dub, each) for each in (on_bed, alone or Alignment()))
    if without > with_bed + OWN_SYNC_MARGIN:
        return alone
    is_unrelated = off_bed is None and with_bed < POOR_MATCH and len(dub) >= MIN_PHRASES
    return None if is_unrelated else on_bed


def _agreement(source: Sequence[Span], dub: Sequence[Span], alignment: Alignment) -> float:
    """The correlation of the two patterns of speech."""
    count = round((source[-1].end_s + MAX_PAIRED_S) / HOP_S)
    patterns = [mask_of(list(s), count, HOP_S) for s in (source, map(alignment.in_source, dub))]
    return correlation(*(each.tolist() for each in patterns)) if all(map(np.std, patterns)) else 0.0


def _by_speech(source: Sequence[Span], dub: Sequence[Span]) -> Alignment | None:
    if min(len(source), len(dub)) < MIN_PHRASES:
        return None
    straight = _straight(source, dub)
    return _broken(source, dub, straight or Alignment()) or straight


def _straight(source: Sequence[Span], dub: Sequence[Span]) -> Alignment | None:
    source_starts_s, dub_starts_s = _phrase_starts_s(source, dub)
    phrases = min(len(source_starts_s), len(dub_starts_s))
    if phrases < MIN_PHRASES:
        return None
    match, found = _best_match(source, dub, KNOWN_STRETCHES)
    if match < GOOD_MATCH and phrases >= MIN_PHRASES_FOR_ANY_DRIFT:
        step = 1 / source[-1].end_s  # a second over the whole track
        any_stretch = 1 + np.arange(-MAX_STRETCH, MAX_STRETCH, step)
        other_match, other = _best_match(source, dub, any_stretch.tolist())
        if other_match > match + 5 * MOVE_MARGIN:
            match, found = other_match, other
    # Few phrases match by chance at one of the many lags.
    is_far = abs(found.offset_s) > MAX_PAIRED_S or found.stretch != 1
    if match < max(POOR_MATCH, is_far * min(SURE_MATCH, CHANCE_MATCH / phrases**0.5)):
        return None
    for _ in range(3):
        times_s, late_s = _paired(source_starts_s, dub_starts_s, found)
        if len(times_s) < max(MIN_PHRASES, MIN_PAIRED_SHARE * len(dub_starts_s)):
            return None
        found = _fit(times_s, late_s)
    return found


def _phrase_starts_s(*tracks: Sequence[Span]) -> list[Times]:
    """Quick exchanges leave few long gaps, and then every pause starts a phrase."""
    phrases = merge_spans(tracks[0], PHRASE_GAP_S)
    is_quick = total_s(phrases) > QUICK_PHRASE_S * len(phrases)
    gap_s = 0.0 if is_quick else PHRASE_GAP_S
    return [np.array([each.start_s for each in merge_spans(speech, gap_s)]) for speech in tracks]


def _broken(source: Sequence[Span], dub: Sequence[Span], straight: Alignment) -> Alignment | None:
    """An account with breaks, if it explains the dub's entries better than a straight one does."""
    starts_s, dub_starts_s = _phrase_starts_s(source, dub)
    if min(len(starts_s), len(dub_starts_s)) < 2 * MIN_BREAK_PHRASES:
        return None
    # The chance of some phrase starting at any given moment.
    density = len(dub_starts_s) / (dub[-1].end_s - dub[0].start_s)

    def evidence(expected_s: Times) -> Times:
        misses_s = _nearest_s(dub_starts_s, expected_s) - expected_s
        answered = sum(
            share * np.exp(-((misses_s / spread_s) ** 2) / 2) / (spread_s * math.sqrt(2 * math.pi))
            for spread_s, share in ANSWER_SPREADS_S.items()
        )
        return np.log(1 - sum(ANSWER_SPREADS_S.values()) + answered / density)

    best, found = evidence(straight.offset_s + straight.stretch * starts_s).sum(), None
    # A break passes for a drift, so that the straight account may have the wrong speed.
    for stretch in {1.0} | {straight.stretch} & KNOWN_STRETCHES.keys():
        middle_s = straight.offset_s + (straight.stretch - stretch) * float(np.median(starts_s))
        lags_s = middle_s + np.arange(-MAX_BREAK_S, MAX_BREAK_S, LAG_STEP_S)
        scores = np.array(
            [evidence(stretch * start_s + lags_s) for start_s in starts_s], np.float32
        )
        path = best_path(scores, BREAK_COST)
        pieces = np.split(np.arange(len(path)), np.flatnonzero(np.diff(path)) + 1)
        total = scores[np.arange(len(path)), path].sum() - BREAK_COST * (len(pieces) - 1)
        offsets_s: list[tuple[int, float]] = []
        for piece in (piece for piece in pieces if len(piece) >= MIN_BREAK_PHRASES):
            expected_s = stretch * starts_s[piece] + lags_s[path[piece[0]]]
            late_s = np.median(_nearest_s(dub_starts_s, expected_s) - stretch * starts_s[piece])
            offset_s = round(float(late_s), 3) if abs(late_s) > MIN_OFFSET_S else 0.0
            if not offsets_s or abs(offset_s - offsets_s[-1][1]) >= MIN_BREAK_S:
                offsets_s.append((int(piece[0]), offset_s))
        if len(offsets_s) > 1 and total > max(best, MIN_NATS_PER_PHRASE * len(path)):
            breaks = (
                Break(_gap_before_s(starts_s[first], source), round(after_s - before_s, 3))
                for (_, before_s), (first, after_s) in pairwise(offsets_s)
            )
            best, found = total, Alignment(offsets_s[0][1], stretch, tuple(breaks))
    return found


def _gap_before_s(start_s: Seconds, speech: Sequence[Span]) -> Seconds:
    return float(start_s + max(burst.end_s for burst in speech if burst.start_s < start_s)) / 2


def _nearest_s(sorted_s: Times, wanted_s: Times) -> Times:
    after = np.searchsorted(sorted_s, wanted_s).clip(1, len(sorted_s) - 1)
    return sorted_s[after - (wanted_s - sorted_s[after - 1] < sorted_s[after] - wanted_s)]


def _best_match(
    source: Sequence[Span], dub: Sequence[Span], stretches: Iterable[float]
) -> tuple[float, Alignment]:
    from scipy import fft

    count = round(max(source[-1].end_s, dub[-1].end_s) * (1 + MAX_STRETCH) / HOP_S) + 1
    reach = min(count - 1, round(MAX_OFFSET_S / HOP_S))
    size, lags = fft.next_fast_len(count + reach, real=True), np.arange(-reach, reach + 1)

    def spectrum(speech: Sequence[Span], stretch: float) -> NDArray[np.complex64]:
        spans = [Span(span.start_s * stretch, span.end_s * stretch) for span in speech]
        pattern = mask_of(spans, round(spans[-1].end_s / HOP_S) + 1, HOP_S).astype(np.float32)
        pattern[round(spans[0].start_s / HOP_S) :] -= pattern.mean()
        return fft.rfft(pattern / (np.linalg.norm(pattern) + 1e-9), size)

    given, best = spectrum(dub, 1.0), (-1.0, Alignment())
    for stretch in (1.0, *stretches):
        matches = fft.irfft(given * spectrum(source, stretch).conj(), size)[lags]
        matches -= MOVE_MARGIN * (np.minimum(1, np.abs(lags) * HOP_S / 5) + (stretch != 1))
        if matches.max() > best[0]:
            best = (float(matches.max()), Alignment(float(lags[matches.argmax()] * HOP_S), stretch))
    return best


def _paired(source_s: Times, dub_s: Times, rough: Alignment) -> tuple[Times, Times]:
    """The source's phrases that the dub answers, and how much later it starts each."""
    expected_s = rough.offset_s + rough.stretch * source_s
    nearest_s = _nearest_s(dub_s, expected_s)
    paired = np.abs(nearest_s - expected_s) <= MAX_PAIRED_S
    return source_s[paired], (nearest_s - source_s)[paired]


def _fit(times_s: Times, late_s: Times) -> Alignment:
    """The simplest account that the phrases bear out: none, an offset, a known drift, any drift."""
    half = len(times_s) // 2
    slope = float(np.median((late_s[-half:] - late_s[:half]) / (times_s[-half:] - times_s[:half])))
    # A few phrases can agree by chance more closely than the frames that time them.
    scatter_s = max(0.02, robust_spread(late_s - slope * times_s))
    # A median is a quarter less sure than a mean, and the scatter of a few is itself unsure.
    error_s = STANDARD_ERRORS * (1.25 + 3 / len(times_s)) * scatter_s / np.sqrt(len(times_s))
    slope_error = max(error_s / times_s.std(), MIN_DRIFT_S / np.ptp(times_s))
    known = min((stretch - 1 for stretch in KNOWN_STRETCHES), key=lambda each: abs(each - slope))
    if abs(slope) <= slope_error:
        slope = 0.0
    elif abs(slope - known) <= slope_error:
        slope = known
    else:
        error_s *= 2  # the start of a line whose slope is also a guess
    offset_s = float(np.median(late_s - slope * times_s))
    is_real = abs(offset_s) > max(MIN_OFFSET_S, error_s)
    return Alignment(round(offset_s, 3) if is_real else 0.0, 1 + slope)


def steadied(found: Alignment, earlier: Iterable[Alignment], duration_s: Seconds) -> Alignment:
    """An earlier delivery's alignment if one hardly differs, or else the one that was found."""

    def is_same(other: Alignment) -> bool:
        ends = (Span(0.0, 0.0), Span(duration_s, duration_s))
        apart_s = math.hypot(*(found.in_dub(s).start_s - other.in_dub(s).start_s for s in ends))
        if len(found.breaks) != len(other.breaks):
            return False
        moved = np.abs(np.subtract(found.breaks, other.breaks)).reshape(-1, 2)
        return apart_s <= SAME_ALIGNMENT_S and bool((moved <= (1.0, SAME_ALIGNMENT_S)).all())

    return found if found == Alignment() else next(filter(is_same, earlier), found)


def sync_findings(
    alignment: Alignment, speech: tuple[Span, ...], limits: ProgrammeLimits
) -> Iterator[Finding]:
    """`speech` is the source's. Each finding lies where it is easiest to hear."""
    offset_s, stretch = alignment.offset_s, alignment.stretch
    limit_s = _limit_s(offset_s, limits)
    if abs(offset_s) > limit_s:
        first_s = speech[0].start_s * stretch
        yield new_finding(
            "offset",
            Span(*sorted((first_s, first_s + offset_s))),
            _severity(offset_s, limit_s),
            0.95,
            f"The {'track starts' if alignment.breaks else 'whole track is'} {_amount(offset_s)}. "
            "Its lines were judged with that taken out.",
            {"offset_s": offset_s},
        )
    # Steps that are each too small to report add up, until together they are not.
    told_s = offset_s
    for at_s, step_s in alignment.breaks:
        after_s = alignment.at(at_s).offset_s
        is_out = any(abs(s) > _limit_s(s, limits) for s in (told_s, after_s))
        if is_out and abs(moved_s := after_s - told_s) >= MIN_OFFSET_S:
            told_s, start_s = after_s, after_s - step_s + stretch * at_s
            how = "jumps" if abs(moved_s - step_s) < MIN_OFFSET_S / 4 else "has slipped in steps"
            then = _amount(after_s) if abs(after_s) >= MIN_OFFSET_S else "in sync"
            yield new_finding(
                "sync_break",
                Span(start_s, start_s + max(0.0, step_s)),
                _severity(after_s, _limit_s(after_s, limits)),
                0.95,
                f"The sync {how} by {abs(moved_s):.2f} s here, and the track is then {then}. "
                "Its lines were judged with that taken out.",
                {"step_s": moved_s, "offset_s": after_s},
            )
    drift_s = (stretch - 1) * speech[-1].end_s
    if abs(drift_s) > limits.max_drift_s:
        last_s = drift_s + alignment.at(speech[-1].end_s).offset_s
        known = (name for each, name in KNOWN_STRETCHES.items() if abs(each - stretch) < 1e-9)
        cause = next((f", as {name} would" for name in known), "")
        yield new_finding(
            "drift",
            alignment.in_dub(speech[-1]),
            _severity(drift_s, limits.max_drift_s),
            0.95,
            f"The track runs {abs(1 / stretch - 1):.2%} {'slow' if stretch > 1 else 'fast'}{cause}"
            f", and by the last line is {_amount(last_s)}. Its lines were judged with "
            "that taken out.",
            {"speed_ratio": 1 / stretch, "drift_s": drift_s},
        )


def _limit_s(late_s: Seconds, limits: ProgrammeLimits) -> Seconds:
    return limits.max_late_s if late_s > 0 else limits.max_early_s


def _severity(error_s: Seconds, limit_s: Seconds) -> Severity:
    return "critical" if abs(error_s) > 2 * limit_s else "major"


def _amount(late_s: Seconds) -> str:
    size = f"{abs(late_s) * 1000:.0f} ms" if abs(late_s) < 1 else f"{abs(late_s):.2f} s"
    return f"{size} {'late' if late_s > 0 else 'early'}"
