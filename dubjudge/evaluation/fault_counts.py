"""One row's counts on faults: found, placed, and raised against dubs that have none."""

from collections import Counter, defaultdict

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
    KINDS,
)
from dubjudge.core.spans import Span
from dubjudge.evaluation.metrics import span_iou
from dubjudge.evaluation.outcome import Outcome
from dubjudge.evaluation.resampling import Counts
from dubjudge.formats.labelled import NO_FAULT, LabelledRow

_MATTERS_OF_DEGREE = {name for name, kind in KINDS.items() if kind.is_matter_of_degree}
_LOSER = {"A": "b", "B": "a"}


def known_faults(labelled: LabelledRow) -> dict[str, set[str]]:
    """The kinds of fault in each side that is known to have one."""
    faults: dict[str, set[str]] = {}
    for span in labelled.spans or ():
        faults.setdefault(span.candidate, set()).add(span.kind)
    kind = labelled.fault
    if kind and kind != NO_FAULT and not any(kind in kinds for kinds in faults.values()):
        labels = labelled.labels
        winner = labels.get(DIMENSION_OF_KIND.get(kind, "overall")) or labels.get("overall", "")
        if side := _LOSER.get(winner) if labelled.row.b else "a":
            faults.setdefault(side, set()).add(kind)
    return faults


def clean_sides(labelled: LabelledRow) -> list[str]:
    """In a row that lists its faults, the sides that have none and lose on no label."""
    sides, faults = "ab" if labelled.row.b else "a", known_faults(labelled)
    if labelled.fault is None and labelled.spans is None:
        return []
    if labelled.fault in _MATTERS_OF_DEGREE or (
        labelled.fault not in (None, NO_FAULT) and not faults
    ):
        return []
    losers = {_LOSER.get(winner) for winner in labelled.labels.values()}
    return [side for side in sides if side not in faults and side not in losers]


def count_faults(outcome: Outcome) -> Counts:
    counts: Counts = defaultdict(float)
    clean = clean_sides(outcome.labelled)
    for side in clean:
        _count_clean(counts, outcome, side)
    # A fault is planted in a copy of the clean take, so a finding on both is one mistake.
    inherited = {finding.kind for side in clean for finding in _findings(outcome, side)}
    for side, kinds in known_faults(outcome.labelled).items():
        _count_faulty(counts, outcome, side, kinds)
        if not kinds <= _MATTERS_OF_DEGREE:
            for kind in {finding.kind for finding in _findings(outcome, side)} - kinds - inherited:
                counts["fault", kind, "wrongly named"] += 1
    return counts


def _findings(outcome: Outcome, side: str) -> tuple[Finding, ...]:
    dub = outcome.candidate(side)
    return dub.findings if dub else ()


def _count_clean(counts: Counts, outcome: Outcome, side: str) -> None:
    dub, findings = outcome.candidate(side), _findings(outcome, side)
    counts["clean", "dubs"] += 1
    counts["clean", dub.status if dub else "error"] += 1
    for kind, alarms in Counter(finding.kind for finding in findings).items():
        counts["fault", kind, "wrongly named"] += 1
        counts["fault", kind, "false alarms"] += alarms
    # A row in error raises no alarm, so its minutes would flatter the judge.
    if dub and side in outcome.speech_s:
        counts["clean", "timed"] += 1
        counts["clean", "speech_s"] += outcome.speech_s[side]
        counts["clean", "alarms"] += len(findings)
        counts["clean", "serious alarms"] += sum(f.severity != "minor" for f in findings)


def _count_faulty(counts: Counts, outcome: Outcome, side: str, kinds: set[str]) -> None:
    dub = outcome.candidate(side)
    is_caught = dub is not None and dub.status != "pass"
    if not kinds <= _MATTERS_OF_DEGREE:
        counts["faulty", "dubs"] += 1
        counts["faulty", "caught"] += is_caught
    for kind in kinds:
        found = [Span(f.start_s, f.end_s) for f in _findings(outcome, side) if f.kind == kind]
        counts["fault", kind, "dubs"] += 1
        counts["fault", kind, "caught"] += is_caught
        counts["fault", kind, "named"] += bool(found)
        for span in outcome.labelled.spans or ():
            if (span.candidate, span.kind) == (side, kind):
                truth = Span(span.start_s, span.end_s)
                counts["fault", kind, "spans"] += 1
                counts["fault", kind, "named spans"] += bool(found)
                counts["fault", kind, "iou"] += max((span_iou(truth, f) for f in found), default=0)
