"""The server engine against servers that take less than vLLM does."""

import json
import logging
import math
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

import dubjudge
from dubjudge.core.errors import ModelError
from dubjudge.judges.omni.grammar import CompareAnswer, grammar_of
from dubjudge.judges.omni.prompt import Prompt
from dubjudge.judges.omni.voting import ask
from dubjudge.judges.rubrics.prompts import choice_schema
from dubjudge.models.omni import endpoint
from dubjudge.models.omni.chat import Completion, Support, chat_body
from dubjudge.models.omni.constraints import bare_answer
from dubjudge.models.omni.engine import Answer, Audio, GenerationError, Request, Token, Usage
from dubjudge.models.omni.server_engine import ServerEngine
from tests.omni import hosted
from tests.omni.answers import KEYS, compared, options_of, shorter_and_longer
from tests.omni.engine_contract import request_for, sound, three_clips
from tests.omni.fault_server import FaultServer, Reply, completion, error

SCHEMA = grammar_of(CompareAnswer)
PROMPT = Prompt("System.", ("Listen.", Audio(sound(0))))
REQUEST = Request(PROMPT.system, PROMPT.parts, None, 50)
HOSTED = {
    "openai": (hosted.openai, "/v1", "gpt-audio-1.5"),
    "gemini": (hosted.gemini, "/v1beta/openai/", "gemini-3.5-flash"),
}


@contextmanager
def serving(respond, path="", model=None, api_key=hosted.KEY):
    with (
        FaultServer(respond, sees_everything=True) as server,
        closing(ServerEngine(server.url + path, model, api_key=api_key)) as engine,
    ):
        yield server, engine


def hosting(name, answer, **options):
    mock, path, model = HOSTED[name]
    return serving(mock(answer), path, model, **options)


def plain(refuses=lambda body: False, answer=lambda call: "{}"):
    """A server with one model, which obeys whatever it does not refuse."""

    def respond(call):
        if call.body is None:
            return hosted.listing("tiny")
        if refuses(call.body):
            return error(400, "Not here.")
        return completion([hosted.written(call, answer)] * call.body.get("n", 1))

    return respond


def texts(engine, request):
    return [answer.text for answer in engine.submit(request).result(timeout=60)]


@pytest.mark.parametrize("refusal", [hosted.openai_refusal, hosted.gemini_refusal])
def test_each_mock_refuses_what_vllm_is_sent(refusal):
    assert refusal(chat_body(request_for(three_clips(), SCHEMA, 1536), "model", Support()))


@pytest.mark.parametrize(
    ("name", "held_by", "requests"),
    [("openai", "tools", 2), ("gemini", "response_format", 6)],
)
def test_a_whole_verdict_from_a_hosted_endpoint(name, held_by, requests, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_API_KEY", hosted.KEY)
    mock, path, model = HOSTED[name]
    respond = mock(lambda call: compared(shorter_and_longer(call)[1]))
    with (
        FaultServer(respond, sees_everything=True) as server,
        dubjudge.OmniJudge(url=server.url + path, model=model, votes=3) as judge,
    ):
        clips = KEYS.reference, KEYS.a, KEYS.b
        verdict = dubjudge.compare(*clips, judge=judge, **options_of(KEYS))

    assert verdict.overall.winner == "B"
    assert f"engine:server:{model}|" in verdict.signature
    asked = [call.body for call in server.calls if call.body and not call.is_warm_up]
    assert all(held_by in body and len(hosted.clips_of(body)) == 3 for body in asked)
    assert sum(body["max_tokens"] > 2000 or name == "openai" for body in asked) == requests


@pytest.mark.parametrize("name", HOSTED)
@pytest.mark.parametrize(("options", "value"), [(("true", "false"), False), (("1", "10"), 10)])
def test_a_bare_choice_from_a_hosted_endpoint(name, options, value):
    with hosting(name, hosted.choosing(value)) as (_, engine):
        engine.warm_up(schema := choice_schema(options))
        assert texts(engine, replace(REQUEST, schema=schema, max_tokens=8)) == [json.dumps(value)]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("openai", "holds answers by a forced tool call, and lacks log-probabilities"),
        (
            "gemini",
            "holds answers by a schema, and lacks log-probabilities, "
            "several samples in a request, a seed",
        ),
    ],
)
def test_what_is_learnt_of_a_hosted_endpoint(name, said):
    with hosting(name, None) as (server, engine):
        assert str(engine.support) == said
    assert len(server.calls) <= 12


