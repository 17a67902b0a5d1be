"""How well verdicts on dubs agree with their labels.

Each row is first reduced to counts. Every figure is a ratio of summed counts, so resampling the
source lines gives its interval.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import DIMENSION_OF_KIND, DIMENSIONS, KINDS
from dubjudge.core.spans import Span
from dubjudge.core.verdict import Verdict, Winner
from dubjudge.evaluation import figures
from dubjudge.evaluation.figures import Estimate
from dubjudge.evaluation.metrics import (
    Counts,
    GroupedCounts,
    Numbers,
    Totals,
    accuracy,
    calibration_error,
    coincidences,
    estimate,
    exchange_lines,
    krippendorff_alpha,
    macro_f1,
    p_value,
    ratio,
    share,
    span_iou,
)
from dubjudge.evaluation.results import JudgedRow, mirrored
from dubjudge.formats.labelled import LABEL_NAMES, NO_FAULT, WINNERS, LabelledRow, majority
from dubjudge.runner.jobs import RowResult

ANSWERS = (*WINNERS, "unknown")
_TIE = WINNERS.index("tie")
_LOSER = {"A": "b", "B": "a"}
_BINS = 10
_MIN_CONFIDENCES = (0.0, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_MATTERS_OF_DEGREE = {name for name, kind in KINDS.items() if kind.is_matter_of_degree}


def measure(
    rows: Sequence[JudgedRow], seed: int, against: Sequence[JudgedRow] | None = None
) -> figures.Measures:
    """`against` holds the same rows with a second judge's results."""
    counts = _counts(rows)
    grouped = GroupedCounts(counts)
    totals = grouped.bootstrap(seed)
    headlines = _headlines(totals)
    used = totals.names_after("fault")
    kinds = [kind for kind in DIMENSION_OF_KIND if kind in used]
    kinds += sorted(used - set(kinds))
    return figures.Measures(
        rows=len(rows),
        source_lines=len(grouped.matrix),
        forced_choice_accuracy=estimate(*headlines["forced_choice_accuracy"]),
        overall=_agreement(totals, ["overall"]),
        all_dimensions=_agreement(totals, DIMENSIONS),
        dimensions={name: _agreement(totals, [name]) for name in DIMENSIONS},
        overall_confidence=_confidence(totals, "overall"),
        dimension_confidence=_confidence(totals, "dimensions"),
        swap=_swap(totals),
        all_faults=_faults(totals, kinds, estimate(*headlines["caught"])),
        faults={kind: _faults(totals, [kind]) for kind in kinds},
        clean=_clean(totals),
        paired=None if against is None else _paired(counts, _counts(against), seed),
    )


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


def _counts(rows: Sequence[JudgedRow]) -> list[tuple[str, Counts]]:
    return [(each.labelled.group, _count_winners(each) | _count_faults(each)) for each in rows]


def _count_winners(row: JudgedRow) -> Counts:
    """Winners against the labels, with A and B swapped, and among the listeners."""
    counts: Counts = defaultdict(float)
    for name, label in row.labelled.labels.items():
        answer = _winner(row.result, name)
        counts["confusion", name, label, answer] += 1
        if name != "overall":
            confidence = _probability(row.result, name, answer)
            _count_confidence(counts, "dimensions", confidence, answer == label)
        elif label != "tie":
            _count_forced_choice(counts, row.result, label)
    if row.swapped is not None:
        _count_swap(counts, row.result, row.swapped)
    for name, votes in row.labelled.votes.items():
        _count_listeners(counts, name, votes)
    return counts


def _winner(result: RowResult, name: str) -> Winner:
    if not isinstance(result, Verdict):
        return "unknown"
    return result.overall.winner if name == "overall" else getattr(result.dimensions, name).winner


def _probability(result: RowResult, name: str, answer: str) -> float | None:
    if not isinstance(result, Verdict):
        return None
    return getattr(getattr(result.dimensions, name).probabilities, answer, None)


def _count_forced_choice(counts: Counts, result: RowResult, label: str) -> None:
    if not isinstance(result, Verdict):
        _count_confidence(counts, "overall", None, False)
        return
    p_a = result.overall.p_a
    is_right = p_a > 0.5 if label == "A" else p_a < 0.5
    # Rounded, since 1 - 0.07 falls just short of 0.93.
    confidence = round(max(p_a, 1 - p_a), 9)
    _count_confidence(counts, "overall", confidence, is_right, is_toss=p_a == 0.5)


def _count_confidence(
    counts: Counts, scope: str, confidence: float | None, is_right: bool, is_toss: bool = False
) -> None:
    """An answer with no probability is the first to be dropped, and has no calibration."""
    for threshold in _MIN_CONFIDENCES:
        if (confidence or 0.0) >= threshold:
            counts["kept", scope, threshold] += 1
            counts["kept right", scope, threshold] += is_right
    if confidence is not None:
        index = min(int(confidence * _BINS), _BINS - 1)
        counts["bin", scope, "answers", index] += 1
        counts["bin", scope, "confidence", index] += confidence
        # Exactly 0.5 chooses nothing, but as a probability it is perfectly calibrated.
        counts["bin", scope, "right", index] += 0.5 if is_toss else is_right


