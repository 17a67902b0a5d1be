"""`dubjudge doctor`, and the function behind it."""

import dataclasses
import json

import pytest

from dubjudge.api.doctor import inspect_installation
from dubjudge.cli.main import run
from dubjudge.models import catalogue
from dubjudge.models.recogniser import RecogniserSettings
from dubjudge.models.store import FetchedModel


@pytest.fixture
def doctor(capsys):
    def call(*arguments):
        assert run(["doctor", *arguments]) == 0
        return " ".join(capsys.readouterr().out.split())

    return call


def test_doctor_says_what_is_missing(doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    facts = json.loads(doctor("--json"))
    assert (facts["cache_folder"], facts["ready"]) == (str(tmp_path), False)
    needed = (*catalogue.models_for(RecogniserSettings()), *catalogue.DICTIONARIES)
    assert [model["licence"] for model in facts["models"]] == [m.licence for m in needed]
    assert "doctor --fetch" in doctor()
    assert "missing unidic-lite Japanese readings" in doctor()
    assert "--fetch --quality best" in doctor("--quality", "best")
    assert "dubjudge[gpu]" not in doctor()
    assert not any(tmp_path.iterdir())


def test_doctor_does_not_ask_for_an_extra(doctor, monkeypatch):
    monkeypatch.setattr("dubjudge.api.doctor.installed_version", lambda _: None)
    said = doctor()
    for library in ("torch", "torchaudio", "transformers"):
        assert f"{library} not installed; optional" in said
    assert said.count("optional") == 3
    assert "For an NVIDIA GPU, run pip install 'dubjudge[gpu]'" in said


def test_doctor_fetches_for_a_gpu_on_any_machine(doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    fetched = []
    monkeypatch.setattr(FetchedModel, "mend", lambda model: fetched.append(model.folder_name))
    assert "accent, on a GPU" in doctor("--fetch", "--device", "cuda")
    forms = [name.split("-", 3)[-1] for name in fetched if "whisper" in name]
    assert forms == ["float", "onnx-int8-paired"]


def test_doctor_fetches_every_model_or_says_why_not(doctor, monkeypatch, capsys):
    assert json.loads(doctor("--fetch", "--json"))["ready"]
    assert all(model.ready for model in inspect_installation().models)

    lost = dataclasses.replace(catalogue.pitch.MODEL, name="lost-model")
    monkeypatch.setattr(catalogue, "models_for", lambda _: (lost,))
    assert run(["doctor", "--fetch"]) == 2
    out, err = capsys.readouterr()
    assert not out and "lost-model" in err and err.count("\n") == 1
