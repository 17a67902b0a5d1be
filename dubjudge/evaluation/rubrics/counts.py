"""The measures that come from summed counts: winners, gates and defects."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from dubjudge.core.ratings import Preference
from dubjudge.core.spans import Span, merge_spans, total_s
from dubjudge.evaluation.figures import Estimate
from dubjudge.evaluation.metrics import MIN_SPAN_S, ratio, widened
from dubjudge.evaluation.resampling import Counts, Key, Totals, estimate
from dubjudge.evaluation.rubrics.figures import Detection, GateAgreement, Preferences
from dubjudge.evaluation.rubrics.outcome import Outcome
from dubjudge.formats.published.labels import LabelledDefect

NO_SUBSET = "not stated"


def count(outcome: Outcome, defect_names: Collection[str]) -> Counts:
    """`defect_names` are all that the set labels. A row in error answers `unknown` to all."""
    counts: Counts = defaultdict(float)

    def tally(key: Key, hit: float) -> None:
        counts[(*key, "asked")] += 1
        counts[(*key, "hit")] += hit

    labels, result, rating = outcome.labels, outcome.result, outcome.rating
    winner, p_a = (
        (result.winner, result.p_a) if isinstance(result, Preference) else ("unknown", 0.5)
    )
    if labels.winner == "tie":
        tally(("ties",), winner == "tie")
    elif labels.winner:
        tally(("winners",), winner == labels.winner)
        tally(("subset", labels.subset or NO_SUBSET), winner == labels.winner)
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


def union_iou(labelled: Sequence[Span], found: Sequence[Span]) -> float:
    """The time that both cover, over the time that either does."""
    first, second = (
        merge_spans(widened(span, MIN_SPAN_S) for span in spans) for spans in (labelled, found)
    )
    shared_s = sum(a.overlap_s(b) for a in first for b in second)
    return shared_s / (total_s(first) + total_s(second) - shared_s) if shared_s else 0.0


def preferences(totals: Totals) -> Preferences | None:
    decided = totals["winners", "asked"]
    if not decided[0] and not totals["ties", "asked"][0]:
        return None
    subsets = sorted(totals.names_after("subset"))
    shares = [ratio(totals["subset", s, "hit"], totals["subset", s, "asked"]) for s in subsets]
    return Preferences(
        accuracy=_share(totals, "winners"),
        macro_accuracy=estimate(np.mean(shares or [decided * np.nan], axis=0), decided),
        forced_choice_accuracy=_share(totals, "forced"),
        by_subset={subset: _share(totals, "subset", subset) for subset in subsets},
        answered_tie=round(totals["answered", "tie"][0]),
        answered_unknown=round(totals["answered", "unknown"][0]),
        tie_accuracy=_share(totals, "ties"),
    )


def gates(totals: Totals) -> dict[str, GateAgreement]:
    return {
        name: GateAgreement(
            accuracy=_share(totals, "gate", name),
            rejections_caught=_share(totals, "rejections", name),
        )
        for name in sorted(totals.names_after("gate"))
    }


def defects(totals: Totals) -> dict[str, Detection]:
    def f1(name: str) -> Estimate:
        either = totals["recall", name, "asked"] + totals["precision", name, "asked"]
        return estimate(ratio(2 * totals["recall", name, "hit"], either), totals["defect", name])

    return {
        name: Detection(
            f1=f1(name),
            precision=_share(totals, "precision", name),
            recall=_share(totals, "recall", name),
            span_iou=_share(totals, "iou", name),
        )
        for name in sorted(totals.names_after("defect"))
    }


def _share(totals: Totals, *key: str) -> Estimate:
    asked = totals[(*key, "asked")]
    return estimate(ratio(totals[(*key, "hit")], asked), asked)
