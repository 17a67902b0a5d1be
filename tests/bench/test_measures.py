from pathlib import Path

import pytest
from scipy.stats import binom

from dubjudge.core.verdict import RowError
from dubjudge.evaluation.dub_measures import measure
from dubjudge.evaluation.results import JudgedRow
from dubjudge.formats.labelled import LabelledRow, LabelledSpan
from dubjudge.formats.manifest import ManifestRow
from tests.results import assessment, candidate, finding, verdict

PAIR = ManifestRow("x", Path("r"), Path("a"), Path("b"))
ERROR = RowError(id="x", error="Unreadable.")


def outcome(result, group="line", swapped=None, speech_s=None, row=PAIR, **known):
    return JudgedRow(LabelledRow(row, group=str(group), **known), result, swapped, speech_s or {})


def choices(winners, groups=None):
    """Rows labelled B."""
    groups = groups or range(len(winners))
    return [
        outcome(verdict(winner=winner), group, labels={"overall": "B"})
        for winner, group in zip(winners, groups, strict=True)
    ]


def test_ties_and_errors_count_against_the_judge():
    leaning = verdict(overall={"rationale": "Close.", "winner": "tie", "p_a": 0.45})
    results = [verdict(), verdict(winner="A"), verdict(winner="tie"), leaning, ERROR]
    labels = {"overall": "B", "timing": "B", "speaker": "tie", "content": "tie"}
    found = measure([outcome(result, labels=labels) for result in results], seed=0)
    assert found.forced_choice_accuracy.value == 2 / 5
    assert found.overall.winner_accuracy.value == 1 / 5
    assert found.dimensions["timing"].confusion["B"] == {"A": 0, "tie": 0, "B": 4, "unknown": 1}
    assert found.dimensions["speaker"].tie_accuracy.value == 0
    assert found.all_dimensions.judge_tie_rate.value == pytest.approx(4 / 15, abs=1e-4)
    assert found.all_dimensions.label_tie_rate.value == pytest.approx(10 / 15, abs=1e-4)
    # At 0.93, one of two is right; at 0.5 and 0.55, one and a half of two.
    confidence = found.overall_confidence
    assert confidence.calibration_error.value == pytest.approx((0.86 + 0.45) / 4)
    sure = next(point for point in confidence.coverage if point.min_confidence == 0.9)
    assert (sure.coverage.value, sure.accuracy.value) == (2 / 5, 1 / 2)
    assert found.dimension_confidence.calibration_error.value == pytest.approx((0.09 + 0.16) / 2)


def test_no_rows_give_no_data():
    found = measure([], seed=0, against=[])
    assert found.forced_choice_accuracy.model_dump() == {"value": None, "interval": None, "n": 0}
    assert found.clean.false_alarms_per_minute.value is None
    assert found.all_faults.recall.value is None
    assert found.paired["caught"].p_value is None
    assert found.swap is None


