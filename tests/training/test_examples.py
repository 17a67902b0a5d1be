"""Rows as examples: the judge's own prompts, the targets, and the rewards under a rubric."""

import json
from dataclasses import replace

import numpy as np
import pytest

from dubjudge.api.ratings import prepare_item, rate_row
from dubjudge.api.rows import prepare_row
from dubjudge.core.errors import InputError
from dubjudge.judges.omni import judge as omni
from dubjudge.judges.omni.prompt import Hints
from dubjudge.judges.profiles import load_profile
from dubjudge.judges.rubrics.rubric import load_rubric
from dubjudge.models.omni.server_engine import ServerEngine
from dubjudge.training.corpus import read_dub_corpus
from dubjudge.training.loop import plan_steps
from dubjudge.training.rewards import total_reward
from dubjudge.training.rows import read_rows, write_rows
from dubjudge.training.rubric_corpus import read_rubric_corpus
from dubjudge.training.settings import load_settings
from tests.omni.answers import always, checked
from tests.omni.fault_server import FaultServer
from tests.training.runs import read_lines, write_lines

QUALITIES = ("noise", "distortion", "continuity", "speed", "effort", "naturalness")


def quality_answer(score, faults=()):
    scored = {"reason": "Heard.", "score": score}
    before = {"faults": list(faults), **dict.fromkeys(QUALITIES, scored)}
    return before | {"description": "Fine.", "overall": scored}


def naturalness_answer(a, b):
    both = {"a": {"reason": "Heard.", "score": a}, "b": {"reason": "Heard.", "score": b}}
    return dict.fromkeys(("prosody", "pacing", "articulation", "overall"), both)


def corpus_of(rows, rubric, folder, stage="sft", *changes):
    path, settings = write_lines(folder / "rows.jsonl", rows), load_settings(stage, None, changes)
    return read_rubric_corpus(path, settings, load_rubric(rubric), prepare_item, folder)


@pytest.fixture
def sent(monkeypatch):
    """The requests that a judge gives its engine."""
    requests, submit = [], ServerEngine.submit
    monkeypatch.setattr(ServerEngine, "submit", lambda e, r: requests.append(r) or submit(e, r))
    return requests


def is_among(question, requests):
    def flat(prompt):
        parts = (p if isinstance(p, str) else p.samples_16k.tobytes() for p in prompt.parts)
        return [prompt.system, *parts]

    return (flat(question.prompt()), question.schema) in [(flat(r), r.schema) for r in requests]


@pytest.mark.parametrize("hints", [True, False])
def test_dubs_are_trained_on_the_request_that_judges_them(hints, sets, tmp_path, sent):
    row = read_rows(sets / "dubs.jsonl")[0]
    job = prepare_row(row.row, load_profile("voice-over"))
    with (
        FaultServer(always(row.answer.model_dump_json())) as server,
        omni.OmniJudge(url=server.url, hints=hints) as judge,
    ):
        job.run(judge)
        measured = Hints.of(job.run(judge.acoustic_judge))
    with FaultServer(always(checked())) as server, omni.OmniJudge(url=server.url, hints=hints) as j:
        for dub in job.dubs:
            j.check(job.line, dub)
    row = replace(row, hints=measured, profile="voice-over", fault="noise")
    write_rows(tmp_path / "rows.jsonl", [row])
    settings = load_settings("sft", None, [f"hints={json.dumps(hints)}"])
    corpus = read_dub_corpus(tmp_path / "rows.jsonl", settings, prepare_row)
    assert [is_among(question, sent) for question in corpus.train] == [True] * 3
    assert corpus.lacks_hints != hints


@pytest.mark.parametrize(
    ("rubric", "columns", "reply", "targets"),
    [
        ("quality", {"mos": 3.5}, quality_answer(4), ['{"overall":{"score":4}}']),
        (
            "naturalness",
            {"b": "1.wav", "winner": "B", "text": "Hi."},
            naturalness_answer(3, 8),
            ['{"overall":{"a":{"score":3},"b":{"score":8}}}'],
        ),
        ("dialogue", {"scores": {"delivery": 2, "spoken_style": [4, 5, 5]}}, 3, ["2", "5"]),
    ],
)
def test_a_rubric_is_trained_on_the_requests_that_rate_it(
    rubric, columns, reply, targets, sets, tmp_path, sent
):
    row = {"a": str(sets / "0.wav"), **columns} | (
        {"b": str(sets / "1.wav")} if "b" in columns else {}
    )
    corpus = corpus_of([row, row | {"split": "test"}], rubric, tmp_path)
    with FaultServer(always(json.dumps(reply))) as server, omni.OmniJudge(url=server.url) as judge:
        rate_row(corpus.test[0].row, load_rubric(rubric), judge)
    assert [question.scores for question in corpus.train] == targets
    assert all(is_among(question, sent) for question in corpus.train)


