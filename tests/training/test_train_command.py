"""`dubjudge train` as its user meets it: settings, refusals, chained stages and launchers."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch

from dubjudge.cli.main import run
from dubjudge.core.errors import InputError
from dubjudge.judges.omni.judge import OmniJudge
from dubjudge.models.omni.adapters import read_adapter
from dubjudge.models.omni.checkpoints import model_and_adapter
from dubjudge.training.settings import STAGES, load_settings
from tests.conftest import ROOT
from tests.omni.tiny_reward import load_shards, save_shards
from tests.training.runs import command, read_lines, train, weights_in, write_lines


def test_every_setting_ships_with_a_value_and_is_in_the_manual():
    manual = (ROOT / "docs" / "research" / "training.md").read_text(encoding="utf-8")
    for stage in STAGES:
        assert not [key for key, _ in load_settings(stage) if f"`{key}`" not in manual]
    scores = load_settings("sft", "scores")
    assert (scores.answers, scores.audio) == ("scores", "encoder")


def test_later_settings_replace_earlier_ones(tmp_path):
    (tmp_path / "own.toml").write_text("epochs = 2\nseed = 3\n")
    settings = load_settings("grpo", str(tmp_path / "own.toml"), ["seed=4", "audio=projection"])
    assert (settings.steps, settings.epochs) == (None, 2)
    assert (settings.seed, settings.audio) == (4, "projection")


@pytest.mark.parametrize(
    ("stage", "change", "cause"),
    [
        (
            "sft",
            "lerning_rate=1",
            "--set: sft has no setting 'lerning_rate'. Did you mean learning",
        ),
        ("sft", "batch_size=0", "--set: batch_size: Input should be greater than 0"),
        ("sft", "learning_rate=nan", "--set: learning_rate"),
        ("sft", "steps", "--set takes KEY=VALUE"),
        ("grpo", "rollouts=1", "--set: rollouts"),
        ("grpo", "save_every=3", "must be a multiple of updates_per_rollout"),
    ],
)
def test_a_bad_setting_is_named(stage, change, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(stage, None, [change])


def test_every_row_is_checked_before_the_weights_load(tiny, sets, tmp_path, capsys):
    folder = shutil.copytree(sets, tmp_path / "sets")
    model = shutil.copytree(
        tiny, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors")
    )
    for number in (2, 7):
        (folder / f"{number}.noisy.wav").write_text("not sound")
    assert train("sft", folder / "dubs.jsonl", model, tmp_path / "out") == 2
    error = capsys.readouterr().err.splitlines()[-1]
    assert all(words in error for words in ("Row 'row2'", "2.noisy.wav", "Row 'row7'"))
    assert not (tmp_path / "out").exists()


def test_rows_without_answers_are_pointed_to_the_scores_stage(tiny, sets, tmp_path, capsys):
    assert train("sft", sets / "pairs.jsonl", tiny, tmp_path, "naturalness") == 2
    assert "add --config scores" in capsys.readouterr().err


def test_a_folder_is_resumed_only_by_its_own_run(tiny, sets, tmp_path, capsys):
    arguments = ("sft", sets / "clips.jsonl", tiny, tmp_path, sets / "clean.toml")
    (tmp_path / "notes.txt").write_text("mine")
    assert train(*arguments, steps=1) == 2
    assert "is not an empty folder" in capsys.readouterr().err
    (tmp_path / "notes.txt").unlink()
    assert train(*arguments, steps=1) == 0
    assert train(*arguments, steps=1, seed=5) == 2
    assert "whose seed is 0, not 5" in capsys.readouterr().err
    assert train(*arguments, steps=1, micro_batch_size=1) == 0
    assert "is already trained" in capsys.readouterr().err


@pytest.mark.parametrize(("rows", "rubric"), [("dubs", None), ("clips", "clean.toml")])
def test_a_replaced_clip_stops_a_run_from_resuming(rows, rubric, tiny, sets, tmp_path, capsys):
    def run_in(folder):
        arguments = (folder / f"{rows}.jsonl", tiny, tmp_path / "out", rubric and folder / rubric)
        return train("sft", *arguments, steps=1, dev_limit=0)

    assert run_in(sets) == 0
    moved = shutil.copytree(sets, tmp_path / "moved")
    assert run_in(moved) == 0
    shutil.copy(sets / "0.noisy.wav", moved / "1.noisy.wav")
    assert run_in(moved) == 2
    error = capsys.readouterr().err.splitlines()[-1]
    assert "of the train row 'row1'" in error and "1.noisy.wav" in error


def test_a_folder_from_before_checks_were_trained_goes_on_as_it_began(tiny, sets, tmp_path, capsys):
    words = command("sft", sets / "dubs.jsonl", tiny, tmp_path, steps=2, dev_limit=0)
    assert run([*words, "--set=prompt_version=v1"]) == 0
    begun = json.loads((tmp_path / "run.json").read_text())
    del begun["tasks"], begun["prompt_version"]
    (tmp_path / "run.json").write_text(json.dumps(begun))
    for name in ("inputs.json", "training.json"):
        (tmp_path / name).unlink()
    words = [word for word in words if "tasks=" not in word]
    assert run([*words, "--set=tasks=both"]) == 2
    assert "whose tasks is compare, not both" in capsys.readouterr().err
    for _ in range(2):
        assert run(words) == 0
    assert "Resuming after step 2." in capsys.readouterr().err
    assert json.loads((tmp_path / "training.json").read_text())["prompt"] == "v1"


def test_a_run_that_diverges_saves_nothing(tiny, sets, tmp_path, capsys):
    arguments = ("sft", sets / "clips.jsonl", tiny, tmp_path, sets / "clean.toml")
    assert train(*arguments, learning_rate=1e30) == 2
    assert "Training diverged" in capsys.readouterr().err
    assert not list(tmp_path.glob("*.safetensors"))


def test_grpo_says_so_if_no_answer_ever_ends(tiny, sets, tmp_path, capsys):
    settings = {"steps": 1, "max_tokens": 4, "overlong_tokens": 0, "kl_weight": 0}
    assert train("grpo", sets / "dubs.jsonl", tiny, tmp_path, **settings) == 2
    assert "train sft first" in capsys.readouterr().err
    assert not list(tmp_path.glob("*.safetensors"))


def test_each_stage_starts_where_the_last_ended(tiny, sets, tmp_path):
    """From a base in shards and with a talker, as the published ones are."""
    base = shutil.copytree(tiny, tmp_path / "base", ignore=shutil.ignore_patterns("*.safetensors"))
    save_shards(weights_in(tiny) | {"talker.codec_head.weight": torch.ones(2, 2)}, base)
    whole, first, second = (tmp_path / name for name in ("whole", "first", "second"))
    rows, rubric = sets / "clips.jsonl", sets / "clean.toml"
    assert train("sft", rows, base, whole, rubric, audio="encoder", steps=2) == 0
    assert train("sft", rows, whole, first, rubric, steps=2) == 0
    assert train("sft", rows, first, second, rubric, steps=1, lora_rank=16) == 0

    for earlier, later in ((whole, first), (first, second)):
        ended, began = (
            read_lines(earlier / "curves.jsonl")[-1],
            read_lines(later / "curves.jsonl")[0],
        )
        assert began["dev_loss"] == pytest.approx(ended["dev_loss"], abs=1e-4)
    assert load_shards(whole).keys() == weights_in(tiny).keys()
    assert read_adapter(second).settings["r"] == 4
    assert "| lora_rank | 4 |" in (second / "README.md").read_text()
    assert model_and_adapter(None, str(second)) == (str(whole), str(second))
    assert model_and_adapter(None, str(whole)) == (str(whole), None)
    with pytest.raises(InputError, match="is a whole checkpoint"):
        model_and_adapter(str(tiny), str(whole))


def test_a_model_that_learnt_the_form_is_benched_and_goes_on_to_grpo(tiny, sets, tmp_path, capsys):
    """On dubs, under the shipped grammar. One row is learnt by heart."""
    row = read_lines(sets / "dubs.jsonl")[0]
    row |= {name: str(sets / row[name]) for name in ("reference", "a", "b")}
    rows, taught = write_lines(tmp_path / "one.jsonl", [row]), tmp_path / "taught"
    settings = {"lora_rank": 0, "steps": 50, "save_every": 50, "schedule": "constant"}
    assert train("sft", rows, tiny, taught, **settings) == 0

    same = str(shutil.copy(rows, tmp_path / "same.jsonl"))
    settings = {"steps": 2, "rollouts": 4, "max_tokens": 380, "temperature": 1.3}
    settings |= {"overlong_tokens": 0, "learning_rate": 1e-4}
    out = tmp_path / "out"
    assert train("grpo", rows, taught, out, test_rows=same, bench_limit=1, **settings) == 0
    assert read_lines(out / "curves.jsonl")[0]["teaching_groups"] == 1
    assert json.loads((out / "bench-after.json").read_text())["measures"]["rows"] == 1
    assert "bench: forced choice" in capsys.readouterr().out

    OmniJudge(engine="transformers", adapter=out).close()
    assert "trained without hints" in capsys.readouterr().err


def test_two_processes_train_what_one_does(tiny, sets, tmp_path):
    def words(name):
        settings = {"batch_size": 3, "micro_batch_size": 1, "steps": 3}
        return command("sft", sets / "dubs.jsonl", tiny, tmp_path / name, **settings)

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "dubjudge"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [*launcher, *words("two")], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Judge with:") == 1
    assert run(words("one")) == 0

    one, two = (read_lines(tmp_path / name / "curves.jsonl") for name in ("one", "two"))
    assert two == [pytest.approx(line, rel=1e-4) for line in one]
    weights = (weights_in(tmp_path / name) for name in ("one", "two"))
    torch.testing.assert_close(*weights, atol=1e-3, rtol=0)