@pytest.mark.parametrize(("name", "cause"), [("openai", "API_KEY"), ("gemini", r"400\): API key")])
def test_a_wrong_key_stops_at_the_first_request_and_is_not_shown(name, cause):
    with (
        hosting(name, None, api_key="wr0ng") as (server, engine),
        pytest.raises(ModelError, match=cause) as caught,
    ):
        engine.warm_up(SCHEMA)
    assert len(server.calls) == 1
    assert "wr0ng" not in str(caught.value)


def test_reasoning_gets_room_and_is_counted():
    with hosting("gemini", lambda _: "Yes.") as (_, engine):
        engine.warm_up(None)
        assert texts(engine, REQUEST) == ["Yes."]
        before = engine.usage
        texts(engine, REQUEST)
    output_tokens = hosted.ANSWER_TOKENS + hosted.THOUGHT_TOKENS
    assert engine.usage - before == Usage(hosted.PROMPT_TOKENS, output_tokens, requests=1)


def test_a_missing_count_is_not_taken_for_nothing():
    uncounted = Completion(choices=[]).as_usage()
    assert str(uncounted) == "1 request, whose tokens the server did not count"
    assert str(uncounted + Usage(1200, 5, 1)).startswith("at least 1,200 tokens in and 5 out")


def is_strict(body):
    return "response_format" in body or "strict" in str(body.get("tools"))


@pytest.mark.parametrize(
    ("refuses", "sent"),
    [
        (lambda body: False, '"pattern"'),
        (lambda body: '"pattern"' in json.dumps(body), '"Matches ^'),
        (lambda body: "response_format" in body, '"name": "answer", "strict": true, "desc'),
        (is_strict, '"tool_choice"'),
        (lambda body: hosted.schema_in(body) is not None, '"json_object"'),
        (lambda body: {"tools", "response_format"} & body.keys(), "fits this schema"),
        (lambda body: "max_tokens" in body, '"max_completion_tokens": 50'),
        (lambda body: len(body["messages"]) > 1, '"text": "System.\\n\\n"'),
    ],
)
def test_the_strongest_request_that_is_taken_is_sent(refuses, sent):
    obeys = plain(refuses)

    def respond(call):
        is_json_mode = call.body and "json_object" in str(call.body.get("response_format"))
        return completion(["{}"]) if is_json_mode and not refuses(call.body) else obeys(call)

    with serving(respond) as (server, engine):
        engine.warm_up(SCHEMA)
        assert texts(engine, replace(REQUEST, schema=SCHEMA)) == ["{}"]
    assert sent in json.dumps(server.calls[-1].body)


def test_a_server_that_ignores_everything_is_found_out_and_its_answers_validated(caplog):
    replies = iter([f"Here it is:\n```json\n{compared('B')}\n```", "B wins.", '{"winner": "B"}'])

    def respond(call):
        if call.body is None:
            return hosted.listing("tiny")
        return completion(["Yes." if call.is_warm_up else next(replies)])

    with serving(respond) as (_, engine):
        [[reply]] = ask(engine, [PROMPT], SCHEMA, CompareAnswer.model_validate_json, 1)
        assert reply.written.overall.winner == "B"
        with pytest.raises(GenerationError, match="did not fit the schema, twice"):
            ask(engine, [PROMPT], SCHEMA, CompareAnswer.model_validate_json, 1)
    assert "by the prompt alone, and lacks log-probabilities, several samples" in caplog.text


def test_a_model_that_takes_no_audio_stops_the_start():
    with (
        serving(plain(hosted.clips_of)) as (_, engine),
        pytest.raises(ModelError, match=r"Not here\. .* does the model take audio"),
    ):
        engine.warm_up(None)


def test_a_limit_on_samples_is_learnt_and_each_part_has_its_own_seed():
    with serving(plain(lambda body: body["n"] > 4)) as (server, engine):
        assert len(texts(engine, replace(REQUEST, samples=9, temperature=1.0))) == 9
    asked = [(call.body["n"], call.body["seed"]) for call in server.calls[2:]]
    assert asked == [(9, 0), (1, 0), (4, 1), (4, 5)]


