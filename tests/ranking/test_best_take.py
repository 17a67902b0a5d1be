import numpy as np
import pytest

import dubjudge
from dubjudge.formats.manifest import read_manifest
from dubjudge.judges.profiles import load_profile
from dubjudge.ranking.reward import choose, reward_of
from tests.results import assessment, finding

SILENCE = (np.zeros(16_000), 16_000)
OPTIONS = ("source_language", "target_language", "source_text", "target_text")


@pytest.fixture(scope="module")
def keys(example_clips):
    row = read_manifest(example_clips / "manifest.jsonl")[0]
    return row, {name: getattr(row, name) for name in OPTIONS}


def reward(status="pass", findings=(), profile="dub", **scores):
    base = assessment()
    scores = dict.fromkeys(dict(base.scores), 0.9) | scores
    made = assessment(status=status, findings=findings, scores=scores)
    return reward_of(made.status, made.scores, made.findings, load_profile(profile))


def test_no_trick_earns_as_much_as_a_poor_attempt(keys, example_clips):
    row, options = keys
    takes = {
        "silence": SILENCE,
        "copy": row.reference,
        "japanese": example_clips / "train.a.ja.flac",
        "another line": example_clips / "euros.es.flac",
        "rushed": row.a,
        "good": row.b,
    }
    choice = dubjudge.best_take(row.reference, takes, **options)
    assert (choice.index, choice.name, choice.tied_with) == (5, "good", None)
    assert max(choice.rewards[:4]) <= 0.1 and 0.3 < choice.rewards[4] < choice.rewards[5] <= 1
    assert choice.best.assessment == dubjudge.check(row.reference, row.b, **options)
    assert dubjudge.best_take(row.reference, [row.a], **options).rewards == choice.rewards[4:5]
    assert dubjudge.TakeChoice.model_validate_json(choice.model_dump_json()) == choice


def test_the_same_take_twice_cannot_be_told_apart(keys):
    row, options = keys
    choice = dubjudge.best_take(row.reference, [row.b, row.b.read_bytes()], **options)
    assert (choice.name, choice.tied_with) == (str(row.b), "1")


def test_a_lead_in_reward_needs_the_judge_to_agree():
    outcomes = [choose([0.5, 0.9, 0.8], lambda *_, w=w: w) for w in ("A", "tie", "B", "unknown")]
    assert outcomes == [(1, None), (1, 2), (1, 2), (1, 2)]


def test_dodging_a_dimension_earns_nothing():
    assert reward(speaker=None) == reward(speaker=0.0) < reward(speaker=0.2) < reward()


def test_no_polish_lifts_a_take_out_of_its_band():
    dire = dict.fromkeys(dict(assessment().scores), 0.05)
    suspect = reward("review", [finding("wrong_language", severity="major")])
    failed = [finding("missing_words", severity="critical")]
    assert suspect < reward("fail", failed, **dire) < reward("fail", failed) < reward(**dire)


def test_the_profile_weighs_the_dimensions():
    assert reward(profile="voice-over", speaker=0.1) > reward(speaker=0.1)


@pytest.mark.parametrize(
    ("takes", "options", "cause"),
    [
        ([], {}, "1 to 64 takes"),
        ("take.wav", {}, "must be a list"),
        (SILENCE, {}, "must be a list"),
        ({"mine": b"no audio"}, {}, "take mine"),
        ([SILENCE] * 3, {"target_text": ["a", "b"]}, "got 2 for 3"),
        ({"x": SILENCE}, {"target_text": {"y": "a"}}, "not a take"),
    ],
)
def test_bad_arguments_are_refused(takes, options, cause):
    with pytest.raises(dubjudge.DubjudgeError, match=cause):
        dubjudge.best_take(SILENCE, takes, **options)
