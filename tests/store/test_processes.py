"""Real processes that are killed, compete for a run, or cannot write."""

import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest

from dubjudge.core.errors import DubjudgeError
from dubjudge.store.run import Run
from tests.store.builders import audit, clip, decision, finding, line, publish

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


@pytest.fixture
def start():
    """Run a function in a new process. It gets a pipe, whose other end is returned."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "soundfile"])
    processes = []

    def launch(function, *arguments):
        ours, theirs = context.Pipe()
        processes.append(context.Process(target=function, args=(theirs, *arguments)))
        processes[-1].start()
        theirs.close()
        return processes[-1], ours

    yield launch
    for process in processes:
        kill(process)


def kill(process):
    process.kill()
    process.join()


def assert_whole(folder):
    with closing(sqlite3.connect(folder / "run.sqlite")) as sql:
        assert sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def delivery(number):
    return audit([line(n, [finding(start_s=10 * n + number % 2)]) for n in range(1, 6)])


def audit_for_ever(pipe, folder):
    pipe.send("starting")
    for number in count():
        publish(folder, delivery(number), retaken={"1", "2"} if number % 2 else ())


def test_an_audit_killed_at_any_moment_resumes(tmp_path, start):
    moments = random.Random(5)
    for attempt in range(12):
        folder = tmp_path / str(attempt)
        process, pipe = start(audit_for_ever, folder)
        pipe.recv()
        time.sleep(moments.uniform(0, 0.01 if attempt % 2 else 0.3))  # half aim at the creation
        kill(process)
        assert process.exitcode == -signal.SIGKILL
        with Run.begin(folder) as run:
            for result in run.audits():
                assert result.lines in (delivery(0).lines, delivery(1).lines)
                assert all(run.clip(run.playback(0, each.id).dub.digest) for each in result.lines)
        with Run.open(publish(folder, delivery(0))) as run:
            assert run.audits()[0].lines == delivery(0).lines
        assert_whole(folder)


def hold(pipe, folder):
    with Run.begin(folder):
        pipe.send("holding")
        pipe.recv()


def test_a_second_audit_is_refused_until_the_first_dies(tmp_path, start):
    process, pipe = start(hold, publish(tmp_path))
    pipe.recv()
    with pytest.raises(DubjudgeError, match="another audit"):
        Run.begin(tmp_path)
    with Run.open(tmp_path) as run:
        run.decide(0, decision("2:click:1"))
    kill(process)
    with Run.begin(tmp_path), pytest.raises(DubjudgeError, match="another audit"):
        Run.begin(tmp_path)


def comment_for_ever(pipe, folder, name):
    with Run.open(folder) as run:
        for number in count():
            run.decide(0, decision("2:click:1", "comment", comment=str(number), reviewer=name))
            pipe.send(number)
            time.sleep(0.002)


def test_two_reviewers_lose_nothing_when_killed(tmp_path, start):
    publish(tmp_path)
    reviewers = {name: start(comment_for_ever, tmp_path, name) for name in "xy"}
    for process, pipe in reviewers.values():
        while pipe.recv() < 20:
            pass
        kill(process)
    with Run.open(tmp_path) as run:
        decisions = run.audits()[0].decisions
    for name in reviewers:
        numbers = [int(d.comment) for d in decisions if d.reviewer == name]
        assert numbers == list(range(max(21, len(numbers))))


def audit_with_little_room(pipe, folder, room_bytes):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, room_bytes))
    try:
        publish(folder, audit([line(n) for n in range(200)]))
    except DubjudgeError as error:
        pipe.send(str(error))


@pytest.mark.parametrize("room_bytes", [0, 5_000, 300_000])
@pytest.mark.parametrize("is_new", [True, False])
def test_running_out_of_room_is_one_line_and_harms_nothing(tmp_path, start, room_bytes, is_new):
    if not is_new:
        publish(tmp_path)
    process, pipe = start(audit_with_little_room, tmp_path, room_bytes)
    message = pipe.recv()
    process.join()
    assert message.startswith(f"{tmp_path}: the disk") and "\n" not in message
    with Run.begin(tmp_path) as run:
        assert run.audits() == ([] if is_new else [audit()])
    assert_whole(publish(tmp_path))


def test_a_full_disk_is_named_and_the_run_goes_on_when_there_is_room(tmp_path):
    sound = clip(duration_s=30)
    with Run.begin(tmp_path) as run:
        run._database._sql.execute("PRAGMA max_page_count = 1")
        with pytest.raises(DubjudgeError, match="the disk is full"):
            run.save_work("key", "{}", [sound])
        assert not run.has_work("key")
        run._database._sql.execute("PRAGMA max_page_count = 10000")
        run.save_work("key", "{}", [sound])
        assert run.clip(sound.digest).duration_s == 30


def review_without_write_access(pipe, folder):
    if os.geteuid() == 0:  # root ignores permissions
        os.seteuid(65534)
    with Run.open(folder) as run:
        pipe.send(run.audits())
        try:
            run.decide(0, decision("2:click:1"))
        except DubjudgeError as error:
            pipe.send(str(error))


def test_a_read_only_run_can_be_read(start):
    with tempfile.TemporaryDirectory() as name:  # others cannot reach into `tmp_path`
        folder = publish(Path(name))
        for path in (*folder.iterdir(), folder):
            path.chmod(0o555)
        _, pipe = start(review_without_write_access, folder)
        assert pipe.recv() == [audit()]
        assert pipe.recv() == f"{folder}: the run is read-only."