def test_llama_cpp_is_sent_no_more_than_its_slots():
    def respond(call):
        if call.path == "/props":
            return Reply({"total_slots": 2})
        if call.body is None:
            return Reply({"data": [{"id": "tiny.gguf", "owned_by": "llamacpp"}]})
        return plain()(call)

    with serving(respond) as (server, engine):
        texts(engine, replace(REQUEST, samples=3, temperature=1.0))
    assert engine.concurrency == 2
    assert [call.body["n"] for call in server.calls[-2:]] == [2, 1]


@pytest.mark.parametrize("status", [403, 404])
def test_a_server_with_no_list_needs_the_models_name(status):
    def respond(call):
        return plain()(call) if call.body else Reply(status=status)

    with serving(respond) as (_, engine), pytest.raises(ModelError, match="--model"):
        engine.warm_up(None)
    with serving(respond, model="named") as (server, engine):
        texts(engine, REQUEST)
    assert server.calls[-1].body["model"] == "named"


@pytest.mark.parametrize(
    "pieces",
    [
        ["\n", " true"],
        ["```json", "\ntrue", "\n```"],
        ["<think>", "not that", "</think>", "\ntrue"],
        ['{"answer"', ": true", "}"],
    ],
)
def test_a_choice_keeps_its_odds_whatever_surrounds_it(pieces):
    odds = [{p.replace("true", "false"): math.log(0.2), p: math.log(0.8)} for p in pieces]
    answer = Answer("".join(pieces), True, tuple(map(Token, pieces, odds)))
    bare = bare_answer(answer, {"enum": [True, False]})
    assert bare.text == "true"
    assert bare.tokens[0].log_probabilities == {"true": math.log(0.8), "false": math.log(0.2)}


@pytest.mark.parametrize("is_sorted", [False, True])
def test_odds_are_dropped_if_the_keys_are_in_another_order(is_sorted):
    text = json.dumps(json.loads(compared("A", timing="tie")), sort_keys=is_sorted)
    bare = bare_answer(Answer(text, True, (Token(text, {}),)), json.loads(SCHEMA))
    assert (bare.text, bool(bare.tokens)) == (text, not is_sorted)


@pytest.mark.parametrize(
    ("host", "is_remote"),
    [
        ("127.0.0.1", False),
        ("[::1]", False),
        ("localhost", False),
        ("localhost.example.invalid", True),
        ("127.0.0.1@example.invalid", True),
        ("192.0.2.1", True),
    ],
)
def test_what_counts_as_another_machine(host, is_remote):
    # Building an endpoint connects to nothing.
    settings = {"connections": 1, "timeout_s": 1, "attempts": 1, "backoff_s": 0}
    assert endpoint.Endpoint(f"https://{host}", None, **settings).is_remote == is_remote


@pytest.mark.parametrize("is_remote", [False, True])
def test_leaving_the_machine_is_said_once_and_first(is_remote, monkeypatch, caplog):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(endpoint, "_is_loopback", lambda _: not is_remote)
    caplog.set_level(logging.WARNING)
    said_by_then = []

    def respond(call):
        said_by_then.append(len(caplog.messages))
        return plain()(call)

    with serving(respond) as (server, engine):
        assert caplog.messages == []
        for future in [engine.submit(REQUEST) for _ in range(4)]:
            future.result()
    assert set(said_by_then) == {int(is_remote)}
    expected = [
        f"Audio and scripts are about to leave this machine, for {server.url}/v1, unencrypted.",
        f"Used at {server.url}/v1: 500 tokens in and 60 out, in 5 requests.",
    ]
    assert caplog.messages == (expected if is_remote else [])


def test_a_program_that_sets_up_nothing_shows_the_notice_and_the_count(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    program = (
        "import sys; from dubjudge.models.omni import endpoint, server_engine;"
        "endpoint._is_loopback = lambda _: False;"
        "server_engine.ServerEngine(sys.argv[1]).warm_up(None)"
    )
    with FaultServer(None) as server:
        command = [sys.executable, "-c", program, server.url]
        said = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert [line.split()[0] for line in said.splitlines()] == ["Audio", "Used"]