def _count_swap(counts: Counts, result: RowResult, swapped: RowResult) -> None:
    counts["swap", "rows"] += 1
    counts["swap", "dimensions"] += len(DIMENSIONS)
    if not (isinstance(result, Verdict) and isinstance(swapped, Verdict)):
        return
    for name in LABEL_NAMES:
        scope = "overall" if name == "overall" else "dimensions"
        counts["mirrored", scope] += mirrored(_winner(result, name)) == _winner(swapped, name)
    counts["swap", "judged"] += 1
    counts["swap", "shift"] += abs(result.overall.p_a + swapped.overall.p_a - 1)


def _count_listeners(counts: Counts, name: str, votes: dict[str, int]) -> None:
    counts["panels", name] += 1
    for vote, listeners in votes.items():
        if listeners and (others := majority(votes | {vote: listeners - 1})):
            counts["listeners", name, others, vote] += listeners
    pairs = coincidences(np.array([votes.get(winner, 0) for winner in WINNERS], dtype=float))
    for (row, column), weight in np.ndenumerate(pairs):
        counts["coincidence", name, WINNERS[row], WINNERS[column]] += weight


def _count_faults(row: JudgedRow) -> Counts:
    """Faults found, placed in time, and raised against dubs that have none."""
    counts: Counts = defaultdict(float)
    clean = clean_sides(row.labelled)
    for side in clean:
        _count_clean(counts, row, side)
    # A fault is planted in a copy of the clean take, so a finding on both is one mistake.
    inherited = {finding.kind for side in clean for finding in _findings(row, side)}
    for side, kinds in known_faults(row.labelled).items():
        _count_faulty(counts, row, side, kinds)
        if not kinds <= _MATTERS_OF_DEGREE:
            for kind in {finding.kind for finding in _findings(row, side)} - kinds - inherited:
                counts["fault", kind, "wrongly named"] += 1
    return counts


def _findings(row: JudgedRow, side: str) -> tuple[Finding, ...]:
    dub = row.candidate(side)
    return dub.findings if dub else ()


def _count_clean(counts: Counts, row: JudgedRow, side: str) -> None:
    dub, findings = row.candidate(side), _findings(row, side)
    counts["clean", "dubs"] += 1
    counts["clean", dub.status if dub else "error"] += 1
    for kind, alarms in Counter(finding.kind for finding in findings).items():
        counts["fault", kind, "wrongly named"] += 1
        counts["fault", kind, "false alarms"] += alarms
    # A row in error raises no alarm, so its minutes would flatter the judge.
    if dub and side in row.speech_s:
        counts["clean", "timed"] += 1
        counts["clean", "speech_s"] += row.speech_s[side]
        counts["clean", "alarms"] += len(findings)
        counts["clean", "serious alarms"] += sum(f.severity != "minor" for f in findings)


def _count_faulty(counts: Counts, row: JudgedRow, side: str, kinds: set[str]) -> None:
    dub = row.candidate(side)
    is_caught = dub is not None and dub.status != "pass"
    if not kinds <= _MATTERS_OF_DEGREE:
        counts["faulty", "dubs"] += 1
        counts["faulty", "caught"] += is_caught
    for kind in kinds:
        found = [Span(f.start_s, f.end_s) for f in _findings(row, side) if f.kind == kind]
        counts["fault", kind, "dubs"] += 1
        counts["fault", kind, "caught"] += is_caught
        counts["fault", kind, "named"] += bool(found)
        for span in row.labelled.spans or ():
            if (span.candidate, span.kind) == (side, kind):
                truth = Span(span.start_s, span.end_s)
                counts["fault", kind, "spans"] += 1
                counts["fault", kind, "named spans"] += bool(found)
                counts["fault", kind, "iou"] += max((span_iou(truth, f) for f in found), default=0)


def _confusion(totals: Totals, names: Sequence[str]) -> Numbers:
    return totals.table(("confusion",), names, WINNERS, ANSWERS).sum(axis=1)


def _agreement(totals: Totals, names: Sequence[str]) -> figures.Agreement:
    confusion = _confusion(totals, names)
    labels, ties = confusion.sum(axis=(1, 2)), confusion[:, _TIE].sum(axis=1)
    right, right_ties = np.trace(confusion, axis1=1, axis2=2), confusion[:, _TIE, _TIE]
    return figures.Agreement(
        accuracy=estimate(accuracy(confusion), labels),
        winner_accuracy=share(right - right_ties, labels - ties),
        tie_accuracy=share(right_ties, ties),
        macro_f1=estimate(macro_f1(confusion), labels),
        judge_tie_rate=share(confusion[:, :, _TIE].sum(axis=1), labels),
        label_tie_rate=share(ties, labels),
        confusion={
            label: dict(zip(ANSWERS, map(round, row), strict=True))
            for label, row in zip(WINNERS, confusion[0].tolist(), strict=True)
        },
        listeners=_listeners(totals, names),
    )


