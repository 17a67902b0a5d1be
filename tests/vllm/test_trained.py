"""What `dubjudge train` saves, served by vLLM."""

from contextlib import closing

from dubjudge import OmniJudge
from dubjudge.models.omni.server_engine import ServerEngine
from tests.omni.engine_contract import distance, first_step, three_clips
from tests.training.runs import train, write_sets
from tests.vllm import checks
from tests.vllm.conftest import Server


def test_a_lora_and_the_tuned_checkpoint_under_it_both_take_effect(checkpoint, tmp_path):
    rows, whole, lora = write_sets(tmp_path) / "dubs.jsonl", tmp_path / "whole", tmp_path / "lora"
    assert train("sft", rows, checkpoint, whole, answers="scores", audio="encoder") == 0
    assert train("sft", rows, whole, lora) == 0
    server = Server(tmp_path, "--adapter", lora, "--", "--max-model-len", "12000")
    try:
        server.wait_until_ready()
        with closing(ServerEngine(server.url)) as engine:
            tuned = first_step(engine, three_clips())
        with OmniJudge(url=server.url, adapter=lora, hints=False) as judge:
            adapted = first_step(judge.ready_engine(None), three_clips())
    finally:
        server.kill()

    assert distance(tuned, checks.first_step_with_transformers(whole)) < checks.AGREED
    assert distance(adapted, checks.first_step_with_transformers(whole, lora)) < checks.AGREED
    assert distance(tuned, checks.first_step_with_transformers(checkpoint)) > 10 * checks.AGREED
    assert distance(tuned, adapted) > 10 * checks.AGREED
