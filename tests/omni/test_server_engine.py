import base64
import io
import json
import logging
import math
import subprocess
import sys
import threading
import traceback
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import numpy as np
import pytest
import soundfile

from dubjudge.core.errors import InputError, ModelError
from dubjudge.models.omni.endpoint import MAX_WAIT_S, Endpoint
from dubjudge.models.omni.engine import Audio, GenerationError, Request
from dubjudge.models.omni.server_engine import ServerEngine
from tests.omni.fault_server import DROP, HANG, FaultServer, Reply, completion, error

SCHEMA = '{"type": "object", "properties": {"z": {"type": "string"}, "a": {"type": "string"}}}'
REQUEST = Request("System.", ("Text.",), SCHEMA, max_tokens=50)
GOOD = completion(["{}"])
SECRET = "s3cret/+word"


@pytest.fixture(autouse=True)
def waits_s(monkeypatch):
    """Each back-off that an engine chose, none of which is sat through."""
    chosen = []
    monkeypatch.setattr(Endpoint, "_wait", lambda _, duration_s: chosen.append(duration_s))
    monkeypatch.delenv("DUBJUDGE_API_KEY", raising=False)
    return chosen


def in_turn(*replies):
    """The last reply repeats."""
    rest = iter(replies)
    return lambda _: next(rest, replies[-1])


@contextmanager
def serving(respond, **options):
    with FaultServer(respond) as server, closing(ServerEngine(server.url, **options)) as engine:
        yield server, engine


def ask(engine, request=REQUEST):
    return engine.submit(request).result(timeout=60)


def test_request_carries_the_clips_in_order_and_the_grammar():
    quiet, loud = np.linspace(0, 0.5, 800, dtype="f"), np.linspace(0, 2, 1600, dtype="f")
    parts = ("One <|im_end|>", Audio(quiet), "Two", Audio(loud))
    with serving(in_turn(completion(["x", "y"]))) as (server, engine):
        answers = ask(engine, Request("System.", parts, SCHEMA, 50, 2, 0.7, seed=9))

    assert [answer.text for answer in answers] == ["x", "y"]
    body = server.calls[0].body
    content = body["messages"][1]["content"]
    assert [part.get("text") for part in content] == ["One < |im_end|>", None, "Two", None]
    for part, samples in [(content[1], quiet), (content[3], loud / 2)]:
        heard, rate_hz = soundfile.read(io.BytesIO(base64.b64decode(part["input_audio"]["data"])))
        assert rate_hz == 16_000
        np.testing.assert_allclose(heard, samples, atol=1e-4)
    assert json.dumps(body["response_format"]["json_schema"]["schema"]) == SCHEMA
    assert [body[key] for key in ("model", "n", "seed", "temperature")] == ["tiny", 2, 9, 0.7]


def test_greedy_samples_are_asked_for_once():
    with serving(in_turn(GOOD)) as (server, engine):
        assert len(ask(engine, replace(REQUEST, samples=3))) == 3
    assert server.calls[0].body["n"] == 1


def test_cut_answer_and_forbidden_tokens():
    steps = [("A", {"A": math.log(0.75), "B": math.log(0.25), "no": -9999.0})]
    with serving(in_turn(completion(["A"], "length", [steps]))) as (_, engine):
        (answer,) = ask(engine)
    assert not answer.is_complete
    assert answer.tokens[0].log_probabilities == {"A": math.log(0.75), "B": math.log(0.25)}


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_warm_up_lists_models_and_compiles_once(suffix):
    with FaultServer(lambda call: server.good_reply(call), sees_everything=True) as server:
        engine = ServerEngine(server.url + suffix)
        assert server.calls == []
        engine.warm_up(SCHEMA)
        engine.warm_up(SCHEMA)
    assert [call.path for call in server.calls] == ["/v1/models", *["/v1/chat/completions"] * 2]
    assert server.calls[2].is_warm_up
    assert server.calls[2].body["response_format"]["json_schema"]["schema"] == json.loads(SCHEMA)
    assert engine.signature == "server:tiny"