def test_intervals_are_seeded_and_grouped_by_source_line():
    def interval(rows, seed=0):
        return measure(rows, seed).forced_choice_accuracy.interval

    winners = "B" * 70 + "A" * 30
    assert interval(choices(winners)) == pytest.approx(
        [count / 100 for count in binom.interval(0.95, 100, 0.7)], abs=0.011
    )
    by_tens = choices(winners, [number // 10 for number in range(100)])
    assert interval(by_tens) == interval(choices("B" * 7 + "A" * 3)) == interval(by_tens[::-1])
    uneven = choices(winners, [int(number**0.7) for number in range(100)])
    assert interval(uneven, seed=1) == interval(uneven, seed=1) != interval(uneven, seed=2)
    assert interval(choices("BBB")) is None
    assert interval(choices("BA", [1, 1])) is None


def test_the_paired_test_exchanges_whole_source_lines():
    def paired(ours, theirs, groups=None):
        found = measure(choices(ours, groups), 0, against=choices(theirs, groups))
        return found.paired["forced_choice_accuracy"]

    better = paired("BBBBBBAA", "AAAABBAA")
    assert (better.judge.value, better.against.value, better.difference.value) == (0.75, 0.25, 0.5)
    assert better.p_value == pytest.approx(2 / 2**4, abs=0.02)
    assert paired("BBBB", "AAAA", [1, 1, 2, 2]).p_value == pytest.approx(2 / 2**2, abs=0.03)
    same = paired("BBAA", "BBAA")
    assert (same.p_value, same.difference.value, same.difference.interval) == (1, 0, None)


def test_a_judge_that_favours_a_position_is_inconsistent():
    swaps = [verdict(winner="A"), verdict(winner="B"), ERROR]
    swap = measure([outcome(verdict(), swapped=each) for each in swaps], seed=0).swap
    assert swap.overall.value == pytest.approx(1 / 3, abs=1e-4)
    assert swap.dimensions.value == pytest.approx(10 / 18, abs=1e-4)  # timing is always B
    assert swap.p_a_shift.value == pytest.approx(0.86 / 2)


def test_listeners_agreement():
    panels = [{"A": 3, "B": 0}, {"A": 2, "B": 1}, {"A": 0, "B": 3}]
    found = measure([outcome(verdict(), votes={"timing": votes}) for votes in panels], seed=0)
    listeners = found.dimensions["timing"].listeners
    # In the split panel, only the odd one out faces a majority.
    assert (listeners.accuracy.value, listeners.accuracy.n) == (round(6 / 7, 4), 7)
    assert listeners.alpha.value == 0.6
    assert found.dimensions["emotion"].listeners is None


def test_faults_and_false_alarms():
    click = {
        "labels": {"artifacts": "B", "overall": "B"},
        "fault": "click",
        "spans": (LabelledSpan("a", "click", 1.0, 1.0),),
        "speech_s": {"b": 10.0},
    }
    noise = finding("noise", 0, 2, "major")
    near = finding("click", 1.05, 1.05, "major")
    found = measure(
        [
            outcome(verdict(candidate("review", [near, noise]), candidate()), **click),
            outcome(verdict(candidate(findings=[noise]), candidate("review", [noise])), **click),
            outcome(verdict(candidate(), candidate(findings=[finding(), finding()])), **click),
            outcome(ERROR, **click),
            outcome(verdict(candidate("fail", [noise])), labels={"overall": "B"}, fault="noise"),
        ],
        seed=0,
    )
    clicks, noises = found.faults["click"], found.faults["noise"]
    assert (clicks.recall.value, clicks.precision.value, clicks.false_alarms) == (0.25, 0.5, 2)
    assert (clicks.span_iou.value, clicks.span_iou_when_named.value) == (0.0833, 0.3333)
    # The noise that both dubs of the second row share is one mistake, not two.
    assert (noises.precision.value, noises.span_iou.value) == (0.3333, None)
    assert (found.all_faults.caught.value, found.clean.passed.value) == (2 / 5, 3 / 5)
    assert found.clean.false_alarms_per_minute.value == 3 / 0.5
    assert found.clean.serious_false_alarms_per_minute.value == 1 / 0.5


def test_only_dubs_known_to_be_clean_raise_false_alarms():
    def clean_dubs(**known):
        return measure([outcome(verdict(), **known)], seed=0).clean.passed.n

    assert clean_dubs(fault="none") == 2
    assert clean_dubs(spans=(), labels={"timing": "B"}) == 1
    assert clean_dubs(labels={"overall": "B"}) == 0
    assert clean_dubs(fault="accent", labels={"overall": "B"}) == 0
    assert clean_dubs(fault="hum") == 0


def test_a_kind_that_is_never_planted_has_no_precision():
    alone = ManifestRow("x", Path("r"), Path("a"))
    found = measure([outcome(assessment(), row=alone, fault="none")], seed=0)
    assert (found.faults["rushed"].precision.value, found.faults["rushed"].false_alarms) == (
        None,
        1,
    )
