import numpy as np
import pytest
from scipy import stats

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import (
    DIMENSION_OF_KIND,
)
from dubjudge.core.ratings import Marks, Preference, Rating
from dubjudge.core.spans import Span
from dubjudge.core.verdict import RowError
from dubjudge.evaluation.rubrics.benchmark import measure
from dubjudge.evaluation.rubrics.correlations import pearson, ranks
from dubjudge.evaluation.rubrics.outcome import Outcome, rate_blind
from dubjudge.formats.published.labels import Defect, LabelledRating, Labels
from dubjudge.formats.rating_rows import RatingRow, clip_sides
from dubjudge.judges.rubrics.rubric import Rubric

RUBRIC = Rubric(
    name="mine",
    prompt="Rate it.",
    dimensions={
        "warmth": {"question": "Warm?"},
        "pace": {"question": "Brisk?"},
        "aside": {"question": "Apt?", "averaged": False},
    },
)
FAILED = RowError(id="x", error="Failed.")


def rating(rubric="mine", id=None, gates=None, findings=(), **scores):
    scores = {"overall": None} | scores
    heading = {"id": id, "rubric": rubric, "signature": "s"}
    return Rating(**heading, scores=scores, gates=gates or {}, findings=findings)


def preference(winner, p_a, a=3.0, b=3.0):
    sides = {"a": Marks(scores={"overall": a}), "b": Marks(scores={"overall": b})}
    return Preference(
        rubric="mine", winner=winner, p_a=p_a, rationale="So.", signature="s", **sides
    )


def finding(kind, start_s, end_s):
    words = {"id": "f", "origin": "measured", "severity": "minor", "message": "m", "fix": ""}
    place = {"dimension": DIMENSION_OF_KIND[kind], "start_s": start_s, "end_s": end_s}
    return Finding(kind=kind, confidence=1, evidence={}, **words, **place)


def test_weighted_correlations_are_scipy_s_on_the_repeated_points():
    rng = np.random.default_rng(0)
    x, y = rng.integers(1, 6, 30).astype(float), rng.normal(size=30).round(1)
    weights = rng.integers(0, 4, (5, 30)).astype(float)
    repeated = [(x.repeat(row.astype(int)), y.repeat(row.astype(int))) for row in weights]
    assert pearson(weights, x, y) == pytest.approx([stats.pearsonr(*p)[0] for p in repeated])
    by_rank = pearson(weights, ranks(weights, x), ranks(weights, y))
    assert by_rank == pytest.approx([stats.spearmanr(*p)[0] for p in repeated])
    assert np.isnan(pearson(weights, np.full(30, 0.1), y)).all()


def test_copies_within_a_group_do_not_narrow_an_interval():
    rng = np.random.default_rng(1)
    points = [(label, label + rng.normal()) for label in rng.normal(size=20)]

    def interval(copies, group):
        outcomes = [
            Outcome(Labels(scores={"pace": label}, group=group(n, copy)), rating(pace=score))
            for n, (label, score) in enumerate(points)
            for copy in range(copies)
        ]
        return measure(outcomes, RUBRIC, 0).dimensions["pace"].pearson.interval

    once = interval(1, lambda n, _: str(n))
    assert interval(9, lambda n, _: str(n)) == pytest.approx(once, abs=1e-3)
    assert np.ptp(interval(9, lambda n, copy: f"{n}.{copy}")) < np.ptp(once) / 2


def test_the_mean_takes_averaged_dimensions_and_needs_them_all():
    def measured(pace):
        outcomes = [
            Outcome(
                Labels(scores=dict.fromkeys(RUBRIC.dimensions, n), group=str(n)),
                rating(warmth=n, pace=pace[n], aside=-n) if n < 4 else FAILED,
            )
            for n in range(5)
        ]
        return measure(outcomes, RUBRIC, 0)

    figures = measured([1, 3, 2, 4])
    assert (figures.dimensions["pace"].pearson.value, figures.dimensions["pace"].unscored) == (
        0.8,
        1,
    )
    assert figures.mean_correlation.pearson.value == 0.9
    assert measured([3, 3, 3, 3]).mean_correlation.pearson.value is None
    assert measured([1, 2, None, None]).dimensions["pace"].pearson.value is None


def test_ties_and_unknowns_are_wrong_and_counted():
    rows = [
        ("A", "big", preference("A", 0.9)),
        ("B", "big", preference("tie", 0.49)),
        ("B", "big", preference("A", 0.6)),
        ("A", "big", FAILED),
        ("B", "small", preference("B", 0.1)),
        ("tie", "other", preference("tie", 0.5)),
    ]
    outcomes = [
        Outcome(Labels(winner=winner, subset=subset, group=str(n)), result)
        for n, (winner, subset, result) in enumerate(rows)
    ]
    got = measure(outcomes, RUBRIC, 0).preferences
    assert (got.accuracy.value, got.accuracy.n, got.forced_choice_accuracy.value) == (0.4, 5, 0.6)
    assert got.macro_accuracy.value == (0.25 + 1) / 2
    assert (got.answered_tie, got.answered_unknown, got.tie_accuracy.value) == (1, 1, 1)
    assert measure(outcomes[-1:], RUBRIC, 0).preferences.macro_accuracy.value is None


def test_defects_and_gates():
    def noise(is_present, *spans):
        return {"noise": Defect(("noise", "hum"), is_present, spans)}

    hum = [finding("hum", 1, 3), finding("noise", 2, 3), finding("click", 0, 1)]
    outcomes = [
        Outcome(Labels(defects=noise(True, Span(0, 2))), rating(findings=hum)),
        Outcome(Labels(defects=noise(True, Span(0, 2))), FAILED),
        Outcome(Labels(defects=noise(True)), rating(findings=hum)),
        Outcome(Labels(defects=noise(False)), rating(findings=hum)),
        Outcome(Labels(lists_every_defect=True), rating(findings=hum)),
        Outcome(Labels(gates={"fit": False}), rating(gates={"fit": None}, findings=hum)),
        Outcome(Labels(gates={"fit": True}), rating(gates={"fit": True})),
    ]
    figures = measure(outcomes, RUBRIC, 0)
    got = figures.defects["noise"]
    values = [got.precision.value, got.recall.value, got.f1.value, got.span_iou.value]
    assert values == pytest.approx([2 / 4, 2 / 3, 4 / 7, 1 / 6], abs=1e-4)
    gate = figures.gates["fit"]
    assert (gate.accuracy.value, gate.rejections_caught.value) == (0.5, 0)


def test_a_judge_that_favours_a_place_gains_nothing_from_chosen_coming_first():
    labels = Labels(winner="A", is_winner_first=True)
    rows = [
        LabelledRating(RatingRow(str(n), clip_sides("good", "bad")), labels) for n in range(200)
    ]

    def biased(rows):
        return (preference("A", 0.9) for _ in rows)

    def listening(rows):
        for row in rows:
            is_first = row.sides[0][0].audio == "good"
            yield preference("A", 0.9, 5, 1) if is_first else preference("B", 0.1, 1, 5)

    winners = [[each.winner for each in rate_blind(rows, biased, seed)] for seed in (0, 0, 1)]
    assert 80 < winners[0].count("A") < 120 and winners[0] == winners[1] != winners[2]
    heard = {(r.winner, r.p_a, r.a.overall) for r in rate_blind(rows, listening, 0)}
    assert heard == {("A", 0.9, 5)}
