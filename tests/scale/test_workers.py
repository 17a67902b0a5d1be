"""`--workers`, with the real judge."""

import json
import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

import dubjudge
from dubjudge import AcousticJudge, DubjudgeError, RowError
from dubjudge.cli.main import run
from dubjudge.runner import placement
from dubjudge.store.run import Run
from tests.programme.episode import EUROS
from tests.scale.watched import Watched, wait_until

# Says afterwards which of the models' libraries the parent loaded.
COMMAND = """
import signal, sys
from dubjudge.cli.main import run
signal.signal(signal.SIGINT, signal.default_int_handler)
status = run(sys.argv[1:])
print("loaded:", *{"torch", "transformers", "ray"} & sys.modules.keys())
sys.exit(status)
"""


def start(*arguments):
    command = [sys.executable, "-c", COMMAND, *map(str, arguments), "--workers", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, process_group=0, **pipes)


def as_json(results):
    return [json.loads(result.model_dump_json()) for result in results]


def lines_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def test_with_nothing_cached_two_workers_write_what_one_process_does(manifest, tmp_path):
    (short := tmp_path / "short.jsonl").write_text(
        "".join(manifest.path.read_text().splitlines(keepends=True)[:3])
    )

    command = start("batch", short, "--out", tmp_path / "out.jsonl", "--no-cache")
    printed, _ = command.communicate()

    assert lines_of(tmp_path / "out.jsonl") == as_json(manifest.results[:3])
    assert command.returncode == 3
    assert printed.endswith("loaded:\n")


def test_each_worker_builds_one_judge_and_each_row_is_judged_once(manifest, tmp_path):
    judge = Watched(tmp_path / "log", together=2)

    assert list(dubjudge.batch(manifest.path, judge=judge, workers=2)) == manifest.results

    workers = judge.pids("arrived")
    assert len(workers) == 2 and set(judge.pids(*judge.tries())) == set(workers)
    assert set(judge.tries().values()) == {1}
    assert not any(map(psutil.pid_exists, workers))


def test_a_killed_worker_loses_and_doubles_no_row_and_a_deadly_row_is_an_error(manifest, tmp_path):
    judge = Watched(tmp_path / "log", deaths={"r5": 1, "r9": 1000})

    results = list(dubjudge.batch(manifest.path, judge=judge, workers=2))

    deadly = results.pop(9)
    assert results == manifest.results[:9] + manifest.results[10:]
    assert isinstance(deadly, RowError) and deadly.id == "r9"
    assert "each of 3 tries" in deadly.error and "memory" in deadly.error
    assert {row: n for row, n in judge.tries().items() if n > 1} == {"r5": 2, "r9": 3}


def test_a_caller_who_stops_early_leaves_no_worker(manifest, tmp_path):
    judge = Watched(tmp_path / "log", together=2)

    for _ in dubjudge.batch(manifest.path, judge=judge, workers=2):
        break

    assert not any(map(psutil.pid_exists, judge.pids("arrived")))


def test_ctrl_c_keeps_the_finished_rows_and_leaves_no_worker(manifest, tmp_path):
    row = json.loads(manifest.path.read_text().splitlines()[1])
    (long := tmp_path / "long.jsonl").write_text(
        "\n".join(json.dumps(row | {"id": number}) for number in range(5000))
    )
    command = start("batch", long, "--out", out := tmp_path / "out.jsonl")
    wait_until(lambda: out.exists() and out.stat().st_size)
    workers = psutil.Process(command.pid).children()

    os.killpg(command.pid, signal.SIGINT)
    _, warnings = command.communicate()

    assert (command.returncode, len(workers)) == (130, 2)
    assert not any(worker.is_running() for worker in workers)
    assert "Traceback" not in warnings
    ids = [line["id"] for line in lines_of(out) if "error" not in line]
    assert ids and ids == list(map(str, range(len(lines_of(out)))))


