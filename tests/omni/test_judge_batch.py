"""`dubjudge batch` with the omni judge: rows in flight together, and every fault on the way."""

import json
import signal
import threading
from collections import Counter
from functools import partial

import pytest

import dubjudge
from dubjudge.cli.main import run
from dubjudge.core.errors import ModelError
from dubjudge.judges.omni.voting import MAX_TOKENS
from dubjudge.models.omni import server_engine
from dubjudge.runner import jobs
from tests.omni.answers import KEYS, always, checked, compared, options_of, prompt_of, span
from tests.omni.fault_server import HANG, FaultServer, completion, error
from tests.test_api import write_manifest

# Only a test that has already failed waits this long.
PATIENCE_S = 60
GOOD = completion([checked()])
CUT = completion(['{"anchor": {"voi'], "length")
INVALID = completion(['{"winner": "B"}'])
SERVER_ENGINE = server_engine.ServerEngine


@pytest.fixture(autouse=True)
def set_engine(monkeypatch):
    def install(**settings):
        quick = partial(SERVER_ENGINE, backoff_s=0.001, attempts=2, **settings)
        monkeypatch.setattr(server_engine, "ServerEngine", quick)

    install()
    return install


def manifest_of(folder, count):
    """Checks of one dub. The third is the only `synced` one, so that a server can tell it."""
    row = {"reference": str(KEYS.reference), "a": str(KEYS.b), **options_of(KEYS)}
    return write_manifest(folder, *(row | {"synced": n == 2} for n in range(count)))


def is_third(call):
    return "share one clock" in prompt_of(call)


def run_batch(folder, server, count=4):
    out = folder / "out.jsonl"
    arguments = [manifest_of(folder, count), "--out", out, "--judge", "omni", "--url", server.url]
    status = run(["batch", *map(str, arguments)])
    return status, [json.loads(line) for line in out.read_text().splitlines()]


def outcomes(rows):
    return [(row["id"], "error" not in row) for row in rows]


def third_row_gets(*replies):
    rest = iter(replies)
    return lambda call: next(rest, replies[-1]) if is_third(call) else GOOD