def _listeners(totals: Totals, names: Sequence[str]) -> figures.ListenerAgreement | None:
    panels = totals.table(("panels",), names).sum(axis=1)
    if not panels[0]:
        return None
    confusion, coincidence = (
        totals.table((count,), names, WINNERS, WINNERS).sum(axis=1)
        for count in ("listeners", "coincidence")
    )
    votes = confusion.sum(axis=(1, 2))
    return figures.ListenerAgreement(
        accuracy=estimate(accuracy(confusion), votes),
        macro_f1=estimate(macro_f1(confusion), votes),
        alpha=estimate(krippendorff_alpha(coincidence), panels),
    )


def _confidence(totals: Totals, scope: str) -> figures.Confidence:
    answers, confidence, right = (
        totals.table(("bin", scope, count), range(_BINS))
        for count in ("answers", "confidence", "right")
    )
    error = calibration_error(answers, confidence, right)
    labels = totals["kept", scope, 0.0]
    return figures.Confidence(
        calibration_error=estimate(error, answers.sum(axis=1)),
        reliability=tuple(
            figures.ReliabilityBin(
                low=index / _BINS,
                high=(index + 1) / _BINS,
                confidence=round(confidence[0, index] / answers[0, index], 4),
                accuracy=share(right[:, index], answers[:, index]),
            )
            for index in range(_BINS)
            if answers[0, index]
        ),
        coverage=tuple(
            figures.CoveragePoint(
                min_confidence=least,
                coverage=share(totals["kept", scope, least], labels),
                accuracy=share(totals["kept right", scope, least], totals["kept", scope, least]),
            )
            for least in _MIN_CONFIDENCES
            if labels[0]
        ),
    )


def _swap(totals: Totals) -> figures.SwapConsistency | None:
    if not totals["swap", "rows"][0]:
        return None
    return figures.SwapConsistency(
        overall=share(totals["mirrored", "overall"], totals["swap", "rows"]),
        dimensions=share(totals["mirrored", "dimensions"], totals["swap", "dimensions"]),
        p_a_shift=share(totals["swap", "shift"], totals["swap", "judged"]),
    )


def _faults(
    totals: Totals, kinds: Sequence[str], caught: Estimate | None = None
) -> figures.FaultFigures:
    # A kind that the set never plants could only score 0, which would say nothing of the judge.
    planted = [kind for kind in kinds if totals["fault", kind, "dubs"][0]]

    def total(count: str, among: Sequence[str] = planted) -> Numbers:
        return sum((totals["fault", kind, count] for kind in among), start=totals[()])

    return figures.FaultFigures(
        precision=share(total("named"), total("named") + total("wrongly named")),
        recall=share(total("named"), total("dubs")),
        span_iou=share(total("iou"), total("spans")),
        span_iou_when_named=share(total("iou"), total("named spans")),
        caught=caught or share(total("caught"), total("dubs")),
        false_alarms=round(total("false alarms", kinds)[0]),
    )


def _clean(totals: Totals) -> figures.CleanFigures:
    minutes, timed = totals["clean", "speech_s"] / 60, totals["clean", "timed"]
    return figures.CleanFigures(
        passed=share(totals["clean", "pass"], totals["clean", "dubs"]),
        failed=share(totals["clean", "fail"], totals["clean", "dubs"]),
        speech_s=round(totals["clean", "speech_s"][0], 1),
        false_alarms_per_minute=estimate(ratio(totals["clean", "alarms"], minutes), timed),
        serious_false_alarms_per_minute=estimate(
            ratio(totals["clean", "serious alarms"], minutes), timed
        ),
    )


def _headlines(totals: Totals) -> dict[str, tuple[Numbers, Numbers]]:
    """The figures that two judges are compared on: each in every resample, with its count."""
    confusion = _confusion(totals, DIMENSIONS)
    labels = confusion.sum(axis=(1, 2))
    chosen, right = totals["kept", "overall", 0.0], totals["kept right", "overall", 0.0]
    faulty, clean = totals["faulty", "dubs"], totals["clean", "dubs"]
    return {
        "forced_choice_accuracy": (ratio(right, chosen), chosen),
        "dimension_accuracy": (accuracy(confusion), labels),
        "dimension_macro_f1": (macro_f1(confusion), labels),
        "caught": (ratio(totals["faulty", "caught"], faulty), faulty),
        "clean_pass": (ratio(totals["clean", "pass"], clean), clean),
    }


def _paired(
    ours: Sequence[tuple[str, Counts]], theirs: Sequence[tuple[str, Counts]], seed: int
) -> dict[str, figures.Difference]:
    keys = dict.fromkeys(key for _, counts in (*ours, *theirs) for key in counts)
    judges = GroupedCounts(ours, keys), GroupedCounts(theirs, keys)
    first, second = (_headlines(judge.bootstrap(seed)) for judge in judges)
    first_by_chance, second_by_chance = map(_headlines, exchange_lines(*judges, seed))
    return {
        name: figures.Difference(
            judge=estimate(values, count),
            against=estimate(second[name][0], count),
            difference=estimate(values - second[name][0], count),
            p_value=p_value(first_by_chance[name][0] - second_by_chance[name][0]),
        )
        for name, (values, count) in first.items()
    }
