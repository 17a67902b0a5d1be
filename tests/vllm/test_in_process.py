from contextlib import closing

import pytest

from dubjudge import OmniJudge
from dubjudge.core.errors import ModelError
from dubjudge.models.omni.vllm_engine import VllmEngine
from tests.omni.engine_contract import distance, first_step, request_for, three_clips
from tests.vllm import checks


@pytest.fixture(scope="module")
def engine(checkpoint, starting_server):
    with closing(VllmEngine(checkpoint)) as engine:
        yield engine


def test_loading_and_answering_write_nothing_on_stdout(engine, capfd):
    engine.warm_up(None)
    assert first_step(engine, three_clips())
    assert capfd.readouterr().out == ""


def test_it_uses_outlines_and_sends_no_statistics(engine):
    engine.warm_up(None)
    from vllm.usage.usage_lib import is_usage_stats_enabled

    assert not is_usage_stats_enabled()
    # No other backend has these words.
    with pytest.raises(ModelError, match="Regex uses unsupported feature"):
        engine.warm_up(checks.LOOK_AHEAD_SCHEMA)


@pytest.mark.parametrize("check", checks.CHECKS)
def test_contract(engine, check):
    check(engine)


def test_it_agrees_with_transformers(engine, checkpoint):
    expected = checks.first_step_with_transformers(checkpoint)
    assert distance(expected, first_step(engine, three_clips())) < checks.AGREED


def test_a_whole_verdict(engine, checkpoint, example_clips, monkeypatch):
    # The judge builds its own engine, and a process may have only one.
    monkeypatch.setattr("dubjudge.models.omni.vllm_engine.VllmEngine", lambda *_: engine)
    judge = OmniJudge(engine="vllm", model=checkpoint, votes=2)
    assert "vllm:" in checks.check_a_whole_verdict(judge, example_clips, monkeypatch).signature


def test_a_second_engine_is_refused(engine, checkpoint):
    engine.warm_up(None)
    with pytest.raises(ModelError, match="Close it first"):
        VllmEngine(checkpoint).warm_up(None)


def test_a_late_request_joins_the_batch_and_closing_fails_the_rest(engine):
    endless = engine.submit(request_for(three_clips(), checks.ENDLESS_SCHEMA, max_tokens=30_000))
    for _ in range(2):  # after the first, the endless one is certainly under way
        assert first_step(engine, three_clips())
    assert endless.running()

    engine.close()
    engine.close()
    for future in (endless, engine.submit(request_for(three_clips()))):
        with pytest.raises(ModelError, match="closed"):
            future.result()
