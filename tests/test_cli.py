import io
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from rich.cells import cell_len

from dubjudge import AcousticJudge, Assessment, Verdict
from dubjudge.cli.main import run
from dubjudge.cli.output import gate
from dubjudge.core.errors import ModelError
from dubjudge.core.files import json_bytes
from dubjudge.report.summary import dub_to_use
from tests.conftest import ROOT
from tests.results import candidate, verdict
from tests.test_api import KEYS, ROW, write_manifest

LANGUAGES = ["--source-language", "en", "--target-language", "es"]


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def break_judge(monkeypatch):
    def install(error):
        def fail(*_):
            raise error

        monkeypatch.setattr(AcousticJudge, "compare", fail)

    return install


@pytest.fixture
def silence(tmp_path):
    soundfile.write(tmp_path / "silence.wav", np.zeros(32_000), 16_000)
    return tmp_path / "silence.wav"


def assert_one_line(outcome, cause):
    status, out, err = outcome
    assert (status, out, err.count("\n")) == (2, "", 1), err
    assert cause in err
    assert "Unexpected" not in err


def spawn(*arguments, **options):
    command = [sys.executable, "-m", "dubjudge", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, text=True, **options)


def test_demo_reports_on_both_examples(cli):
    status, out, _ = cli("demo")
    assert status == 0
    assert out.index("Line keys") < out.index("Line train")
    assert out.count("Timeline") == 2
    assert max(map(cell_len, out.splitlines())) <= 80
    assert "\x1b" not in out


