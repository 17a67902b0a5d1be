"""How tasks are shared among real processes, with tasks that cost nothing."""

import os
import signal
import subprocess
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import psutil
import pytest

from dubjudge.core.errors import ModelError
from dubjudge.core.verdict import RowError
from dubjudge.runner.jobs import Task
from dubjudge.runner.placement import Placement
from dubjudge.runner.pool import ROWS_AHEAD_PER_WORKER
from tests.scale import tasks
from tests.scale.watched import wait_until


def pool_of(size, state="state"):
    return Placement(size, None).runner(state)


def test_the_queue_is_bounded_while_one_row_holds_up_the_rest(tmp_path):
    limit, taken = 2 * ROWS_AHEAD_PER_WORKER, []

    def endless():
        for number in range(10**9):
            taken.append(number)
            # The first waits for all the others that may be in hand.
            yield Task(None, partial(tasks.after_others, number, 0 if number else limit - 1))

    with pool_of(2, tmp_path) as pool:
        for expected, result in zip(range(200), pool.map(endless()), strict=False):
            assert result == expected
            assert len(taken) - expected <= limit
            assert expected or len(taken) == limit


def test_memory_does_not_grow_with_the_rows():
    megabyte = bytes(10**6)
    with pool_of(2) as pool:
        tracemalloc.start()
        results = pool.map(Task(None, partial(tasks.echo, megabyte)) for _ in range(300))
        total = sum(map(len, results))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()

    assert total == 300 * 10**6
    assert peak < 40 * 10**6


@pytest.mark.parametrize(("allowed", "each"), [("8", "4"), ("5", "2"), ("1", "1")])
def test_each_worker_gets_its_share_of_threads(monkeypatch, allowed, each):
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)

    with pool_of(2) as pool:
        assert pool.call(tasks.thread_limits) == {each}


def test_what_a_task_prints_or_raises_costs_no_other(capfd):
    with pool_of(1) as pool:
        todo = [tasks.print_noise, tasks.trip, tasks.pid]
        noise, tripped, pid = pool.map(Task("x", each) for each in todo)

    assert noise == pid
    assert tripped == RowError(id="x", error="Unexpected ZeroDivisionError: division by zero")
    assert capfd.readouterr() == ("", "noise\nnoise\n")


def test_a_model_that_cannot_run_ends_the_work_after_the_rows_before_it():
    with pool_of(2) as pool:
        results = pool.map(Task(None, e) for e in [tasks.pid, tasks.lack_model, tasks.pid])

        assert next(results) != os.getpid()
        with pytest.raises(ModelError, match="no model"):
            next(results)


def test_workers_that_died_idle_count_against_no_row(tmp_path):
    with pool_of(3, tmp_path) as pool:
        pids = list(pool.map(Task(None, tasks.pid_once_three_meet) for _ in range(3)))
        for pid in pids:
            os.kill(pid, signal.SIGKILL)

        assert pool.call(partial(tasks.die_at_first, 2)) not in pids


def test_workers_that_all_die_end_the_work():
    with pool_of(2) as pool, pytest.raises(ModelError, match=r"Every worker dies.*status 7"):
        list(pool.map(Task(None, tasks.die) for _ in range(1000)))


@pytest.mark.parametrize(
    ("state", "cause"),
    [(tasks.Arrival(os._exit, 9), "status 9"), (tasks.Arrival(int, "nine"), "nine")],
)
def test_a_worker_that_cannot_start_ends_the_work(state, cause):
    with pool_of(1, state) as pool, pytest.raises(ModelError, match=f"could not start.*{cause}"):
        pool.call(tasks.pid)


def test_workers_that_need_a_model_at_once_fetch_it_once(tmp_path, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path / "cache"))

    with pool_of(3, tmp_path) as pool:
        builders = set(pool.map(Task(None, tasks.load_model) for _ in range(3)))

    assert len(builders) == len(list(tmp_path.glob("built-*"))) == 1


SCRIPT = """
import sys
from functools import partial
from pathlib import Path
from dubjudge.runner.placement import Placement
from tests.scale import tasks

with Placement(1, None).runner(Path(sys.argv[1])) as pool:
    pool.call(partial(tasks.hang, is_deaf=sys.argv[2] == "True"))
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("is_deaf", [False, True])
def test_a_busy_worker_and_its_children_end_with_a_killed_parent(tmp_path, is_deaf):
    root = Path(tasks.__file__).parents[2]
    parent = subprocess.Popen([sys.executable, "-c", SCRIPT, tmp_path, str(is_deaf)], cwd=root)
    wait_until((tmp_path / "half a download").exists)
    family = psutil.Process(parent.pid).children(recursive=True)
    assert len(family) == 2

    parent.kill()
    parent.wait()

    wait_until(lambda: all(map(is_gone, family)))
    assert (tmp_path / "half a download").exists() == is_deaf
