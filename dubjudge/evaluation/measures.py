"""From rows' outcomes to figures with intervals."""

from collections.abc import Callable, Sequence

import numpy as np

from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
    DIMENSIONS,
)
from dubjudge.evaluation import figures, metrics
from dubjudge.evaluation.fault_counts import count_faults
from dubjudge.evaluation.figures import Estimate
from dubjudge.evaluation.metrics import Numbers, ratio
from dubjudge.evaluation.outcome import Outcome
from dubjudge.evaluation.resampling import (
    Counts,
    GroupedCounts,
    Totals,
    estimate,
    exchange_lines,
    p_value,
)
from dubjudge.evaluation.winner_counts import ANSWERS, BINS, MIN_CONFIDENCES, count_winners
from dubjudge.formats.labelled import WINNERS

_TIE = WINNERS.index("tie")


def measure(
    outcomes: Sequence[Outcome], seed: int, against: Sequence[Outcome] | None = None
) -> figures.Measures:
    """`against` is another judge's outcomes on the same rows."""
    counts = _counts(outcomes)
    grouped = GroupedCounts(counts)
    totals = grouped.bootstrap(seed)
    used = totals.names_after("fault")
    kinds = [kind for kind in DIMENSION_OF_KIND if kind in used]
    kinds += sorted(used - set(kinds))
    return figures.Measures(
        rows=len(outcomes),
        source_lines=len(grouped.matrix),
        forced_choice_accuracy=estimate(*_forced_choice(totals)),
        overall=_agreement(totals, ["overall"]),
        all_dimensions=_agreement(totals, DIMENSIONS),
        dimensions={name: _agreement(totals, [name]) for name in DIMENSIONS},
        overall_confidence=_confidence(totals, "overall"),
        dimension_confidence=_confidence(totals, "dimensions"),
        swap=_swap(totals),
        all_faults=_faults(totals, kinds, estimate(*_caught(totals))),
        faults={kind: _faults(totals, [kind]) for kind in kinds},
        clean=_clean(totals),
        paired=None if against is None else _paired(counts, _counts(against), seed),
    )


def _counts(outcomes: Sequence[Outcome]) -> list[tuple[str, Counts]]:
    return [(each.labelled.group, count_winners(each) | count_faults(each)) for each in outcomes]


def _share(part: Numbers, whole: Numbers) -> Estimate:
    return estimate(ratio(part, whole), whole)


def _confusion(totals: Totals, names: Sequence[str]) -> Numbers:
    return totals.table(("confusion",), names, WINNERS, ANSWERS).sum(axis=1)


def _agreement(totals: Totals, names: Sequence[str]) -> figures.Agreement:
    confusion = _confusion(totals, names)
    labels, ties = confusion.sum(axis=(1, 2)), confusion[:, _TIE].sum(axis=1)
    right, right_ties = np.trace(confusion, axis1=1, axis2=2), confusion[:, _TIE, _TIE]
    return figures.Agreement(
        accuracy=estimate(metrics.accuracy(confusion), labels),
        winner_accuracy=_share(right - right_ties, labels - ties),
        tie_accuracy=_share(right_ties, ties),
        macro_f1=estimate(metrics.macro_f1(confusion), labels),
        judge_tie_rate=_share(confusion[:, :, _TIE].sum(axis=1), labels),
        label_tie_rate=_share(ties, labels),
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
        accuracy=estimate(metrics.accuracy(confusion), votes),
        macro_f1=estimate(metrics.macro_f1(confusion), votes),
        alpha=estimate(metrics.krippendorff_alpha(coincidence), panels),
    )


def _confidence(totals: Totals, scope: str) -> figures.Confidence:
    answers, confidence, right = (
        totals.table(("bin", scope, count), range(BINS))
        for count in ("answers", "confidence", "right")
    )
    error = metrics.calibration_error(answers, confidence, right)
    labels = totals["kept", scope, 0.0]
    return figures.Confidence(
        calibration_error=estimate(error, answers.sum(axis=1)),
        reliability=tuple(
            figures.ReliabilityBin(
                low=index / BINS,
                high=(index + 1) / BINS,
                confidence=round(confidence[0, index] / answers[0, index], 4),
                accuracy=_share(right[:, index], answers[:, index]),
            )
            for index in range(BINS)
            if answers[0, index]
        ),
        coverage=tuple(
            figures.CoveragePoint(
                min_confidence=least,
                coverage=_share(totals["kept", scope, least], labels),
                accuracy=_share(totals["kept right", scope, least], totals["kept", scope, least]),
            )
            for least in MIN_CONFIDENCES
            if labels[0]
        ),
    )


