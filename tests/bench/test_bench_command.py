import json
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from dubjudge import AcousticJudge
from dubjudge.api import bench as api
from dubjudge.cli.main import run
from dubjudge.core.errors import InputError
from dubjudge.evaluation.figures import Benchmark
from tests.results import verdict

HOSTILE = "[red]\x1b[2J<b>&"


@pytest.fixture
def bench(capsys):
    def call(*arguments):
        return run(["bench", *map(str, arguments)]), *capsys.readouterr()

    return call


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Four rows with no audio, of which the verdict file gets two right and lacks one."""
    monkeypatch.chdir(tmp_path)
    row = {"reference": "r.wav", "a": "a.wav", "b": "b.wav", "label_source": HOSTILE}
    row |= {"labels": {"overall": ["B", "B", "A"], "timing": "B"}, "fault": "rushed"}
    rows = [
        row | {"id": str(number), "group": number, "target_language": language}
        for number, language in enumerate(["es", "Spanish", "fr", "fr"])
    ]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for name, winners in {"ours.jsonl": "BBA", "theirs.jsonl": "AAAA"}.items():
        results = (verdict(winner=w, id=str(n), signature=HOSTILE) for n, w in enumerate(winners))
        (tmp_path / name).write_text("\n".join(result.model_dump_json() for result in results))
    return ["set.jsonl", "--verdicts", "ours.jsonl"]


def test_a_second_judge_keeps_off_the_cache_and_the_gpu_too(bench, stored, monkeypatch):
    built, build = [], AcousticJudge.__init__

    def noting(self, **settings):
        built.append(settings)
        build(self, **settings)

    monkeypatch.setattr(AcousticJudge, "__init__", noting)
    bench(*stored, "--against", "acoustic", "--no-cache", "--device", "cpu")
    assert [each["cache"] for each in built if each.get("device") == "cpu"] == [False, False]


def test_the_examples_end_to_end(bench, example_clips, tmp_path):
    manifest, kept = example_clips / "manifest.jsonl", tmp_path / "verdicts.jsonl"
    status, out, _ = bench(manifest, "--out", kept, "--against", "acoustic", "--json")
    live = json.loads(out)
    measures = live["measures"]
    assert status == 0
    assert live["judge"]["signatures"][0].startswith("judge:acoustic|")
    assert measures["forced_choice_accuracy"] == {"value": 1, "interval": None, "n": 2}
    assert measures["swap"]["overall"]["value"] == measures["swap"]["dimensions"]["value"] == 1
    assert measures["faults"]["click"]["span_iou"]["value"] > 0.5
    assert 4 < measures["clean"]["speech_s"] < 12
    assert measures["paired"]["dimension_accuracy"]["p_value"] == 1

    status, out, _ = bench(manifest, "--verdicts", kept, "--json")
    assert json.loads(out)["measures"] == measures | {"swap": None, "paired": None}


def test_the_sides_are_really_swapped(bench, example_clips, tmp_path, monkeypatch):
    seen = []

    def always_b(_, line, a, b):
        seen.append([(take.clip.digest, take.text) for take in (a, b)])
        return verdict(id=line.id)

    monkeypatch.setattr(AcousticJudge, "compare", always_b)
    files = {"reference": "keys.en.flac", "a": "keys.a.es.flac", "b": "keys.b.es.flac"}
    row = {key: str(example_clips / name) for key, name in files.items()}
    row |= {"target_text": ["uno", "dos"], "overall": "B"}
    (tmp_path / "set.jsonl").write_text(json.dumps(row))
    _, out, _ = bench(tmp_path / "set.jsonl", "--json")
    assert seen[1] == seen[0][::-1] != seen[0]
    assert json.loads(out)["measures"]["swap"]["overall"]["value"] == 0


def test_a_verdict_file_by_language_and_against_another(bench, stored):
    status, out, err = bench(*stored, "--against", "theirs.jsonl", "--by-language", "--json")
    result = json.loads(out)
    assert status == 3
    assert [error["id"] for error in result["judge"]["errors"]] == ["3"]
    assert "could not be read: 3" in err
    assert result["measures"]["clean"]["false_alarms_per_minute"]["value"] is None
    assert result["measures"]["paired"]["forced_choice_accuracy"]["difference"]["value"] == 0.5
    languages = result["by_language"].items()
    assert {k: m["forced_choice_accuracy"]["value"] for k, m in languages} == {"es": 1, "fr": 0}


@pytest.mark.parametrize("columns", [40, 200])
def test_the_report_fits_and_keeps_text_as_text(bench, stored, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    _, out, _ = bench(*stored, "--against", "theirs.jsonl", "--by-language", "--plot", "p.svg")
    assert max(map(cell_len, out.splitlines())) <= min(columns, 80)
    assert "[red]\\x1b[2J<b>&" in out
    assert "\x1b" not in out
    for words in ("Not measured", "no data", "ceiling", "1 row in error", "0.50 [0.00, 1.00]"):
        assert words in " ".join(out.split())
    picture = ElementTree.parse("p.svg")
    assert picture.findtext("{*}desc") == "[red]\\x1b[2J<b>&"
    assert "0.67 of 3" in [title.text for title in picture.findall(".//{*}title")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--verdicts", "set.jsonl"], "set.jsonl, line 1: not a result of `dubjudge batch`"),
        (["--verdicts", "absent.jsonl"], "absent.jsonl: no such file"),
        (["--verdicts", "other.jsonl"], "none of its ids"),
        (["--verdicts", "twice.jsonl"], "line 2: a second result with id '0'"),
        (["--verdicts", "ours.jsonl", "--out", "new.jsonl"], "drop one"),
        (["--verdicts", "ours.jsonl", "--quality", "fast"], "--quality would do nothing"),
        (["--against", "acustic"], "neither a file nor acoustic or omni"),
        (["--against", "theirs.jsonl", "--out", "theirs.jsonl"], "inputs"),
        (["--plot", "p.png"], "must end in .svg"),
        (["--plot", "absent/p.svg"], "Cannot write"),
        (["--seed", "-1"], "--seed"),
    ],
)
def test_bad_input_is_refused_before_judging(bench, stored, tmp_path, options, cause):
    (tmp_path / "other.jsonl").write_text(verdict(id="z").model_dump_json())
    (tmp_path / "twice.jsonl").write_text((verdict(id="0").model_dump_json() + "\n") * 2)
    status, out, err = bench("set.jsonl", *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_python_gets_what_the_command_prints_and_only_logs(bench, stored, tmp_path, capsys, caplog):
    printed = bench(*stored, "--against", "theirs.jsonl", "--by-language", "--seed", 4, "--json")[1]
    files = {"verdicts": "ours.jsonl", "against": tmp_path / "theirs.jsonl", "plot": "p.svg"}

    result = api.bench("set.jsonl", **files, by_language=True, seed=4)

    assert result == Benchmark.model_validate_json(printed) and result.has_errors
    assert ElementTree.parse("p.svg").findall("{*}circle")
    assert capsys.readouterr() == ("", "")
    assert "could not be read: 3" in caplog.text


def test_python_takes_a_second_judge_and_keeps_the_verdicts(example_clips, tmp_path):
    manifest, kept = example_clips / "manifest.jsonl", tmp_path / "verdicts.jsonl"
    live = api.bench(manifest, against=AcousticJudge(), out=kept)
    assert live.against.signatures == live.judge.signatures and not live.has_errors
    assert api.bench(manifest, verdicts=kept).measures.dimensions == live.measures.dimensions


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"verdicts": "ours.jsonl", "out": "new.jsonl"}, "`out` keeps new .* with `verdicts`"),
        ({"against": "acustic"}, "`against` acustic is neither a file nor acoustic or omni"),
        ({"against": 3}, "against must be a path, not int"),
        ({"against": AcousticJudge}, "not a class"),
        ({"plot": "--plot .png"}, "^`plot` --plot .png must end in .svg"),
        ({"rubric": "quality", "plot": "p.svg"}, "`plot` is for sets of dubs"),
        ({"rubric": 3}, "rubric"),
        ({"profile": 3}, "profile"),
        ({"out": "set.jsonl"}, "one of the inputs"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"by_language": "no"}, "by_language must be True or False"),
    ],
)
def test_python_is_told_which_argument_is_wrong(stored, arguments, cause):
    with pytest.raises(InputError, match=cause):
        api.bench("set.jsonl", **arguments)
