"""The offset and drift of a dub track, from when the two tracks speak.

The words and voices differ, so only the pattern of speech and silence is compared: first as a
whole, then by where each phrase starts.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dubjudge.audio.frames import mask_of
from dubjudge.core.findings import Finding, Severity
from dubjudge.core.spans import Seconds, Span, merge_spans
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
PHRASE_GAP_S = 0.6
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


@dataclass(frozen=True)
class Alignment:
    """What happens at `t` in the source happens at `offset_s + stretch * t` in the dub."""

    offset_s: Seconds = 0.0
    stretch: float = 1.0

    def in_dub(self, span: Span) -> Span:
        return Span(*(self.offset_s + self.stretch * edge_s for edge_s in span))

    def in_source(self, span: Span) -> Span:
        return Span(*((edge_s - self.offset_s) / self.stretch for edge_s in span))


def align(source: Sequence[Span], dub: Sequence[Span]) -> Alignment | None:
    """None if the tracks have too little speech in common to tell."""
    source_starts_s, dub_starts_s = _phrase_starts_s(source), _phrase_starts_s(dub)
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


def _phrase_starts_s(speech: Sequence[Span]) -> Times:
    return np.array([phrase.start_s for phrase in merge_spans(speech, PHRASE_GAP_S)])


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
    after = np.searchsorted(dub_s, expected_s).clip(1, len(dub_s) - 1)
    is_before = expected_s - dub_s[after - 1] < dub_s[after] - expected_s
    nearest_s = dub_s[after - is_before]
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
        whole = Span(0.0, duration_s)
        return math.dist(found.in_dub(whole), other.in_dub(whole)) <= SAME_ALIGNMENT_S

    return found if found == Alignment() else next(filter(is_same, earlier), found)


def sync_findings(
    alignment: Alignment, speech: tuple[Span, ...], limits: ProgrammeLimits
) -> Iterator[Finding]:
    """`speech` is the source's. Each finding lies where it is easiest to hear."""
    offset_s, stretch = alignment.offset_s, alignment.stretch
    limit_s = limits.max_late_s if offset_s > 0 else limits.max_early_s
    if abs(offset_s) > limit_s:
        first_s = speech[0].start_s * stretch
        yield new_finding(
            "offset",
            Span(*sorted((first_s, first_s + offset_s))),
            _severity(offset_s, limit_s),
            0.95,
            f"The whole track is {_amount(offset_s)}. Its lines were judged with that taken out.",
            {"offset_s": offset_s},
        )
    drift_s = (stretch - 1) * speech[-1].end_s
    if abs(drift_s) > limits.max_drift_s:
        known = (name for each, name in KNOWN_STRETCHES.items() if abs(each - stretch) < 1e-9)
        cause = next((f", as {name} would" for name in known), "")
        yield new_finding(
            "drift",
            alignment.in_dub(speech[-1]),
            _severity(drift_s, limits.max_drift_s),
            0.95,
            f"The track runs {abs(1 / stretch - 1):.2%} {'slow' if stretch > 1 else 'fast'}{cause}"
            f", and by the last line is {_amount(drift_s + offset_s)}. Its lines were judged with "
            "that taken out.",
            {"speed_ratio": 1 / stretch, "drift_s": drift_s},
        )


def _severity(error_s: Seconds, limit_s: Seconds) -> Severity:
    return "critical" if abs(error_s) > 2 * limit_s else "major"


def _amount(late_s: Seconds) -> str:
    size = f"{abs(late_s) * 1000:.0f} ms" if abs(late_s) < 1 else f"{abs(late_s):.2f} s"
    return f"{size} {'late' if late_s > 0 else 'early'}"