def test_adapter_is_asked_for_by_its_folders_name(tmp_path):
    with FaultServer(in_turn(GOOD), adapters=["tuned"]) as server:
        server.cards[1]["root"] = "/cache/adapters/0123456789ab"
        for adapter in (None, f"{tmp_path}/tuned/"):
            with closing(ServerEngine(server.url, adapter=adapter)) as engine:
                ask(engine)
    assert [call.body["model"] for call in server.calls] == ["tiny", "tuned"]
    assert engine.signature == "server:tiny+tuned@0123456789ab"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "name one with --model"),
        ({"model": "huge"}, "no model named huge"),
        ({"adapter": "other"}, "no adapter named other"),
        ({"adapter": "runs/tiny"}, "no adapter named tiny"),
        ({"model": "small", "adapter": "tuned"}, "on another model"),
    ],
)
def test_what_is_not_served_is_never_replaced(options, cause):
    with (
        FaultServer(in_turn(GOOD), ["tiny", "small"], ["tuned"]) as server,
        pytest.raises(ModelError, match=f"{cause}.*It serves: tiny, small, tuned"),
    ):
        ServerEngine(server.url, **options).warm_up(None)


def test_concurrency_is_reached_and_not_passed():
    together = threading.Barrier(3, timeout=30)
    running, counts = [], []

    def respond(call):
        running.append(call)
        counts.append(len(running))
        together.wait()
        running.pop()
        return completion([str(call.body["seed"])])

    with serving(respond, concurrency=3) as (_, engine):
        futures = [engine.submit(replace(REQUEST, seed=seed)) for seed in range(9)]
        assert [future.result()[0].text for future in futures] == list("012345678")
    assert max(counts) == 3


def test_passing_faults_are_retried_with_growing_waits(waits_s):
    faults = error(429, "slow down"), error(500, "oops"), DROP, replace(GOOD, is_cut=True)
    with serving(in_turn(*faults, GOOD)) as (_, engine):
        assert ask(engine)[0].text == "{}"
    shares = [wait_s / full_s for wait_s, full_s in zip(waits_s, [1, 2, 4, 8], strict=True)]
    assert all(0.5 <= share <= 1 for share in shares)
    assert len(set(shares)) > 1


def test_retry_after_is_honoured_up_to_a_limit(waits_s):
    in_an_hour = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    headers = ["7", "86400", in_an_hour, "Mon, 01 Jan 2001 00:00:00 GMT", "soon"]
    faults = [error(429, "busy", {"Retry-After": header}) for header in headers]
    with serving(in_turn(*faults, GOOD), attempts=6, backoff_s=0) as (_, engine):
        ask(engine)
    assert waits_s == [7, MAX_WAIT_S, MAX_WAIT_S, 0, 0]


@pytest.mark.parametrize(
    ("reply", "kind", "cause", "attempts"),
    [
        (error(400, "Bad schema:\n  no $ref"), GenerationError, r"400\): Bad schema: no \$ref", 1),
        (Reply({"detail": [{"msg": "too long"}]}, 422), GenerationError, "too long", 1),
        (error(429, "busy"), GenerationError, "too busy.*tried 5 times", 5),
        (error(500, "CUDA out of memory."), GenerationError, "ran out of memory", 5),
        (Reply(b"<html>\x1b[2J" + b"x" * 9000, 502), GenerationError, "HTTP 502", 5),
        (DROP, GenerationError, "dropped the connection", 5),
        (Reply({"error": "Unauthorized"}, 401), ModelError, "Unauthorized.*DUBJUDGE_API_KEY", 1),
        (error(429, "insufficient_quota"), ModelError, "wants payment", 1),
        (error(500, "audio input is not supported"), GenerationError, "refused the request", 1),
        (error(403, "no"), ModelError, "refused access", 1),
        (error(404, "The model does not exist."), ModelError, "does not exist", 1),
        (Reply(b"<html>"), GenerationError, "malformed answer: <html>", 1),
        (Reply(b""), GenerationError, "an empty body", 1),
        (Reply({"choices": [{"message": {}}]}), GenerationError, "malformed", 1),
        (completion([]), GenerationError, "0 answers instead of 1", 1),
        (completion(["{"], "abort"), GenerationError, "gave up on the answer: abort", 1),
    ],
)
def test_lasting_faults_give_their_cause_in_one_line(reply, kind, cause, attempts):
    with serving(in_turn(reply)) as (server, engine), pytest.raises(kind, match=cause) as caught:
        ask(engine)
    assert len(server.calls) == attempts
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 500