def _swap(totals: Totals) -> figures.SwapConsistency | None:
    if not totals["swap", "rows"][0]:
        return None
    return figures.SwapConsistency(
        overall=_share(totals["mirrored", "overall"], totals["swap", "rows"]),
        dimensions=_share(totals["mirrored", "dimensions"], totals["swap", "dimensions"]),
        p_a_shift=_share(totals["swap", "shift"], totals["swap", "judged"]),
    )


def _faults(
    totals: Totals, kinds: Sequence[str], caught: Estimate | None = None
) -> figures.FaultFigures:
    # A kind that the set never plants could only score 0, which would say nothing of the judge.
    planted = [kind for kind in kinds if totals["fault", kind, "dubs"][0]]

    def total(count: str, among: Sequence[str] = planted) -> Numbers:
        return sum((totals["fault", kind, count] for kind in among), start=totals[()])

    return figures.FaultFigures(
        precision=_share(total("named"), total("named") + total("wrongly named")),
        recall=_share(total("named"), total("dubs")),
        span_iou=_share(total("iou"), total("spans")),
        span_iou_when_named=_share(total("iou"), total("named spans")),
        caught=caught or _share(total("caught"), total("dubs")),
        false_alarms=round(total("false alarms", kinds)[0]),
    )


def _clean(totals: Totals) -> figures.CleanFigures:
    minutes, timed = totals["clean", "speech_s"] / 60, totals["clean", "timed"]
    return figures.CleanFigures(
        passed=estimate(*_clean_pass(totals)),
        failed=_share(totals["clean", "fail"], totals["clean", "dubs"]),
        speech_s=round(totals["clean", "speech_s"][0], 1),
        false_alarms_per_minute=estimate(ratio(totals["clean", "alarms"], minutes), timed),
        serious_false_alarms_per_minute=estimate(
            ratio(totals["clean", "serious alarms"], minutes), timed
        ),
    )


# A figure in every resample, and the number of items under it.
Statistic = Callable[[Totals], tuple[Numbers, Numbers]]


def _rate(part: tuple[object, ...], whole: tuple[object, ...]) -> Statistic:
    return lambda totals: (ratio(totals[part], totals[whole]), totals[whole])


def _over_dimensions(metric: Callable[[Numbers], Numbers]) -> Statistic:
    def statistic(totals: Totals) -> tuple[Numbers, Numbers]:
        confusion = _confusion(totals, DIMENSIONS)
        return metric(confusion), confusion.sum(axis=(1, 2))

    return statistic


_forced_choice = _rate(("kept right", "overall", 0.0), ("kept", "overall", 0.0))
_caught = _rate(("faulty", "caught"), ("faulty", "dubs"))
_clean_pass = _rate(("clean", "pass"), ("clean", "dubs"))
_PAIRED: dict[str, Statistic] = {
    "forced_choice_accuracy": _forced_choice,
    "dimension_accuracy": _over_dimensions(metrics.accuracy),
    "dimension_macro_f1": _over_dimensions(metrics.macro_f1),
    "caught": _caught,
    "clean_pass": _clean_pass,
}


def _paired(
    ours: Sequence[tuple[str, Counts]], theirs: Sequence[tuple[str, Counts]], seed: int
) -> dict[str, figures.Difference]:
    keys = dict.fromkeys(key for _, counts in (*ours, *theirs) for key in counts)
    judges = GroupedCounts(ours, keys), GroupedCounts(theirs, keys)
    resampled = [judge.bootstrap(seed) for judge in judges]
    exchanged = exchange_lines(*judges, seed)
    differences = {}
    for name, statistic in _PAIRED.items():
        (first, count), (second, _) = map(statistic, resampled)
        (first_by_chance, _), (second_by_chance, _) = map(statistic, exchanged)
        differences[name] = figures.Difference(
            judge=estimate(first, count),
            against=estimate(second, count),
            difference=estimate(first - second, count),
            p_value=p_value(first_by_chance - second_by_chance),
        )
    return differences
