"""`--ray`, on a real cluster of two nodes that never leaves loopback."""

import json
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

import dubjudge
from dubjudge import DubjudgeError, RowError
from dubjudge.cli.main import run
from dubjudge.runner.jobs import Task
from dubjudge.runner.placement import Placement
from dubjudge.runner.pool import ROWS_AHEAD_PER_WORKER
from tests.conftest import ROOT
from tests.programme.episode import EUROS
from tests.scale import tasks
from tests.scale.watched import Watched, wait_until

NODE = {"num_cpus": 1, "memory": 4 * 2**30, "node_ip_address": "127.0.0.1"}


@pytest.fixture(scope="module")
def cluster():
    # Not tmp_path, which is too long for a socket's name.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: loopback only
        patch.setenv("RAY_memory_monitor_refresh_ms", "0")  # other tests' memory is not ours
        patch.setenv("RAY_enable_worker_prestart", "0")
        patch.setenv("PYTHONPATH", str(ROOT))
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "ray was imported before it was confined"
        # Even with the dashboard and the statistics off, this would call cloud metadata addresses.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        cluster = Cluster(shutdown_at_exit=False)
        try:
            cluster.add_node(include_dashboard=False, no_monitor=True, **NODE)
            cluster.add_node(**NODE)
            yield cluster
        finally:
            cluster.shutdown()


def raylet_of(pid):
    return next(each.pid for each in psutil.Process(pid).parents() if each.name() == "raylet")


def test_two_nodes_give_one_process_s_results_with_one_judge_each(cluster, manifest, tmp_path):
    judge = Watched(tmp_path / "log", together=2)

    results = dubjudge.batch(manifest.path, judge=judge, ray=cluster.address)
    first = next(results)
    workers = judge.pids("arrived")
    assert len(set(map(raylet_of, workers))) == 2

    assert [first, *results] == manifest.results
    assert judge.pids("arrived") == workers and set(judge.pids(*judge.tries())) == set(workers)
    assert set(judge.tries().values()) == {1}
    wait_until(lambda: not any(map(psutil.pid_exists, workers)))


def test_the_command_with_nothing_cached_writes_the_same(cluster, manifest, tmp_path):
    (short := tmp_path / "short.jsonl").write_text(manifest.path.read_text().splitlines()[1])
    out = tmp_path / "out.jsonl"

    assert run(["batch", str(short), "--out", str(out), "--ray", "auto", "--no-cache"]) == 0
    assert json.loads(out.read_text()) == json.loads(manifest.results[1].model_dump_json())


def test_a_killed_worker_loses_and_doubles_no_row_and_a_deadly_row_is_an_error(
    cluster, manifest, tmp_path
):
    judge = Watched(tmp_path / "log", deaths={"r5": 1, "r9": 1000})

    results = list(dubjudge.batch(manifest.path, judge=judge, ray=cluster.address))

    deadly = results.pop(9)
    assert results == manifest.results[:9] + manifest.results[10:]
    assert isinstance(deadly, RowError) and "each of 3 tries" in deadly.error
    assert {row: n for row, n in judge.tries().items() if n > 1} == {"r5": 2, "r9": 3}


def test_a_season_equals_its_audits_alone_even_if_a_worker_dies(
    cluster, season, tmp_path, monkeypatch
):
    monkeypatch.chdir(season.path.parent)
    judge = Watched(tmp_path / "log", deaths={EUROS.text: 1}, together=2)

    results = dubjudge.audit_season(
        "season.csv", out=tmp_path / "runs", source_language="en", judge=judge, ray=cluster.address
    )

    assert list(results) == season.results
    assert len(set(judge.pids(*judge.tries()))) >= 2


def test_the_queue_is_bounded_and_workers_that_do_not_fit_hold_no_row(cluster, tmp_path):
    limit, taken = 3 * ROWS_AHEAD_PER_WORKER, []

    def endless():
        for number in range(10**9):
            taken.append(number)
            yield Task(None, partial(tasks.after_others, number, 0 if number else limit - 1))

    with Placement(3, cluster.address).runner(tmp_path) as pool:
        for expected, result in zip(range(50), pool.map(endless()), strict=False):
            assert result == expected and len(taken) - expected <= limit
        assert pool.call(tasks.thread_limits) == {"1"}


DRIVER = """
import signal, sys
from pathlib import Path
from dubjudge.runner.placement import Placement
from tests.scale import tasks

signal.signal(signal.SIGINT, signal.default_int_handler)
with Placement(1, sys.argv[1]).runner(Path(sys.argv[2])) as pool:
    pool.call(tasks.sleep)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_busy_worker_ends_with_its_caller(cluster, tmp_path, ending):
    driver = subprocess.Popen([sys.executable, "-c", DRIVER, cluster.address, tmp_path])
    [note] = wait_until(lambda: list(tmp_path.glob("asleep-*")))
    worker = psutil.Process(int(note.name.removeprefix("asleep-")))

    driver.send_signal(ending)

    assert driver.wait() == -ending
    wait_until(lambda: not worker.is_running())


def test_a_node_with_other_code_is_refused(cluster, manifest, monkeypatch):
    monkeypatch.setattr("dubjudge.runner.cluster.code_digest", lambda _: "other")

    with pytest.raises(DubjudgeError, match="another version of dubjudge"):
        list(dubjudge.batch(manifest.path, ray=cluster.address, workers=1))


def test_an_address_where_nothing_listens_is_refused(cluster, manifest, tmp_path, capsys):
    (out := tmp_path / "out.jsonl").write_text("earlier\n")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"

        assert run(["batch", str(manifest.path), "--out", str(out), "--ray", address]) == 2

    assert f"Cannot join Ray at {address}" in capsys.readouterr().err
    assert out.read_text() == "earlier\n"


def test_a_lost_node_s_row_goes_to_the_other_node(cluster, manifest, tmp_path):
    """Last, since it leaves one node."""
    [doomed] = cluster.worker_nodes
    raylet = doomed.all_processes["raylet"][0].process.pid
    judge = Watched(tmp_path / "log", stuck_under=raylet, together=2)

    with ThreadPoolExecutor(1) as remover:
        stuck = remover.submit(wait_until, lambda: judge.pids("stuck"))
        stuck.add_done_callback(lambda _: cluster.remove_node(doomed, allow_graceful=False))
        results = list(dubjudge.batch(manifest.path, judge=judge, ray=cluster.address))

    assert results == manifest.results
    assert sorted(judge.tries().values())[-2:] == [1, 2]
