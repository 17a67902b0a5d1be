import shlex
from contextlib import closing

import pytest

from dubjudge import OmniJudge
from dubjudge.core.errors import ModelError
from dubjudge.models.omni.adapters import adapter_digest
from dubjudge.models.omni.engine import GenerationError
from dubjudge.models.omni.server_engine import ServerEngine
from tests.omni import engine_contract as contract
from tests.omni.engine_contract import distance, first_step, request_for, three_clips
from tests.vllm import checks


@pytest.mark.parametrize("check", checks.CHECKS)
def test_contract(served, check):
    check(served)


def test_it_agrees_with_transformers(served, checkpoint):
    expected = checks.first_step_with_transformers(checkpoint)
    assert distance(expected, first_step(served, three_clips())) < checks.AGREED


def test_the_printed_command_selects_the_adapter(server, served, checkpoint, adapter):
    command = shlex.split(server.output.read_text().splitlines()[1])
    assert server.url in command
    with closing(ServerEngine(server.url, adapter=command[-1])) as adapted:
        contract.check_adapter_changes_the_answer(served, adapted)
        found = first_step(adapted, three_clips())
    assert distance(found, checks.first_step_with_transformers(checkpoint, adapter)) < checks.AGREED


def test_a_whole_verdict(server, adapter, example_clips, monkeypatch):
    with OmniJudge(url=server.url, adapter=adapter) as judge:
        verdict = checks.check_a_whole_verdict(judge, example_clips, monkeypatch)
    assert f"+{adapter.name}@{adapter_digest(adapter)}" in verdict.signature


def test_an_unknown_model_is_refused(server):
    with pytest.raises(ModelError, match="no model named other"):
        ServerEngine(server.url, "other").warm_up(None)


def test_it_listens_on_loopback_alone_with_statistics_off(server):
    import psutil

    parent = psutil.Process(server.process.pid)
    listening = [
        connection.laddr
        for process in (parent, *parent.children(recursive=True))
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    # The process that was started is the server, so signals need no passing on.
    assert server.port in {connection.laddr.port for connection in parent.net_connections()}
    assert parent.environ()["VLLM_NO_USAGE_STATS"] == "1"


def test_extra_flags_reach_vllm(server):
    assert server.get("v1/models").json()["data"][0]["max_model_len"] == 12_000


def test_a_server_killed_mid_batch_fails_only_what_was_unfinished(server):
    endless = request_for(three_clips(), checks.ENDLESS_SCHEMA, max_tokens=10_000)
    with closing(ServerEngine(server.url, backoff_s=0.01)) as engine:
        engine.warm_up(checks.ENDLESS_SCHEMA)
        unfinished = [engine.submit(endless) for _ in range(3)]
        finished = engine.submit(request_for(three_clips(), max_tokens=20))
        assert finished.result()[0].tokens
        assert not any(future.done() for future in unfinished)

        server.kill()
        for future in unfinished:
            with pytest.raises(GenerationError, match="unreachable or dropped the connection"):
                future.result()
