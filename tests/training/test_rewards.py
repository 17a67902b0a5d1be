"""No policy gains from anything but listening, whatever the labels' mix."""

import json
import random
from statistics import fmean

import pytest

from dubjudge.core.kinds import DIMENSIONS
from dubjudge.formats.labelled import LABEL_NAMES, LabelledSpan
from dubjudge.training.rewards import (
    WEIGHTS,
    choice_reward,
    dubbing_rewards,
    label_shares,
    score_reward,
    span_reward,
    total_reward,
)
from tests.omni.answers import compared, span

CLIP_S = 4.0
TIE_SHARES = (0.0, 0.05, 0.33, 0.55, 0.9, 0.99)
seeds = pytest.mark.parametrize("seed", range(4))
tie_shares = pytest.mark.parametrize("tie_share", TIE_SHARES)


def labelled_set(seed, tie_share, count=300):
    """Sides are uneven, and how many labels a row has goes with what they are."""
    rng = random.Random(seed)
    lean = rng.uniform(0.2, 0.8)
    weights = [(1 - tie_share) * lean, tie_share, (1 - tie_share) * (1 - lean)]
    rows = []
    for _ in range(count):
        labels = dict(zip(LABEL_NAMES, rng.choices(["A", "tie", "B"], weights, k=7), strict=True))
        kept = 0.4 if labels["timing"] == "A" else 0.9
        rows.append({name: label for name, label in labels.items() if rng.random() < kept})
    return rows


def mean_reward(rows, policy):
    shares = label_shares(rows)
    answers = (compared("tie", **policy(labels)) for labels in rows)
    return fmean(
        total_reward(dubbing_rewards(answer, labels, None, shares))
        for answer, labels in zip(answers, rows, strict=True)
    )


@seeds
@tie_shares
def test_every_fixed_answer_is_worth_nothing(seed, tie_share):
    rows, rng = labelled_set(seed, tie_share), random.Random(seed)
    fixed = [dict.fromkeys(LABEL_NAMES, winner) for winner in ("tie", "A", "B")]
    fixed.append(dict.fromkeys(DIMENSIONS, "unknown"))
    fixed.append({name: rng.choice(["A", "tie", "B"]) for name in LABEL_NAMES})
    for winners in fixed:
        assert mean_reward(rows, lambda _, winners=winners: winners) == pytest.approx(0, abs=1e-9)


@seeds
@pytest.mark.parametrize("tie_share", TIE_SHARES[1:])
def test_a_listener_loses_by_never_tying_and_by_tying_too_much(seed, tie_share):
    rows, rng = labelled_set(seed, tie_share), random.Random(seed)
    honest = mean_reward(rows, lambda labels: labels)

    def never_ties(labels):
        return {n: rng.choice("AB") if label == "tie" else label for n, label in labels.items()}

    def ties_too_much(labels):
        return {name: rng.choice([label, "tie"]) for name, label in labels.items()}

    assert honest > max(0, mean_reward(rows, never_ties), mean_reward(rows, ties_too_much))


def test_plain_accuracy_would_have_paid_always_tying():
    rows = labelled_set(0, 0.9)
    labels = [row["timing"] for row in rows if "timing" in row]
    shares = label_shares(rows)["timing"]
    assert fmean(label == "tie" for label in labels) > 0.85
    assert fmean(choice_reward("tie", label, shares) for label in labels) == pytest.approx(0)


def test_unknown_lies_between_right_and_wrong():
    shares = {"A": 0.1, "tie": 0.8, "B": 0.1}
    rewards = [choice_reward(choice, "A", shares) for choice in ("A", "unknown", "B", "tie")]
    assert rewards == pytest.approx([0.9, 0, -0.1, -0.8])


@seeds
def test_no_constant_score_gains_and_closer_is_better(seed):
    rng = random.Random(seed)
    labels = [round(min(5, max(1, rng.gauss(2 + seed, 1)))) for _ in range(101)]
    constants = [fmean(score_reward(s / 4, x, labels, 1, 5) for x in labels) for s in range(4, 21)]
    assert max(constants) == pytest.approx(0)
    for label in set(labels):
        by_distance = sorted(range(1, 6), key=lambda score, label=label: abs(score - label))
        rewards = [score_reward(score, label, labels, 1, 5) for score in by_distance]
        assert rewards == sorted(rewards, reverse=True)
        assert rewards[0] > rewards[1] >= rewards[-1] >= -1


