from contextlib import closing

import pytest

from dubjudge.core.errors import ModelError
from dubjudge.models.omni.engine import GenerationError
from dubjudge.models.omni.vllm_engine import VllmEngine
from tests.omni.engine_contract import CHANGED, distance, first_step, request_for, three_clips
from tests.vllm import checks


def test_too_little_memory(checkpoint, monkeypatch):
    monkeypatch.setenv("VLLM_CPU_KVCACHE_SPACE", "1000000")
    with closing(VllmEngine(checkpoint)) as engine:
        waiting = engine.submit(request_for(three_clips()))
        with pytest.raises(ModelError, match="for lack of memory") as failure:
            engine.warm_up(None)
    assert "\n" not in str(failure.value)
    assert waiting.exception() is failure.value


@pytest.fixture(scope="module")
def adapted(checkpoint, adapter):
    with closing(VllmEngine(checkpoint, adapter)) as engine:
        yield engine


def test_the_adapter_changes_the_answer_as_it_does_in_peft(adapted, checkpoint, adapter):
    found = first_step(adapted, three_clips())
    assert distance(found, checks.first_step_with_transformers(checkpoint)) > 100 * CHANGED
    assert distance(found, checks.first_step_with_transformers(checkpoint, adapter)) < checks.AGREED
    assert adapted.signature != VllmEngine(checkpoint).signature


def test_a_grammar_that_fails_to_compile_fails_its_request_alone(adapted, monkeypatch):
    def time_out(*_):
        raise ValueError("Regex compilation timed out")

    backend = "vllm.v1.structured_output.backend_outlines"
    monkeypatch.setattr(f"{backend}.compile_regex_with_timeout", time_out)
    request = request_for(three_clips(), '{"type": "boolean"}', samples=2, temperature=1.0)
    with pytest.raises(GenerationError, match="does not compile"):
        adapted.submit(request).result()
    assert first_step(adapted, three_clips())


def test_a_dead_core_fails_every_request(adapted, monkeypatch):
    def crash(*_):
        raise RuntimeError("CUDA error:\nan illegal memory access")

    running = adapted.submit(request_for(three_clips(), checks.ENDLESS_SCHEMA, max_tokens=30_000))
    assert first_step(adapted, three_clips())
    monkeypatch.setattr("vllm.v1.engine.core_client.InprocClient.get_output", crash)

    died = "engine died: CUDA error: an illegal memory access"
    with pytest.raises(ModelError, match=died):
        running.result()
    with pytest.raises(ModelError, match=died):
        first_step(adapted, three_clips())
