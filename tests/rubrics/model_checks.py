"""What every rubric must do on the tiny checkpoint. Each check takes an omni judge."""

import json
import math
from functools import partial

import pytest

import dubjudge
from dubjudge.api.ratings import prepare_item, rate_row
from dubjudge.formats.rating_rows import RatingRow, clip_sides
from dubjudge.judges.omni.grammar import grammar_of
from dubjudge.judges.rubrics.prompts import Prompter, choice_schema
from dubjudge.judges.rubrics.rubric import load_rubric
from dubjudge.models.omni.engine import MAX_CLIPS, Request
from tests.conftest import ROOT
from tests.omni.engine_contract import sound

CLIPS, RUBRICS = ROOT / "examples" / "clips", ROOT / "examples" / "rubrics"
A, B, ENGLISH = (CLIPS / f"keys.{name}.flac" for name in ("a.es", "b.es", "en"))
TEXT = "Prometiste dejarme las llaves. Dime por qué la puerta sigue cerrada."


def shorten_strings(monkeypatch):
    """Random weights end a string only when they must."""
    short = partial(grammar_of, max_string_length=2)
    monkeypatch.setattr("dubjudge.judges.rubrics.omni_rater.grammar_of", short)


def validated(result, lowest, highest):
    assert type(result).model_validate_json(result.model_dump_json()) == result
    assert result.signature.startswith("judge:omni|")
    for marks in (result.a, result.b) if isinstance(result, dubjudge.Preference) else (result,):
        assert lowest <= marks.overall <= highest
        assert all(lowest <= s <= highest for s in marks.scores.values() if s is not None)
    return result


def without_gates(name):
    """Random weights fail a gate at random, and then no score would be asked for."""
    return load_rubric(name).model_copy(update={"gates": {}})


def check_quality(judge):
    rating = validated(dubjudge.rate_quality(A, text=TEXT, language="es", judge=judge), 1, 5)
    assert len(rating.scores) == 7
    assert "click" in [finding.kind for finding in rating.findings]


def check_naturalness(judge):
    found = validated(dubjudge.rate_naturalness(A, B, TEXT, language="es", judge=judge), 1, 10)
    assert list(found.a.scores) == ["prosody", "pacing", "articulation", "overall"]


def check_dialogue(judge):
    turns = [{"audio": (sound(n), 16_000), "text": "Yes?"} for n in range(4)]
    found = validated(dubjudge.rate_dialogue(turns, A, B, judge=judge), 1, 5)
    assert found.a.scores["delivery"] != found.b.scores["delivery"]


def check_the_most_clips_are_heard(judge):
    def rate(first):
        turns = [(sound(n, 0.5), 16_000) for n in (first, *range(MAX_CLIPS - 2))]
        engine, rubric = judge.ready_engine(None), load_rubric("dialogue")
        side = tuple(turn for [turn] in clip_sides(*turns, (sound(0, 0.5), 16_000)))
        prompt = Prompter(rubric).questions(prepare_item(RatingRow(None, (side,)), rubric))
        request = Request(rubric.system, prompt["delivery"].parts, None, 1)
        return engine.submit(request).result()[0].tokens[0].log_probabilities

    assert rate(50) != pytest.approx(rate(51), abs=1e-5)


def check_roleplay(judge):
    texts = {"profile": "A tenant.", "scene": "Locked out."}
    rating = validated(dubjudge.rate_roleplay(ENGLISH, role="A tenant.", judge=judge), 1, 5)
    assert list(rating.gates) == ["content_pass"]

    row = RatingRow(None, clip_sides(ENGLISH), texts)
    assert len(validated(rate_row(row, without_gates("roleplay"), judge), 1, 5).scores) == 12
    row = RatingRow(None, clip_sides(ENGLISH), {"role": "A tenant."})
    zero_shot, few_shot = (
        validated(rate_row(row, without_gates(name), judge), 1, 5)
        for name in ("roleplay", RUBRICS / "roleplay-few-shot.toml")
    )
    assert zero_shot.scores != few_shot.scores
    assert any(score % 1 for score in zero_shot.scores.values())


def check_a_rubric_from_a_file(judge):
    path = RUBRICS / "announcement.toml"
    rating, preference = dubjudge.rate(path, RUBRICS / "announcements.jsonl", judge=judge)
    assert validated(rating, 1, 10).rubric == validated(preference, 1, 10).rubric == "announcement"


def check_ten_is_told_from_one(judge):
    """Against the two steps' own probabilities, asked for here with no help from the rater."""
    rubric = without_gates(RUBRICS / "announcement.toml")
    row = RatingRow(None, clip_sides(ENGLISH), {"place": "a hall"})
    prompt = Prompter(rubric).questions(prepare_item(row, rubric))["clarity"]

    def steps(schema):
        request = Request(prompt.system, prompt.parts, schema, 4)
        tokens = judge.ready_engine(schema).submit(request).result()[0].tokens
        return [{k: math.exp(v) for k, v in token.log_probabilities.items()} for token in tokens]

    first = steps(choice_schema([*map(str, range(1, 11))]))[0]
    goes_on = steps(json.dumps({"enum": [10, 1]}))[1]["0"]
    assert 0 < goes_on < 1
    expected = sum(int(digit) * p for digit, p in first.items()) + 9 * first["1"] * goes_on
    assert rate_row(row, rubric, judge).scores["clarity"] == pytest.approx(expected, abs=2e-3)


CHECKS = (
    check_quality,
    check_naturalness,
    check_dialogue,
    check_roleplay,
    check_a_rubric_from_a_file,
    check_ten_is_told_from_one,
)