def test_an_audit_by_workers_equals_one_process_s_even_if_one_dies(season, tmp_path, monkeypatch):
    """Of two dubs, with speech that has no cue and languages that must be heard."""
    monkeypatch.chdir(season.path.parent)
    tracks = "ep2-es/source.wav", "ep2-es/dub.wav", "ep3-es/dub.wav"
    alone = dubjudge.audit(*tracks, cues="ep2-es/cues.csv", out=tmp_path / "alone")
    judge = Watched(tmp_path / "log", deaths={EUROS.text: 1})
    monkeypatch.setattr(judge.measurer, "_evidence", None)  # this process must measure nothing

    shared = dubjudge.audit(
        *tracks, cues="ep2-es/cues.csv", out=tmp_path / "shared", judge=judge, workers=2
    )

    assert shared == alone
    assert [finding.kind for finding in shared[0].findings] == ["uncued_speech"]
    assert len(judge.pids("arrived")) >= 2 and os.getpid() not in judge.pids(*judge.tries())
    with Run.open(tmp_path / "alone") as one, Run.open(tmp_path / "shared") as other:
        assert one.comparisons() == other.comparisons() != []


def test_an_audit_uses_spare_cores_unasked(season, tmp_path, monkeypatch):
    monkeypatch.chdir(season.path.parent)
    tracks, options = ("ep1-es/source.wav", "ep1-es/dub.wav"), {"cues": "ep1-es/cues.csv"}
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(placement, "MIN_ROWS_PER_WORKER", 1)
    monkeypatch.setattr(placement, "WORKER_BYTES", 1)

    def audit(name, **more):
        others, started = set(psutil.Process().children()), set()

        def watch(_):
            started.update(set(psutil.Process().children()) - others)

        results = dubjudge.audit(*tracks, out=tmp_path / name, progress=watch, **options, **more)
        return results, len(started)

    alone, workers = audit("alone", workers=1)
    assert workers == 0
    assert audit("unasked") == (alone, 2)
    assert audit("own", judge=Stricter())[1] == 0


def test_a_deadly_line_is_kept_for_listening_and_tried_again(season, tmp_path, monkeypatch):
    monkeypatch.chdir(season.path.parent)
    cues = tmp_path / "cues.csv"
    cues.write_text((season.path.parent / "ep1-es/cues.csv").read_text().replace("Son", "", 1))
    deadly = EUROS.text.removeprefix("Son ")
    arguments = "ep1-es/source.wav", "ep1-es/dub.wav"
    options = {"cues": cues, "out": tmp_path / "run", "workers": 2, "source_language": "en"}
    options |= {"target_language": "es", "judge": Watched(tmp_path / "log", deaths={deadly: 3})}

    [first] = dubjudge.audit(*arguments, **options)
    tries = options["judge"].tries()
    [second] = dubjudge.audit(*arguments, **options)

    assert [line.id for line in first.lines if line.status != "pass"] == ["2"]
    assert [finding.kind for finding in first.lines[1].findings] == ["unassessed"]
    assert "unassessed" not in {finding.kind for finding in second.lines[1].findings}
    assert options["judge"].tries() - tries == {deadly: 1}


class Stricter(AcousticJudge):
    """It does not say how to build it again."""


class Locked(AcousticJudge):
    def __reduce__(self):
        return Locked, (threading.Lock(),)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"workers": 0}, "from 1 to 1024, not 0"),
        ({"workers": True}, "whole number"),
        ({"workers": 2, "judge": Locked()}, "Locked cannot be sent to a worker"),
        ({"workers": 2, "judge": Stricter()}, "Stricter would reach a worker as a plain"),
        ({"ray": "local"}, "auto or HOST:PORT"),
        ({"ray": True}, "auto or HOST:PORT"),
    ],
)
def test_what_cannot_be_spread_is_refused_at_once(example_clips, options, cause):
    with pytest.raises(DubjudgeError, match=cause):
        dubjudge.batch(example_clips / "manifest.jsonl", **options)


def test_the_omni_judge_is_refused_workers_before_it_loads(example_clips, tmp_path, capsys):
    command = ["batch", example_clips / "manifest.jsonl", "--out", tmp_path / "out.jsonl"]
    command += ["--judge", "omni", "--engine", "transformers", "--model", tmp_path, "--workers", 2]

    assert run(list(map(str, command))) == 2
    assert "each worker would load its own copy" in capsys.readouterr().err
    assert not (tmp_path / "out.jsonl").exists()
