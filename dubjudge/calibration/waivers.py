"""Learn cut points from the findings that reviewers confirmed and waived.

A cut is on `confidence`. Of what a run stores, it alone rises with every check's score, and
neither a profile, an audit's context nor an earlier calibration changes it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dubjudge.calibration.validation import CutPointResult
from dubjudge.core.files import printable
from dubjudge.core.findings import Finding
from dubjudge.judges.acoustic.calibration import (
    MAX_CUT,
    MEASURED,
    Cuts,
    CutSeverity,
    is_under_cut,
    was_lowered,
)
from dubjudge.report.facts import counted
from dubjudge.store.rulings import Ruling

# The cut is the second highest of n lines, so that one line waived for a reason of its own does
# not set it. A further false alarm lies under it (n - 1) times in (n + 1): two in three from five.
MIN_WAIVED_LINES = 5

_EFFECTS: dict[CutSeverity, str] = {"major": "become minor", "minor": "are left out"}


class Learnt(NamedTuple):
    cut_points: dict[str, Cuts]
    results: dict[str, CutPointResult]  # of each kind that has a decision


def learn_cut_points(rulings: Iterable[Ruling]) -> Learnt:
    """The rulings may be of several runs. One that was carried between them counts once."""
    in_order = sorted(rulings, key=lambda each: (each.sequence, each.finding is not None))
    latest = {each.key: each for each in in_order}
    by_kind: dict[str, list[Ruling]] = defaultdict(list)
    for ruling in latest.values():
        is_measured = ruling.finding is None or ruling.finding.origin in MEASURED
        if ruling.action != "reopen" and is_measured:
            by_kind[ruling.kind].append(ruling)
    results = {kind: _learn(kind, by_kind[kind]) for kind in sorted(by_kind)}
    return Learnt({kind: each.cuts for kind, each in results.items() if each.cuts}, results)


def _learn(kind: str, rulings: Sequence[Ruling]) -> CutPointResult:
    waived, confirmed = ([r for r in rulings if r.action == a] for a in ("waive", "confirm"))
    # A confirmed finding whose confidence is lost may have been the faintest of all.
    holder = min(
        (each for each in confirmed if each.severity != "critical"),
        key=lambda each: each.finding.confidence if each.finding else 0.0,
        default=None,
    )
    ceiling = math.inf if holder is None else holder.finding.confidence if holder.finding else 0.0
    heard = [(each.line, finding) for each in waived if (finding := _as_measured(each))]

    cuts: Cuts = {}
    reasons = []
    for severity, effect in _EFFECTS.items():
        if own := [(line, f.confidence) for line, f in heard if f.severity == severity]:
            cut, outcome = _place_cut(own, ceiling, effect)
            cuts |= {} if cut is None else {severity: cut}
            reasons.append(f"{severity.title()} findings {outcome}")
    tunable = [finding for _, finding in heard if finding.severity != "critical"]
    if holder and any(finding.confidence >= ceiling for finding in tunable):
        at = f"at {ceiling:.2f}" if holder.finding else "whose confidence was not kept"
        reasons.append(f"The confirmed {printable(holder.where)}, {at}, holds the cut.")
    if certain := sum(finding.confidence > MAX_CUT for finding in tunable):
        reasons.append(
            f"The judge is certain of {certain} of the waived, and no cut reaches those, since a "
            "gross fault gets the same confidence. A profile can lower the whole kind."
        )
    if any(each.severity == "critical" for each in waived):
        reasons.append("A critical finding is never lowered.")
    if lost := len(waived) - len(heard):
        reasons.append(f"The run no longer holds {counted(lost, 'waived finding')}.")
    if kind == "unassessed":
        cuts, reasons = {}, ["What could not be assessed always needs a listener."]

    def quietened(decided: Iterable[Ruling]) -> int:
        return sum(is_under_cut(f, {kind: cuts}) for f in map(_as_measured, decided) if f)

    return CutPointResult(
        cuts=cuts,
        reason=" ".join(reasons) or "None was waived.",
        waived=len(waived),
        confirmed=len(confirmed),
        waived_quietened=quietened(waived),
        confirmed_quietened=quietened(confirmed),
    )


def _as_measured(ruling: Ruling) -> Finding | None:
    """The finding with the severity that it would have had without cut points."""
    if (finding := ruling.finding) is None:
        return None
    is_lowered = ruling.severity == "minor" and was_lowered(finding)
    severity = "major" if is_lowered else ruling.severity
    return finding.model_copy(update={"severity": severity, "evidence": {}})


def _place_cut(
    waived: Sequence[tuple[object, float]], ceiling: float, effect: str
) -> tuple[float | None, str]:
    """From each waiver's line and confidence: a cut below `ceiling` or None, and the words."""
    under = sorted((pair for pair in waived if pair[1] < ceiling), key=lambda pair: pair[1])
    by_line = sorted(dict(under).values())  # each line's highest
    if len(by_line) < MIN_WAIVED_LINES:
        below = " below every confirmed finding" if len(under) < len(waived) else ""
        return None, (
            f"have too few waivers: a cut needs them on {MIN_WAIVED_LINES} lines{below}, "
            f"and has {len(by_line)}."
        )
    cut = min(by_line[-2], MAX_CUT)
    if cut < by_line[0] or by_line[0] == by_line[-1]:
        return None, "stay as they are: their confidence does not tell slight ones from grave."
    return cut, f"with a confidence up to {cut:.2f} {effect}."