@pytest.mark.parametrize(
    "faults",
    [[CUT], [INVALID], [CUT, INVALID], [error(429, "Slow down", {"Retry-After": 0})]],
)
def test_a_passing_fault_costs_no_row(faults, tmp_path):
    with FaultServer(third_row_gets(*faults, GOOD)) as server:
        status, rows = run_batch(tmp_path, server)
    assert (status, len(rows)) == (0, 4)
    limits = [call.body["max_tokens"] for call in server.calls if is_third(call)]
    assert limits == [MAX_TOKENS, *[MAX_TOKENS * (2 if CUT in faults else 1)] * len(faults)]


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        (CUT, "cut at the limit", 2),
        (INVALID, "did not fit the schema", 2),
        (error(400, "Unsupported JSON schema"), "Unsupported JSON schema", 1),
        (error(429, "Slow down"), "429", 2),
        (error(500, "CUDA out of memory"), "memory", 2),
    ],
)
def test_a_lasting_fault_is_that_rows_error(fault, cause, tries, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DUBJUDGE_API_KEY", "sesame")
    with FaultServer(third_row_gets(fault)) as server:
        status, rows = run_batch(tmp_path, server)
    assert (status, outcomes(rows)) == (3, [("1", True), ("2", True), ("3", False), ("4", True)])
    assert cause in rows[2]["error"]
    assert sum(map(is_third, server.calls)) == tries
    assert "sesame" not in json.dumps([rows, capsys.readouterr()])


def test_a_timeout_is_that_rows_error(tmp_path, set_engine):
    set_engine(timeout_s=1)
    with FaultServer(third_row_gets(HANG)) as server:
        status, rows = run_batch(tmp_path, server)
    assert (status, outcomes(rows)[2:]) == (3, [("3", False), ("4", True)])


def test_only_the_spoilt_votes_are_asked_for_again():
    replies = iter([completion([checked(), "{}", checked()]), GOOD])
    with (
        FaultServer(lambda _: next(replies)) as server,
        dubjudge.OmniJudge(url=server.url, votes=3) as judge,
    ):
        dubjudge.check(KEYS.reference, KEYS.b, judge=judge, **options_of(KEYS))
    assert [call.body["n"] for call in server.calls] == [3, 1]


def test_a_killed_server_loses_no_finished_row(tmp_path, set_engine):
    set_engine(concurrency=1)
    with FaultServer(lambda call: (is_third(call) and server.stop()) or GOOD) as server:
        status, rows = run_batch(tmp_path, server, count=8)
    assert status in (2, 3)
    assert outcomes(rows) == [(str(n + 1), n < 2) for n in range(max(3, len(rows)))]
    assert server.url in rows[2]["error"]


def test_rows_in_flight_are_written_when_a_later_one_loses_its_model(tmp_path, monkeypatch):
    lost, check = threading.Event(), dubjudge.AcousticJudge.check

    def failing(judge, line, dub):
        if line.id == "3":
            lost.set()
            raise ModelError("The model is gone.")
        return check(judge, line, dub)

    monkeypatch.setattr(dubjudge.AcousticJudge, "check", failing)
    with FaultServer(lambda _: lost.wait(PATIENCE_S) and GOOD) as server:
        status, rows = run_batch(tmp_path, server)
    assert (status, outcomes(rows)) == (2, [("1", True), ("2", True)])


def test_ctrl_c_keeps_rows_that_finished_behind_a_slow_one(tmp_path, monkeypatch):
    finish = jobs._Flight.run

    def interrupting(flight, work):
        finish(flight, work)
        if flight.id == "3":
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(jobs._Flight, "run", interrupting)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with FaultServer(lambda call: GOOD if is_third(call) else HANG) as server:
            status, rows = run_batch(tmp_path, server, count=3)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (status, outcomes(rows)) == (130, [("1", False), ("2", False), ("3", True)])


def test_rows_fill_the_engine_and_go_no_further_ahead(tmp_path, set_engine, monkeypatch):
    set_engine(concurrency=3)
    together, seen = threading.Barrier(3, timeout=PATIENCE_S), Counter()
    prepare = dubjudge.OmniJudge.prepare

    def counting(*arguments):
        seen["prepared"] += 1
        return prepare(*arguments)

    def respond(_):
        together.wait()  # none is answered until three have been asked
        return GOOD

    monkeypatch.setattr(dubjudge.OmniJudge, "prepare", counting)
    with FaultServer(respond) as server, dubjudge.OmniJudge(url=server.url) as judge:
        results = dubjudge.batch(manifest_of(tmp_path, 6), judge=judge)
        first = next(results)
        assert seen["prepared"] == 3
        rows = [result.model_dump() for result in (first, *results)]
    assert outcomes(rows) == [(str(n), True) for n in range(1, 7)]


def test_the_report_gives_each_findings_origin(capsys, monkeypatch):
    spans = [span("hum", "0.0", "1.0", candidate=label) for label in "AB"]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options_of(KEYS).items()]
    with FaultServer(always(compared("tie", spans))) as server:
        monkeypatch.setenv("DUBJUDGE_URL", server.url)
        clips = map(str, (KEYS.reference, KEYS.a, KEYS.b))
        assert run(["compare", *clips, *flags, "--judge", "omni", "--no-hints"]) == 0
    out = capsys.readouterr().out
    assert "0.00–1.00 s  heard by the model" in out
    assert " s  measured" in out


@pytest.mark.parametrize("option", ["--engine=vllm", "--model=m", "--votes=1", "--no-hints"])
def test_omni_options_are_refused_with_the_acoustic_judge(option, capsys):
    assert run(["check", str(KEYS.reference), str(KEYS.a), option]) == 2
    assert "add --judge omni" in capsys.readouterr().err