def test_json_is_alone_and_utf8_on_an_ascii_console(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    assert run(["compare", *map(str, KEYS), *LANGUAGES, "--json"]) == 0
    printed = stream.buffer.getvalue()
    assert Verdict.model_validate_json(printed).overall.winner == "B"
    assert "qué".encode() in printed


def test_json_lines_hold_no_raw_controls():
    text = "駅\x1b\x7f\x85\u2028\u202e\U000e0041"
    line = json_bytes(json.dumps(text, ensure_ascii=False))
    assert json.loads(line) == text
    assert line.decode().removesuffix("\n").isprintable()


def test_a_failed_dub_exits_with_1_only_under_a_gate(cli, silence):
    assert cli("check", KEYS[0], silence, *LANGUAGES)[0] == 0
    status, out, _ = cli("check", KEYS[0], silence, *LANGUAGES, "--fail-on", "fail", "--json")
    assert (status, Assessment.model_validate_json(out).status) == (1, "fail")
    assert cli("compare", KEYS[0], silence, KEYS[2], *LANGUAGES, "--fail-on", "fail")[0] == 0


@pytest.mark.parametrize(
    ("a", "b", "winner", "fail_on", "status"),
    [
        ("review", "pass", "A", "review", 1),
        ("review", "fail", "A", "fail", 0),
        ("fail", "fail", "B", "review", 1),
        ("fail", "pass", "tie", "review", 0),
        ("review", "review", "tie", "review", 1),
        ("fail", "fail", "A", None, 0),
    ],
)
def test_a_comparison_is_gated_on_the_dub_to_use(a, b, winner, fail_on, status):
    _, dub = dub_to_use(verdict(candidate(a), candidate(b), winner))
    assert gate([dub.status], fail_on) == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compare", *KEYS[:2]], "Missing argument"),
        (["compare", *KEYS, "--colour"], "dubjudge compare --help"),
        (["compare", *KEYS, "--fail-on", "pass"], "--fail-on"),
        (["compare", *KEYS, "--target-language", "Elvish"], "Elvish"),
        (["compare", *KEYS, "--judge", "oracle"], "oracle"),
        (["compare", *KEYS, "--profile", "[/bold]"], "[/bold]"),
        (["check", *KEYS[:2], "--target-text", "a", "--target-text", "b"], "one per dub"),
        (["check", KEYS[0], "\x1b[31m\u202e\n.wav"], r"\x1b[31m\u202e\n.wav"),
        (["batch", "manifest.jsonl"], "--out"),
        (["judge"], "No such command"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(cli, arguments, cause):
    assert_one_line(cli(*arguments), cause)


def test_bad_audio_is_one_line_and_exit_2(cli, tmp_path):
    whole = KEYS[1].read_bytes()
    files = {"empty.wav": b"", "notes.wav": b"Not audio.", "cut.flac": whole[: len(whole) // 2]}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for name in (*files, "missing.wav"):
        assert_one_line(cli("check", KEYS[0], tmp_path / name), name)
    soundfile.write(tmp_path / "film.flac", np.zeros(8000 * 601, np.int16), 8000)
    assert_one_line(cli("check", KEYS[0], tmp_path / "film.flac"), "audit")


def test_ctrl_c_is_quiet_and_a_crash_is_not_a_gate(cli, break_judge):
    break_judge(KeyboardInterrupt())
    assert cli("compare", *KEYS) == (130, "", "")
    break_judge(OSError(28, "No space left on device"))
    assert cli("compare", *KEYS) == (2, "", "dubjudge: No space left on device.\n")
    break_judge(KeyError("x"))
    assert cli("compare", *KEYS) == (2, "", "dubjudge: Unexpected KeyError: 'x'\n")


@pytest.mark.parametrize("arguments", [["doctor"], ["doctor", "--json"], ["--help"]])
def test_a_closed_pipe_is_quiet(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = spawn(*arguments, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_batch_writes_every_row_in_order(cli, tmp_path, silence):
    row = ROW | {"source_language": "en", "target_language": "es"}
    manifest = write_manifest(
        tmp_path,
        row | {"id": "[/bold]\x1b", "a": "missing.wav"},
        row | {"id": "pair"},
        {"id": "bare"},
        row | {"id": "mute", "a": silence.name, "b": None},
    )
    results = tmp_path / "out.jsonl"
    results.write_text("an earlier run\n" * 5000)
    status, out, err = cli("batch", manifest, "--out", results, "--fail-on", "fail")
    missing, pair, bare, mute = map(json.loads, results.read_bytes().splitlines())
    assert status == 3
    assert (missing["id"], set(bare)) == ("[/bold]\x1b", {"id", "error"})
    assert Verdict.model_validate(pair).id == "pair"
    assert Assessment.model_validate(mute).status == "fail"
    assert r"Row [/bold]\x1b was not judged" in err
    assert "4/4 rows" in err
    assert "1 fail, 2 in error" in out
    assert "FAIL mute" in " ".join(out.split())

    manifest = write_manifest(tmp_path, row | {"a": silence.name, "b": None})
    assert cli("batch", manifest, "--out", results)[0] == 0
    assert cli("batch", manifest, "--out", results, "--fail-on", "review")[0] == 1


def test_an_interrupted_batch_has_already_written_its_finished_rows(cli, tmp_path, monkeypatch):
    results, seen = tmp_path / "out.jsonl", []

    def interrupt(*_):
        seen.append(results.read_text())
        raise KeyboardInterrupt

    monkeypatch.setattr(AcousticJudge, "compare", interrupt)
    manifest = write_manifest(tmp_path, ROW | {"a": "missing.wav"}, ROW)
    assert cli("batch", manifest, "--out", results)[0] == 130
    assert json.loads(seen[0])["id"] == "1"
    assert results.read_text() == seen[0]


def test_batch_never_writes_over_its_inputs(cli, tmp_path):
    take, other = (Path(shutil.copy(KEYS[1], tmp_path / name)) for name in ("a.flac", "b.flac"))
    manifest = write_manifest(tmp_path, ROW | {"a": take.name}, {"a": other.name})
    (tmp_path / "link.jsonl").symlink_to(manifest)
    for out in (manifest, tmp_path / "link.jsonl", take, other):
        before = out.read_bytes()
        assert_one_line(cli("batch", manifest, "--out", out), "choose another file")
        assert out.read_bytes() == before


def test_a_batch_that_cannot_start_leaves_out_as_it_was(cli, tmp_path, break_judge):
    break_judge(ModelError("No network."))
    manifest, results = write_manifest(tmp_path, ROW), tmp_path / "out.jsonl"
    assert cli("batch", manifest, "--out", results)[0] == 2
    assert not results.exists()
    results.write_text("an earlier run\n")
    for arguments in (["missing.csv"], [manifest, "--profile", "x"], [manifest]):
        assert cli("batch", *arguments, "--out", results)[0] == 2
        assert results.read_text() == "an earlier run\n"


def test_an_unwritable_out_is_refused_before_any_row(cli, tmp_path):
    for out in (tmp_path, tmp_path / "no" / "folder.jsonl"):
        assert_one_line(cli("batch", write_manifest(tmp_path, ROW), "--out", out), "Cannot write")


def test_running_out_of_room_is_an_error_and_leaves_whole_lines(tmp_path):
    manifest = write_manifest(tmp_path, *[ROW | {"a": "missing.wav"}] * 50)
    results = tmp_path / "out.jsonl"
    done = spawn(
        *("batch", manifest, "--out", results),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith(f"dubjudge: Cannot write {results}")
    assert 0 < len([json.loads(line) for line in results.read_text().splitlines()]) < 50


def test_version(cli):
    status, out, _ = cli("--version")
    assert (status, out.split()[0]) == (0, "dubjudge")
