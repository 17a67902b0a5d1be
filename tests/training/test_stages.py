"""Real steps of every stage, through the command, and their results through the judge."""

import json
import re
import shutil

import pytest
import torch

from dubjudge.api.ratings import prepare_item
from dubjudge.cli.main import run
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.judges.rubrics.rubric import load_rubric
from dubjudge.models.omni.adapters import read_adapter
from dubjudge.models.omni.engine import Request
from dubjudge.training.loop import StageTrainer
from dubjudge.training.rubric_corpus import read_rubric_corpus
from dubjudge.training.settings import load_settings
from tests.training.runs import read_lines, train, weights_in, write_lines

# The rows, the rubric and the settings of a run of each stage.
RUNS = {
    "sft": ("dubs", None, {"audio": "encoder"}),
    "distill": ("dubs", None, {"max_tokens": 8}),
    "grpo": ("clips", "clean.toml", {}),
    "reward": ("pairs", "naturalness", {}),
}


def train_stage(stage, sets, tiny, out, **more):
    rows, rubric, settings = RUNS[stage]
    rubric = sets / rubric if rubric and rubric.endswith(".toml") else rubric
    return train(stage, sets / f"{rows}.jsonl", tiny, out, rubric, **settings | more)


@pytest.fixture(scope="module")
def results(tiny, sets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for stage in RUNS:
        assert train_stage(stage, sets, tiny, folder / stage) == 0
    return folder


@pytest.mark.parametrize("stage", RUNS)
def test_a_resumed_run_matches_an_unbroken_one(
    stage, results, tiny, sets, tmp_path, monkeypatch, capsys
):
    step, stepped = StageTrainer.training_step, []

    def interrupted_once(self, model, inputs, *rest):
        stepped.append(inputs["step"])
        if stepped == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return step(self, model, inputs, *rest)

    monkeypatch.setattr(StageTrainer, "training_step", interrupted_once)
    assert train_stage(stage, sets, tiny, tmp_path) == 130
    (tmp_path / "checkpoints" / "checkpoint-3").mkdir()  # as if killed while saving
    assert train_stage(stage, sets, tiny, tmp_path) == 0

    assert stepped == [0, 1, 2, 3, 2, 3]
    assert "Resuming after step 2." in capsys.readouterr().err
    torch.testing.assert_close(weights_in(tmp_path), weights_in(results / stage), atol=0, rtol=0)
    for name in ("curves.jsonl", "dev.jsonl"):
        assert read_lines(tmp_path / name) == read_lines(results / stage / name)
    curves = read_lines(tmp_path / "curves.jsonl")
    assert [line["step"] for line in curves] == [0, 1, 2, 3, 4]
    assert all(line["grad_norm"] > 0 for line in curves[1:])


@pytest.mark.parametrize(
    ("stage", "intended"),
    [
        ("sft", r"audio_tower\.(conv|layers|ln_post|proj).*|model\.layers.*_proj\.weight"),
        ("reward", r"score_head\.weight|model\.layers.*_proj\.weight"),
    ],
)
def test_a_whole_checkpoint_differs_from_its_base_only_where_it_trained(
    stage, intended, results, tiny
):
    base, saved = weights_in(tiny), weights_in(results / stage)
    changed = {n for n, weight in saved.items() if n not in base or not weight.equal(base[n])}
    assert base.keys() <= saved.keys()
    assert changed == {n for n in saved if re.fullmatch(intended, n.removeprefix("thinker."))}


@pytest.mark.parametrize("stage", ["distill", "grpo"])
def test_a_lora_and_its_checkpoints_are_adapters_of_the_language_model(stage, results):
    last, halfway = map(
        read_adapter, (results / stage, results / stage / "checkpoints/checkpoint-2")
    )
    assert len(last.matrices) == 2 * 7
    assert not any(b.equal(halfway.matrices[name][1]) for name, (_, b) in last.matrices.items())


@pytest.mark.parametrize("audio", ["frozen", "encoder"])
def test_the_engine_gives_a_result_the_loss_that_training_ended_on(audio, tiny, sets, tmp_path):
    rows, rubric, out = sets / "clips.jsonl", sets / "clean.toml", tmp_path / "out"
    assert train("sft", rows, tiny, out, rubric, audio=audio, steps=12, learning_rate=0.02) == 0
    corpus = read_rubric_corpus(
        rows, load_settings("sft"), load_rubric(rubric), prepare_item, tmp_path
    )
    question, logged = corpus.dev[0], read_lines(out / "dev.jsonl")
    before, after = (line["choice_loss"] for line in logged if line["id"] == question.id)
    prompt = question.prompt()
    with OmniJudge(engine="transformers", adapter=out) as judge:
        request = Request(prompt.system, prompt.parts, None, max_tokens=2)
        [answer] = judge.ready_engine(None).submit(request).result()
    assert after < before - 1
    if question.written == "1":  # its end counts too, as it might have gone on to 10
        after += answer.tokens[1].log_probabilities["<|im_end|>"]
    assert answer.tokens[0].log_probabilities[question.written] == pytest.approx(-after, abs=1e-3)


def test_grpo_raises_the_reward(tiny, sets, tmp_path):
    rows = read_lines(sets / "clips.jsonl")
    rows = [row | {"mos": 5, "audio": str(sets / row["audio"])} for row in rows]
    path, out = write_lines(tmp_path / "fives.jsonl", rows), tmp_path / "out"
    assert train("grpo", path, tiny, out, sets / "clean.toml", steps=16, save_every=16) == 0
    rewards = [line["reward"] for line in read_lines(out / "curves.jsonl")[1:]]
    # The best constant answer, which is also the right one here, earns 0.
    assert rewards[0] < -0.25
    assert rewards[-1] > -0.05


def test_distillation_nears_another_teacher(tiny, tiny_adapter, sets, tmp_path):
    settings = {"teacher": str(tmp_path / "teacher"), "max_tokens": 12, "steps": 8}
    teacher = shutil.copytree(tiny_adapter, tmp_path / "teacher")
    record = {"kind": "lora", "base": str(tiny), "rubric": None, "hints": False}
    (teacher / "training.json").write_text(json.dumps(record))
    assert train("distill", sets / "dubs.jsonl", tiny, tmp_path / "out", **settings) == 0
    first, *_, last = read_lines(tmp_path / "out" / "curves.jsonl")
    assert last["dev_divergence"] < 0.8 * first["dev_divergence"]


@pytest.mark.parametrize(("rubric", "rows"), [("dialogue", "dialogues"), ("naturalness", "pairs")])
def test_rate_gives_a_reward_head_the_loss_that_training_ended_on(
    rubric, rows, tiny, sets, tmp_path, capsys
):
    rows, out = sets / f"{rows}.jsonl", tmp_path / "out"
    settings = {"centering_weight": 0, "head_learning_rate": 0.05}
    assert train("reward", rows, tiny, out, rubric, **settings) == 0
    capsys.readouterr()
    assert run(["rate", rubric, str(rows), "--judge", "omni", "--adapter", str(out), "--json"]) == 0
    rated = json.loads(capsys.readouterr().out.splitlines()[6])
    first, last = (line for line in read_lines(out / "dev.jsonl") if line["id"] == "row6")
    assert last["loss"] < first["loss"] - 0.01
    assert rated["winner"] == "A"
    assert rated["p_a"] == pytest.approx(torch.e ** -last["loss"], abs=1e-3)
    assert (
        run(["rate", "quality", str(sets / "0.wav"), "--judge", "omni", "--model", str(out)]) == 2
    )
    assert f"rates {rubric} and not quality" in capsys.readouterr().err


def test_a_stage_ends_with_bench_and_a_card(tiny, sets, tmp_path, capsys):
    out = tmp_path / "out"
    rows, rubric = sets / "clips.jsonl", sets / "clean.toml"
    assert train("sft", rows, tiny, out, rubric, bench_limit=1) == 0
    before, after = (json.loads((out / f"bench-{m}.json").read_text()) for m in ("before", "after"))
    assert "+out@" in after["judge"]["signatures"][0]
    assert "+out@" not in before["judge"]["signatures"][0]
    assert [part["split"] for part in after["parts"]] == ["test"]
    card, printed = (out / "README.md").read_text(), capsys.readouterr().out
    for text in (card, printed):
        assert "bench: rows in error" in text
        assert "dev loss" in text
        assert f"--judge omni --adapter {out}" in text
    assert "| not stated | 6 |" in card
