"""A track's alignment as findings, each reported once."""

import math
from collections.abc import Iterable, Iterator

from dubjudge.core.findings import Finding, Severity
from dubjudge.core.spans import Seconds, Span
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.alignment import KNOWN_STRETCHES, Alignment
from dubjudge.programme.finding import new_finding

# A redelivery moves the estimate a little. Within this the old one stands, so that its unchanged
# lines are cut as before, and are recognised.
SAME_ALIGNMENT_S = 0.03


def steadied(found: Alignment, earlier: Iterable[Alignment], duration_s: Seconds) -> Alignment:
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