@pytest.mark.parametrize("score", [None, 0, 6, float("nan")])
def test_a_score_off_the_scale_gets_the_least(score):
    assert score_reward(score, 1, [1, 3, 5], 1, 5) == -1


def faulty_set(seed, clean_share, whole_clip_share):
    """Sides are even, as `label` leaves them, and there is a single kind to make guessing easy."""
    rng, rows = random.Random(seed), []
    for _ in range(100):
        start_s = rng.uniform(0, CLIP_S - 1)
        edges_s = (start_s, start_s + rng.uniform(0, 1))
        edges_s = (0, CLIP_S) if rng.random() < whole_clip_share else edges_s
        is_clean = rng.random() < clean_share
        rows += ([] if is_clean else [LabelledSpan(side, "noise", *edges_s)] for side in "ab")
    return rows


@seeds
@pytest.mark.parametrize("clean_share", [0, 0.5])
@pytest.mark.parametrize("whole_clip_share", [0, 0.5, 1])
def test_no_fixed_spans_gain(seed, clean_share, whole_clip_share):
    rows, rng = faulty_set(seed, clean_share, whole_clip_share), random.Random(seed)
    whole = [LabelledSpan(side, "noise", 0, CLIP_S) for side in "ab"]
    tiles = [LabelledSpan("a", "noise", n, n + 1) for n in range(4)]
    guesses = [
        [
            LabelledSpan(rng.choice("ab"), "noise", *sorted(rng.uniform(0, CLIP_S) for _ in "se"))
            for _ in range(rng.randint(1, 4))
        ]
        for _ in range(5)
    ]
    for written in ([], whole[:1], whole, whole[:1] * 2, tiles, *guesses):
        assert fmean(span_reward(written, labelled) for labelled in rows) <= 1e-9
    rounded = [[s._replace(start_s=round(s[2], 1), end_s=round(s[3], 1)) for s in r] for r in rows]
    assert list(map(span_reward, rounded, rows)) == pytest.approx([len(row) for row in rows])


@pytest.mark.parametrize(
    ("written", "reward"),
    [
        ([("a", "click", 1.6, 1.6)], 1),
        ([("a", "click", 1.7, 1.7)], 0.5),
        ([], 0),
        ([("a", "click", 1.6, 1.6)] * 2, 0),
        ([("a", "click", 0.0, CLIP_S)], -1),
        ([("b", "click", 1.6, 1.6)], -1),
        ([("a", "hum", 1.6, 1.6)], -1),
        ([("a", "click", 1.7, 1.5)], -1),
    ],
)
def test_a_span_needs_the_dub_the_kind_and_the_place(written, reward):
    click = [LabelledSpan("a", "click", 1.6, 1.602)]
    assert span_reward([LabelledSpan(*each) for each in written], click) == pytest.approx(reward)


def test_a_full_answer_earns_all_when_there_are_more_defects_than_it_can_hold():
    clicks = [LabelledSpan("a", "click", n, n) for n in range(7)]
    assert span_reward(clicks[:4], clicks) == pytest.approx(1)
    assert span_reward(clicks[:2], clicks) == pytest.approx(0.5)


def test_spans_count_only_where_they_were_listed_and_could_be_written():
    answer = compared("B", [span("click", "1.6", "1.6", candidate="A")])
    click, pause = LabelledSpan("a", "click", 1.6, 1.6), LabelledSpan("a", "added_pause", 2, 3)
    rewards = [dubbing_rewards(answer, {}, s, {})["spans"] for s in (None, [], [click, pause])]
    assert rewards == pytest.approx([0, -1, 1])


@pytest.mark.parametrize(
    "text", ["", "{", compared("A")[:-1], json.dumps({"winner": "A"}), "[" * 10_000, "\ud800"]
)
def test_an_answer_that_does_not_parse_is_worth_no_more_than_the_worst_that_does(text):
    labels = dict.fromkeys(LABEL_NAMES, "B")
    shares = {name: {"A": 1.0} for name in LABEL_NAMES}
    worst = compared("A", [span("hum", "0.0", "1.0", candidate="A")])
    broken, wrong = (dubbing_rewards(each, labels, [], shares) for each in (text, worst))
    assert broken == dict.fromkeys(WEIGHTS, 0) | {"form": -1}
    assert wrong == {"overall": -1, "dimensions": -1, "spans": -1, "form": 0}
    assert total_reward(broken) <= total_reward(wrong)
