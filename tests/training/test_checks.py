"""Training on one dub alone, which is what an audit asks."""

import json
from dataclasses import replace

import pytest

from dubjudge.api.rows import prepare_row
from dubjudge.core.errors import InputError
from dubjudge.formats.labelled import LabelledSpan
from dubjudge.judges.omni.grammar import CheckAnswer
from dubjudge.judges.omni.prompt import Hints
from dubjudge.judges.profiles import load_profile
from dubjudge.training.checks import constructed_checks, ratings_of
from dubjudge.training.corpus import read_dub_corpus
from dubjudge.training.rewards import total_reward
from dubjudge.training.rows import read_rows, write_rows
from dubjudge.training.settings import load_settings
from tests.omni.answers import checked, span
from tests.results import verdict
from tests.training.runs import read_lines, train


def corpus_of(rows, folder, *changes, inherited=None):
    write_rows(folder / "rows.jsonl", rows)
    settings = load_settings("sft", None, changes)
    return read_dub_corpus(folder / "rows.jsonl", settings, prepare_row, inherited)


@pytest.fixture
def noisy(sets):
    """The rows, saying which fault they have. In the first, it is in B."""
    return [replace(row, fault="noise") for row in read_rows(sets / "dubs.jsonl")]


def test_a_planted_fault_rates_only_what_it_settles(noisy, tmp_path):
    row = replace(noisy[0], labels=noisy[0].labels | {"timing": "tie"}, answer=None)
    pair, clean, faulty = corpus_of([row], tmp_path).train
    assert (pair.id, clean.id, faulty.id) == ("row0", "row0, a", "row0, b")
    assert {each["rating"] for each in json.loads(clean.scores).values()} == {"good"}
    answer = CheckAnswer.model_validate_json(faulty.written)
    assert ratings_of(answer) == {"timing": "good", "artifacts": "flawed"}
    assert [dict(fault) for fault in answer.faults] == [span("noise", "0.0", "1.2")]


@pytest.mark.parametrize(
    ("kind", "profile", "strength", "expected"),
    [
        ("too_long", "dub", 0.9, ({"timing": "flawed"}, ["major"])),
        ("too_long", "game", 0.9, ({"timing": "good"}, ["minor"])),
        ("too_short", "game", 0.9, ({"timing": "good"}, [])),
        ("click", "dub", 0.1, ({"artifacts": "good"}, ["minor"])),
        ("wrong_language", "dub", 0.1, ({"content": "flawed"}, ["major"])),
    ],
)
def test_a_fault_is_as_grave_as_its_profile_and_strength(noisy, kind, profile, strength, expected):
    row = replace(noisy[0], fault=kind, spans=(LabelledSpan("b", kind, 0.2, 0.9),))
    row = replace(row, row=replace(row.row, extra={"strength": strength}))
    answer = constructed_checks(row, load_profile(profile), len)["b"]
    assert (ratings_of(answer), [fault.severity for fault in answer.faults]) == expected


def test_a_winner_alone_teaches_no_check(noisy, tmp_path):
    for row in (
        replace(noisy[0], fault="accent"),
        replace(noisy[0], label_source="listeners"),
        replace(noisy[0], fault=None),
    ):
        with pytest.raises(InputError, match="what one dub is worth alone"):
            corpus_of([row], tmp_path, "tasks=check")


def test_a_deaf_check_earns_nothing_and_the_right_one_most(noisy, tmp_path):
    questions = corpus_of(noisy, tmp_path, "tasks=check").train
    everything = [span("noise", "0.0", "1.5")]
    for deaf in (checked(), checked(artifacts="flawed"), checked(everything, artifacts="flawed")):
        assert sum(total_reward(question.rewards(deaf)) for question in questions) <= 1e-9
        assert all(
            total_reward(each.rewards(each.written)) >= total_reward(each.rewards(deaf))
            for each in questions
        )
    assert all(total_reward(each.rewards(each.written)) > 0 for each in questions)
    assert total_reward(questions[0].rewards("{")) == -3.5


def test_the_prompt_is_the_one_that_the_model_or_the_hints_are_for(noisy, tmp_path):
    new = Hints.of(verdict())
    old = Hints(probabilities=new.probabilities, a=new.a, b=new.b)
    for hints, changes, inherited, version in (
        (new, [], None, "v2"),
        (old, [], None, "v1"),
        (new, [], "v1", "v1"),
        (new, ["prompt_version=v2"], "v1", "v2"),
    ):
        corpus = corpus_of(
            [replace(noisy[0], hints=hints)], tmp_path, *changes, inherited=inherited
        )
        assert corpus.dub_prompt == corpus.prompt_version[:2] == version
        assert ("as measured" in corpus.train[1].prompt().parts[-1]) == (version == "v2")


def test_both_prompts_train_in_one_run(noisy, tiny, tmp_path):
    write_rows(tmp_path / "rows.jsonl", [noisy[0], noisy[6]])
    out, settings = tmp_path / "out", {"tasks": "both", "steps": 2, "batch_size": 3}
    assert train("sft", tmp_path / "rows.jsonl", tiny, out, answers="scores", **settings) == 0
    losses = [line["loss"] for line in read_lines(out / "dev.jsonl") if line["id"] == "row6, a"]
    assert losses[-1] < losses[0]
    assert json.loads((out / "training.json").read_text())["prompt"] == "v2"
