import json
import runpy
import subprocess
import sys

import pytest

import dubjudge
from dubjudge.api.judges import resolve_judge
from dubjudge.core.errors import ModelError
from tests.conftest import ROOT
from tests.results import verdict

CLIPS = ROOT / "examples" / "clips"
KEYS = [CLIPS / f"keys.{name}.flac" for name in ("en", "a.es", "b.es")]
ROW = {"reference": str(KEYS[0]), "a": str(KEYS[1]), "b": str(KEYS[2])}


class BrokenJudge:
    """Raises the given error, and keeps what it was asked."""

    def __init__(self, error):
        self.error, self.calls = error, []

    def compare(self, *arguments):
        self.calls.append(arguments)
        raise self.error

    check = track = compare


def write_manifest(folder, *rows):
    path = folder / "manifest.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def test_importing_and_help_load_no_model_library():
    program = """
import sys, dubjudge
from dubjudge import *
from dubjudge.cli.main import run
AcousticJudge()
heavy = {"torch", "onnx", "onnxruntime", "transformers", "av", "scipy"}
assert run(["--help"]) == run(["compare", "--help"]) == 0
assert not heavy & set(sys.modules), heavy & set(sys.modules)
assert run(["doctor"]) == 0  # which reads each model's files, and runs none
assert heavy & set(sys.modules) <= {"onnx"}, heavy & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_named_judge_is_built_once():
    assert resolve_judge("acoustic") is resolve_judge("acoustic")
    assert isinstance(resolve_judge("acoustic"), dubjudge.AcousticJudge)
    assert resolve_judge("acoustic", use_cache=False) is not resolve_judge("acoustic")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"b": "missing.wav"}, "missing.wav"),
        ({"b": b"not audio at all"}, "dub B"),
        ({"a": None}, "dub A"),
        ({"reference": 3}, "reference"),
        ({"source_language": "Elvish"}, "Elvish"),
        ({"target_language": 3}, "target_language"),
        ({"source_text": ["a"]}, "source_text"),
        ({"source_text": "caf\udce9"}, "UTF-8"),
        ({"target_text": b"hola"}, "target_text"),
        ({"target_text": ["a", 2]}, "target_text"),
        ({"target_text": ["a", "b", "c"]}, "got 3 for 2 dubs"),
        ({"profile": "cinema"}, "cinema"),
        ({"profile": None}, "profile"),
        ({"synced": "no"}, "synced"),
        ({"judge": "oracle"}, "oracle"),
        ({"judge": None}, "judge"),
        ({"judge": BrokenJudge}, "not a class"),
    ],
)
def test_bad_arguments_are_refused_before_the_judge_runs(changes, cause):
    judge = BrokenJudge(AssertionError("the judge ran"))
    with pytest.raises(dubjudge.DubjudgeError, match=cause):
        dubjudge.compare(**(ROW | {"judge": judge} | changes))


@pytest.mark.parametrize(
    ("target_text", "scripts"),
    [("hola ", ["hola", "hola"]), (["uno", "dos"], ["uno", "dos"]), (("", "dos"), [None, "dos"])],
)
def test_the_judge_is_given_resolved_arguments(target_text, scripts):
    judge = BrokenJudge(ModelError("No model."))
    with pytest.raises(ModelError):
        dubjudge.compare(
            *KEYS, target_language="Spanish", source_text=" ", target_text=target_text, judge=judge
        )
    [(line, *dubs)] = judge.calls
    assert (line.target_language, line.reference.text, line.profile.name) == ("es", None, "dub")
    assert [dub.text for dub in dubs] == scripts
    assert [dub.clip.name for dub in dubs] == [ROW["a"], ROW["b"]]


def test_batch_checks_its_arguments_before_it_is_iterated(tmp_path):
    for manifest in (tmp_path / "missing.jsonl", [ROW]):
        with pytest.raises(dubjudge.DubjudgeError):
            dubjudge.batch(manifest)


def test_batch_streams_and_carries_on_past_a_crash(tmp_path):
    judge = BrokenJudge(ValueError("bad\nshape"))
    results = dubjudge.batch(write_manifest(tmp_path, ROW, ROW), judge=judge)
    assert next(results).error == "Unexpected ValueError: bad shape"
    assert len(judge.calls) == 1
    assert [result.id for result in results] == ["2"]


def test_a_model_error_stops_a_batch(tmp_path):
    judge = BrokenJudge(ModelError("No network."))
    with pytest.raises(ModelError):
        list(dubjudge.batch(write_manifest(tmp_path, ROW, ROW), judge=judge))
    assert len(judge.calls) == 1


def test_show_refuses_what_it_cannot_draw():
    with pytest.raises(dubjudge.DubjudgeError, match="not dict"):
        dubjudge.show(verdict().model_dump())
    with pytest.raises(dubjudge.DubjudgeError, match="no clips or 3"):
        dubjudge.show(verdict(), *KEYS[:2])


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("compare_takes.py", ["Reference anchor", "pause", "Overall: B."]),
        ("check_samples.py", ["Status: ", "click"]),
        ("judge_manifest.py", ["keys: winner B", "train: winner A"]),
    ],
)
def test_the_examples_run(script, printed, capsys):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    out = capsys.readouterr().out
    assert all(expected in out for expected in printed), out
