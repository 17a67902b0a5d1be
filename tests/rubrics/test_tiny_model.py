"""Every rubric through real transformers, on random weights."""

import json
import runpy
import sys

import pytest

import dubjudge
from dubjudge.cli.main import run
from dubjudge.core.errors import InputError
from tests.conftest import ROOT
from tests.omni.tiny import build_tiny_checkpoint
from tests.omni.tiny_reward import build_tiny_reward_checkpoint
from tests.rubrics import model_checks
from tests.rubrics.model_checks import ENGLISH, A, B


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return build_tiny_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def reward_checkpoint(checkpoint, tmp_path_factory):
    return build_tiny_reward_checkpoint(checkpoint, tmp_path_factory.mktemp("head"))


@pytest.fixture(scope="module")
def judge(checkpoint):
    with dubjudge.OmniJudge(engine="transformers", model=checkpoint) as judge:
        yield judge


@pytest.mark.parametrize("check", model_checks.CHECKS)
def test_rubric(judge, check, monkeypatch):
    model_checks.shorten_strings(monkeypatch)
    check(judge)


def test_the_first_of_the_most_clips_is_heard(judge):
    # Not among the shared checks: a vLLM server pads each clip to 300 s, which takes it minutes.
    model_checks.check_the_most_clips_are_heard(judge)


def test_a_reward_head_is_known_by_its_layout_and_mirrors(reward_checkpoint):
    with dubjudge.OmniJudge(model=reward_checkpoint) as judge:
        one, other = (
            dubjudge.rate_dialogue([ENGLISH], *ab, judge=judge) for ab in [(A, B), (B, A)]
        )
        alone = dubjudge.rate_dialogue([ENGLISH, A], judge=judge)
        with pytest.raises(InputError, match="rates dialogue and not quality"):
            dubjudge.rate_quality(A, judge=judge)
    assert "engine:reward:" in one.signature
    assert (one.a, one.b, {one.winner, other.winner}) == (other.b, other.a, {"A", "B"})
    assert one.p_a + other.p_a == pytest.approx(1, abs=1e-12)
    assert alone.scores == one.a.scores
    assert len(set(alone.scores.values())) == 3


def test_the_published_dialogues_are_rated_as_they_are(reward_checkpoint, shared_data, capsys):
    manifest = shared_data / "dialogue" / "manifest.jsonl"
    judge = ["--judge", "omni", "--model", str(reward_checkpoint)]
    assert run(["rate", "dialogue", str(manifest), *judge, "--json"]) == 0
    winners = [json.loads(line)["winner"] for line in capsys.readouterr().out.splitlines()]
    assert len(winners) == 3
    assert set(winners) <= {"A", "B"}


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("rate_quality.py", "click"),
        ("rate_naturalness.py", "Winner: "),
        ("rate_dialogue.py", "spoken_style"),
        ("rate_roleplay.py", "content_pass"),
        ("rate_own_rubric.py", "japanese: winner"),
    ],
)
def test_the_examples_run(script, printed, checkpoint, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [script, str(checkpoint)])
    monkeypatch.delenv("DUBJUDGE_URL", raising=False)
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert printed in capsys.readouterr().out
