"""How well ratings under a rubric agree with their labels: winners, scores, gates and defects."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from dubjudge.core.ratings import OVERALL, Preference
from dubjudge.core.spans import Span
from dubjudge.evaluation import figures
from dubjudge.evaluation.metrics import (
    Counts,
    GroupedCounts,
    Key,
    Numbers,
    Totals,
    bootstrap_correlations,
    estimate,
    ratio,
    share,
    union_iou,
)
from dubjudge.evaluation.results import NOT_STATED, RatedRow
from dubjudge.formats.published.labels import LabelledDefect
from dubjudge.judges.rubrics.rubric import Rubric


def measure(rows: Sequence[RatedRow], rubric: Rubric, seed: int) -> figures.RubricMeasures:
    defect_names = {name for row in rows for name in row.labels.defects}
    grouped = GroupedCounts((each.group, _count(each, defect_names)) for each in rows)
    totals = grouped.bootstrap(seed)
    averaged = [
        name for name, each in rubric.dimensions.items() if each.averaged or name == OVERALL
    ]
    dimensions, mean = _correlations(rows, score_names(rubric), averaged, seed)
    return figures.RubricMeasures(
        rows=len(rows),
        groups=len(grouped.matrix),
        preferences=_preferences(totals),
        dimensions=dimensions,
        mean_correlation=mean,
        gates=_gates(totals),
        defects=_defects(totals),
    )


def score_names(rubric: Rubric) -> list[str]:
    return list(dict.fromkeys([*rubric.dimensions, OVERALL]))


def _count(row: RatedRow, defect_names: Collection[str]) -> Counts:
    """`defect_names` are all that the set labels. A row in error answers `unknown` to all."""
    counts: Counts = defaultdict(float)

    def tally(key: Key, hit: float) -> None:
        counts[(*key, "asked")] += 1
        counts[(*key, "hit")] += hit

    labels, result, rating = row.labels, row.result, row.rating
    winner, p_a = (
        (result.winner, result.p_a) if isinstance(result, Preference) else ("unknown", 0.5)
    )
    if labels.winner == "tie":
        tally(("ties",), winner == "tie")
    elif labels.winner:
        tally(("winners",), winner == labels.winner)
        tally(("subset", labels.subset or NOT_STATED), winner == labels.winner)
        tally(("forced",), p_a > 0.5 if labels.winner == "A" else p_a < 0.5)
        counts["answered", winner] += 1

    for name, passed in labels.gates.items():
        is_right = rating is not None and rating.gates.get(name) == passed
        tally(("gate", name), is_right)
        if not passed:
            tally(("rejections", name), is_right)

    absent = {
        name: LabelledDefect((name,), False) for name in defect_names if labels.lists_every_defect
    }
    for name, defect in {**absent, **labels.defects}.items():
        findings = rating.findings if rating else ()
        found = [Span(each.start_s, each.end_s) for each in findings if each.kind in defect.kinds]
        counts["defect", name] += 1
        if defect.is_present:
            tally(("recall", name), bool(found))
        if found:
            tally(("precision", name), defect.is_present)
        if defect.spans:
            tally(("iou", name), union_iou(defect.spans, found))
    return counts


def _preferences(totals: Totals) -> figures.Preferences | None:
    decided = totals["winners", "asked"]
    if not decided[0] and not totals["ties", "asked"][0]:
        return None
    subsets = sorted(totals.names_after("subset"))
    shares = [ratio(totals["subset", s, "hit"], totals["subset", s, "asked"]) for s in subsets]
    return figures.Preferences(
        accuracy=_hit_rate(totals, "winners"),
        macro_accuracy=estimate(np.mean(shares or [decided * np.nan], axis=0), decided),
        forced_choice_accuracy=_hit_rate(totals, "forced"),
        by_subset={subset: _hit_rate(totals, "subset", subset) for subset in subsets},
        answered_tie=round(totals["answered", "tie"][0]),
        answered_unknown=round(totals["answered", "unknown"][0]),
        tie_accuracy=_hit_rate(totals, "ties"),
    )


def _gates(totals: Totals) -> dict[str, figures.GateAgreement]:
    return {
        name: figures.GateAgreement(
            accuracy=_hit_rate(totals, "gate", name),
            rejections_caught=_hit_rate(totals, "rejections", name),
        )
        for name in sorted(totals.names_after("gate"))
    }


def _defects(totals: Totals) -> dict[str, figures.Detection]:
    def f1(name: str) -> figures.Estimate:
        either = totals["recall", name, "asked"] + totals["precision", name, "asked"]
        return estimate(ratio(2 * totals["recall", name, "hit"], either), totals["defect", name])

    return {
        name: figures.Detection(
            f1=f1(name),
            precision=_hit_rate(totals, "precision", name),
            recall=_hit_rate(totals, "recall", name),
            span_iou=_hit_rate(totals, "iou", name),
        )
        for name in sorted(totals.names_after("defect"))
    }


def _hit_rate(totals: Totals, *key: str) -> figures.Estimate:
    return share(totals[(*key, "hit")], totals[(*key, "asked")])


def _correlations(
    rows: Sequence[RatedRow], names: Sequence[str], averaged: Collection[str], seed: int
) -> tuple[dict[str, figures.Correlation], figures.Correlation | None]:
    """Each of `names` that has labels, and the mean over those of them that are `averaged`."""
    groups = {group: place for place, group in enumerate(sorted({row.group for row in rows}))}
    found: dict[str, figures.Correlation] = {}
    draws: dict[str, Numbers] = {}
    for name in names:
        labelled = [each for each in rows if name in each.labels.scores]
        points = [
            (groups[each.group], each.labels.scores[name], score)
            for each in labelled
            if each.rating and (score := each.rating.scores.get(name)) is not None
        ]
        if labelled:  # every dimension gets the same resamples, so their mean has an interval too
            draws[name] = bootstrap_correlations(np.array(points).reshape(-1, 3), len(groups), seed)
            found[name] = _correlation(draws[name], len(points), len(labelled) - len(points))
    counted = [name for name in found if name in averaged]
    if len(counted) < 2:
        return found, None
    # One dimension with no figure leaves the mean without one, or failing would raise it.
    mean = np.mean([draws[name] for name in counted], axis=0)
    count = max(found[name].pearson.n for name in counted)
    return found, _correlation(mean, count, max(found[name].unscored for name in counted))


def _correlation(draws: Numbers, rows: int, unscored: int) -> figures.Correlation:
    linear, by_rank = (estimate(each, np.array([rows])) for each in draws)
    return figures.Correlation(pearson=linear, spearman=by_rank, unscored=unscored)
