"""A command that is run again over its own `--out`, and stopped."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from dubjudge import AcousticJudge
from dubjudge.cli.main import run
from dubjudge.core.files import ResultsFile
from tests import results
from tests.conftest import ROOT
from tests.test_api import KEYS

IDS = [f"r{n}" for n in range(12)]
BATCH = ["batch", "rows.jsonl", "--out", "out.jsonl", "--no-cache", "--workers", "1"]
KILLED = """
import os, signal, sys
from dubjudge import AcousticJudge
from dubjudge.cli.main import run
from tests.test_resume import BATCH, assess

def check(judge, line, dub):
    if line.id == sys.argv[1]:
        os.kill(os.getpid(), signal.SIGKILL)
    return assess(judge, line, dub)

AcousticJudge.check = check
run(BATCH)
"""


def assess(judge, line, dub):
    """Needs no model, and shows what it was given."""
    heard = f"{dub.text} {dub.clip.digest}"
    return results.assessment(id=line.id, transcript=heard, signature=judge.signature(line))


class Judged(list):
    """The ids that the judge was asked about."""

    stop_at = None


@pytest.fixture(autouse=True)
def judged(tmp_path, monkeypatch):
    def check(judge, line, dub):
        if line.id == asked.stop_at:
            raise KeyboardInterrupt
        asked.append(line.id)
        return assess(judge, line, dub)

    asked = Judged()
    monkeypatch.setattr(AcousticJudge, "check", check)
    monkeypatch.chdir(tmp_path)
    for name in IDS:
        shutil.copyfile(KEYS[1], f"{name}.flac")
    write_rows()
    return asked


def write_rows(ids=IDS, **texts):
    rows = (
        {"id": n, "reference": str(KEYS[0]), "a": f"{n}.flac", "target_text": texts.get(n, "Sí.")}
        for n in ids
    )
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))


def written():
    return [json.loads(line)["id"] for line in Path("out.jsonl").read_bytes().splitlines()]


def kill_at(row_id):
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    done = subprocess.run([sys.executable, "-c", KILLED, row_id], env=env, check=False)
    assert done.returncode == -signal.SIGKILL


def finish(judged, *options):
    """The rows that it judges to finish, having checked that a new batch writes the same."""
    judged.clear()
    judged.stop_at = None
    assert run([*BATCH, *options]) == 0
    asked = list(judged)
    assert run([*BATCH, *options, "--out", "new.jsonl"]) == 0
    assert Path("out.jsonl").read_bytes() == Path("new.jsonl").read_bytes()
    assert {path.name for path in Path().glob("out.*")} == {"out.jsonl", "out.jsonl.judged"}
    Path("new.jsonl").unlink()
    return asked


def test_a_killed_batch_resumes_however_often_it_is_killed(judged):
    kill_at("r5")
    assert written() == IDS[:5]
    kill_at("r8")
    assert written() == IDS[:8]
    assert finish(judged) == IDS[8:]
    assert finish(judged) == []


def test_half_a_last_line_costs_only_that_row(judged):
    run(BATCH)
    for name in ("out.jsonl", "out.jsonl.judged"):
        os.truncate(name, Path(name).stat().st_size - 20)
    assert finish(judged) == IDS[-1:]
    assert finish(judged) == []


def test_only_the_rows_that_changed_are_judged_again(judged):
    run(BATCH)
    shutil.copyfile(KEYS[2], "r3.flac")
    write_rows([*reversed(IDS[1:])], r7="No.")
    assert finish(judged) == ["r7", "r3"]


def test_a_stopped_rerun_leaves_no_stale_row_and_loses_no_good_one(judged):
    run(BATCH)
    write_rows(r0="No.", r1="No.", r4="No.")
    for judged.stop_at, current in (("r1", 1), ("r4", 4)):
        assert run(BATCH) == 130
        assert written() == IDS[:current]
    assert finish(judged) == ["r4"]


@pytest.mark.parametrize("option", ["--profile=game", "--quality=fast", "--profile=own.toml"])
def test_other_options_make_every_row_stale(judged, option):
    Path("own.toml").write_text("[weights]\ntiming = 2\n")
    run([*BATCH, *(["--profile=own.toml"] if "own" in option else [])])
    Path("own.toml").write_text("[weights]\ntiming = 3\n")
    assert finish(judged, option) == IDS


def test_a_row_that_was_edited_or_deleted_is_judged_again(judged):
    run(BATCH)
    Path("out.jsonl").write_text(Path("out.jsonl").read_text().replace("review", "pass", 1))
    assert finish(judged) == IDS[:1]
    Path("out.jsonl").unlink()
    assert finish(judged) == IDS


def test_a_take_replaced_while_it_was_judged_is_judged_again(judged, monkeypatch):
    def check(judge, line, dub):
        if line.id == "r2":
            shutil.copyfile(KEYS[2], "r2.flac")
        return assess(judge, line, dub)

    with monkeypatch.context() as patch:
        patch.setattr(AcousticJudge, "check", check)
        run(BATCH)
    assert finish(judged) == ["r2"]


def test_no_command_loses_an_earlier_runs_lines_before_it_has_finished():
    out, aside = Path("any.jsonl"), Path("any.jsonl.set-aside")

    def write(*lines, is_stopped=False):
        with ResultsFile(out, ()) as file:
            for line in lines:
                file.write(f"{line}\n".encode())
            if is_stopped:
                raise KeyboardInterrupt

    write(1, 2, 3, 4)
    for lines, held, set_aside in (("1", "1234", ""), ("15", "15", "234"), ("6", "6", "23415")):
        with pytest.raises(KeyboardInterrupt):
            write(*lines, is_stopped=True)
        assert out.read_text().split() == list(held)
        assert (aside.read_text().split() if aside.exists() else []) == list(set_aside)
    write(6, 7)
    write(6)
    assert (out.read_text(), aside.exists()) == ("6\n", False)