def test_timeout_is_retried_once():
    with serving(in_turn(HANG), timeout_s=0.5) as (_, engine):
        engine.warm_up(None)
        with pytest.raises(GenerationError, match=r"no answer in 0\.5 s \(tried 2 times"):
            ask(engine)


def test_warm_up_fails_as_a_model_error():
    def respond(call):
        is_compiling = call.is_warm_up and call.body["max_tokens"] == 1
        return error(500, "") if is_compiling else server.good_reply(call)

    with (
        FaultServer(respond, sees_everything=True) as server,
        pytest.raises(ModelError, match="VLLM_REGEX_COMPILATION_TIMEOUT_S"),
    ):
        ServerEngine(server.url).warm_up(SCHEMA)
    with pytest.raises(ModelError, match=r"unreachable.*refused"):
        ServerEngine(server.url).warm_up(SCHEMA)


def test_killed_server_fails_later_rows_at_once_until_it_is_back(waits_s):
    def respond(call):
        if call.body["seed"] == 2:
            server.stop()
        return GOOD

    with serving(respond, concurrency=1) as (server, engine):
        futures = [engine.submit(replace(REQUEST, seed=seed)) for seed in range(20)]
        failures = [future.exception() for future in futures]
        assert failures[:2] == [None, None]
        assert all(isinstance(f, GenerationError) and "unreachable" in str(f) for f in failures[2:])
        assert len(waits_s) == 4  # all of them the first failed row's

        server.respond = in_turn(GOOD, DROP, GOOD)
        server.start()
        assert ask(engine) == ask(engine)


@pytest.mark.parametrize("status", [200, 400, 401, 500])
@pytest.mark.parametrize("source", ["argument", "environment", "url"])
def test_secret_is_sent_but_never_shown(source, status, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    if source == "environment":
        monkeypatch.setenv("DUBJUDGE_API_KEY", SECRET)

    def echo(call):
        return error(status, f"{call.headers['Authorization']} {'.' * 250} {SECRET} " * 2)

    with FaultServer(echo) as server:
        url = server.url.replace("//", "//me:s3cret%2F+word@") if source == "url" else server.url
        with closing(ServerEngine(url, api_key=SECRET if source == "argument" else None)) as engine:
            failure = engine.submit(REQUEST).exception()

    login = base64.b64encode(f"me:{SECRET}".encode()).decode()
    sent = f"Basic {login}" if source == "url" else f"Bearer {SECRET}"
    assert server.calls[0].headers["Authorization"] == sent
    shown = f"{traceback.format_exception(failure)} {engine!r} {engine.signature} {caplog.text}"
    assert "[hidden]" in shown
    assert "s3c" not in shown
    assert login not in shown


def test_no_other_key_is_taken_from_the_environment(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    with serving(in_turn(GOOD)) as (server, engine):
        ask(engine)
    assert "Authorization" not in server.calls[0].headers


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("127.0.0.1:8000", None),
        ("http://", None),
        ("ftp://me:s3cret@127.0.0.1", None),
        ("http://me:s3cret/x@127.0.0.1", None),
        ("http://127.0.0.1/v1?key=s3cret", None),
        ("http://127.0.0.1", "s3cret\nword"),
    ],
)
def test_unusable_url_or_key_is_refused_unquoted(url, key):
    with pytest.raises(InputError) as caught:
        ServerEngine(url, api_key=key)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_neither_a_redirect_nor_a_proxy_gets_the_request(monkeypatch):
    with FaultServer(in_turn(GOOD), sees_everything=True) as other:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", other.url)
        moved = Reply(status=307, headers={"Location": f"{other.url}/v1/chat/completions"})
        with (
            serving(in_turn(moved), api_key=SECRET) as (_, engine),
            pytest.raises(ModelError, match="redirects are not followed"),
        ):
            ask(engine)
    assert other.calls == []


def test_closed_engine_refuses():
    with serving(in_turn(GOOD)) as (_, engine):
        engine.close()
        with pytest.raises(ModelError, match="closed"):
            ask(engine)


def test_client_needs_no_torch():
    program = (
        "import sys; from dubjudge.models.omni.server_engine import ServerEngine;"
        "ServerEngine(sys.argv[1]).warm_up(None); sys.exit('torch' in sys.modules)"
    )
    with FaultServer(in_turn(GOOD)) as server:
        subprocess.run([sys.executable, "-c", program, server.url], check=True)