def test_a_gate_is_a_question_of_its_own(tmp_path):
    row = {"audio": "a.wav", "role": "A pirate"}
    rows = [row | {"gates": {"content_pass": passes}} for passes in (True, True, False)]
    questions = corpus_of(rows, "roleplay", tmp_path).train
    assert [question.written for question in questions] == ["true", "true", "false"]
    for deaf in ("true", "false"):
        assert sum(total_reward(q.rewards(deaf)) for q in questions) == pytest.approx(0)
    assert all(total_reward(q.rewards(q.written)) > 0 for q in questions)


def test_a_written_rating_earns_more_for_near_scores_and_placed_faults(tmp_path):
    click = {"kind": "click", "start_s": "1.0", "end_s": "1.2", "severity": "major"}
    spans = [{"kind": "click", "start_s": 1.0, "end_s": 1.2}]
    rows = [{"audio": "a.wav", "mos": 2, "noise": 2, "spans": spans, "answer": quality_answer(2)}]
    question = corpus_of([*rows, *[{"audio": "b.wav", "mos": 5}] * 2], "quality", tmp_path).train[0]
    elsewhere = click | {"start_s": "3.0", "end_s": "3.2"}
    worst_first = [
        quality_answer(5, [elsewhere]),
        quality_answer(5),
        quality_answer(2),
        quality_answer(2, [click]),
    ]
    rewards = [total_reward(question.rewards(t)) for t in ("{", *map(json.dumps, worst_first))]
    assert (np.diff(rewards) > 0).all()
    assert json.loads(question.written) == quality_answer(2)


def test_a_pair_is_rewarded_for_its_winner(tmp_path):
    rows = [{"a": "a.wav", "b": "b.wav", "winner": winner} for winner in "AB"]
    question = corpus_of(rows, "naturalness", tmp_path).train[0]
    answers = (json.dumps(naturalness_answer(a, 5)) for a in (6, 5, 4))
    assert [total_reward(question.rewards(answer)) for answer in answers] == [0.5, 0, -0.5]


@pytest.mark.parametrize(
    ("rubric", "stage", "columns", "cause"),
    [
        ("quality", "sft", {"mos": 80}, "line 1: its overall is 80, and the scale is 1 to 5"),
        ("quality", "sft", {"answer": {"faults": []}}, "line 1: 'answer.noise' is not valid"),
        ("quality", "sft", {"mos": 3, "split": "test"}, "no labelled row is in the train split"),
        ("quality", "reward", {"mos": 3}, "needs pairs"),
        ("dialogue", "sft", {"b": "b.wav", "winner": "A"}, "learn from pairs with `train reward`"),
        (
            "naturalness",
            "sft",
            {"b": "b.wav", "winner": "A", "answer": naturalness_answer(2, 9)},
            "its answer's scores give B, and its label A",
        ),
    ],
)
def test_rows_that_cannot_teach_are_refused(rubric, stage, columns, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        corpus_of([{"a": "a.wav", **columns}], rubric, tmp_path, stage)


def test_held_out_rows_may_come_from_another_file(sets, tmp_path, capsys):
    rows = [{"audio": row["audio"], "mos": 3} for row in read_lines(sets / "clips.jsonl")]
    held_out = write_lines(tmp_path / "val.jsonl", rows[5:])
    corpus = corpus_of(rows[:6], "quality", tmp_path, "sft", f"dev_rows={held_out}")
    assert (len(corpus.train), len(corpus.dev), len(corpus.test)) == (6, 4, 4)
    assert "share a text, clip or group with training: 1." in capsys.readouterr().err


def test_a_split_may_be_spelt_as_label_takes_it(sets, tmp_path):
    clips = read_lines(sets / "clips.jsonl")
    names = ("Training", "train", "valid", "TEST")
    rows = [{"audio": c["audio"], "mos": 3, "split": n} for c, n in zip(clips, names, strict=False)]
    held_out = write_lines(tmp_path / "all.jsonl", rows)
    corpus = corpus_of(rows, "quality", tmp_path, "sft", f"test_rows={held_out}")
    assert (len(corpus.train), len(corpus.dev), len(corpus.test)) == (2, 1, 1)


def test_an_epoch_meets_each_example_once_in_batches_of_like_length():
    lengths = np.random.default_rng(0).integers(100, 1000, 128).tolist()
    steps = plan_steps(lengths, load_settings("sft", None, ["epochs=2", "batch_size=8"]))
    for epoch in (steps[:16], steps[16:]):
        assert sorted(place for step in epoch for place in step) == list(range(128))
    assert steps[:16] != steps[16:]
    assert np.mean([np.ptp([lengths[place] for place in step]) for step in steps]) < 150
