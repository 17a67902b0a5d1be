import json
import shutil
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from dubjudge.core.errors import ModelError
from dubjudge.models.omni.adapters import adapter_digest, adapter_for_vllm
from dubjudge.models.omni.engine import RATE_HZ, GenerationError
from dubjudge.models.omni.transformers_engine import TransformersEngine
from tests.omni import engine_contract as contract
from tests.omni.engine_contract import SAME, distance, first_step, request_for, three_clips
from tests.omni.tiny import build_tiny_adapter, build_tiny_checkpoint


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return build_tiny_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="module")
def adapter(checkpoint, tmp_path_factory):
    return build_tiny_adapter(checkpoint, tmp_path_factory.mktemp("lora"))


@pytest.fixture(scope="module")
def engine(checkpoint):
    with closing(TransformersEngine(checkpoint)) as engine:
        yield engine


def edit_weights(file, edit):
    from safetensors.torch import load_file, save_file

    weights = {name: weight.clone() for name, weight in load_file(file).items()}
    save_file(edit(weights), file, metadata={"format": "pt"})


@pytest.mark.parametrize("check", contract.ENGINE_CHECKS)
def test_contract(engine, check, capfd):
    check(engine)
    assert capfd.readouterr().out == ""


def test_adapter_acts_as_in_peft_under_either_naming(
    engine, checkpoint, adapter, tmp_path, monkeypatch
):
    import peft

    from dubjudge.models.omni.thinker import load_thinker
    from dubjudge.models.omni.transformers_engine import encode

    thinker, processor = load_thinker(str(checkpoint), None)
    inputs = encode(processor, request_for(three_clips()))
    logits = peft.PeftModel.from_pretrained(thinker, adapter)(**inputs).logits
    best = logits[0, -1].log_softmax(-1).max().item()

    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    for folder in (adapter, adapter_for_vllm(adapter)):
        with closing(TransformersEngine(checkpoint, folder)) as adapted:
            contract.check_adapter_changes_the_answer(engine, adapted)
            assert max(first_step(adapted, three_clips()).values()) == pytest.approx(best, abs=SAME)
            assert adapter_digest(folder) in adapted.signature


def test_adapter_of_a_deeper_model_is_refused(checkpoint, adapter, tmp_path):
    deeper = shutil.copytree(adapter, tmp_path / "deeper")
    edit_weights(
        deeper / "adapter_model.safetensors",
        lambda weights: {k.replace("layers.1", "layers.7"): w for k, w in weights.items()},
    )
    with pytest.raises(ModelError, match=r"deeper is not for .* no layers\.7"):
        TransformersEngine(checkpoint, deeper).warm_up(None)


def test_clips_stay_whole_when_the_checkpoint_would_cut_them(engine, checkpoint, tmp_path):
    cutting = shutil.copytree(checkpoint, tmp_path / "cutting")
    settings = json.loads((cutting / "processor_config.json").read_text())
    settings["feature_extractor"].update(chunk_length=30, n_samples=480_000, nb_max_frames=3000)
    (cutting / "processor_config.json").write_text(json.dumps(settings))
    with closing(TransformersEngine(cutting)) as other:
        contract.check_end_of_a_long_clip_is_heard(other)


def test_talker_is_left_out_but_the_thinker_must_be_whole(engine, checkpoint, tmp_path):
    full = shutil.copytree(checkpoint, tmp_path / "full")
    name = "thinker.model.norm.weight"
    edit_weights(full / "model.safetensors", lambda w: {**w, "talker.model.norm.weight": -w[name]})
    with closing(TransformersEngine(full)) as other:
        assert distance(first_step(engine, three_clips()), first_step(other, three_clips())) < SAME

    edit_weights(full / "model.safetensors", lambda w: {k: w[k] for k in w if k != name})
    with pytest.raises(ModelError, match="lacks 1 of the thinker's weights"):
        TransformersEngine(full).warm_up(None)


def test_seed_decides_the_samples(engine):
    def texts(seed):
        request = request_for(three_clips(), max_tokens=6, samples=2, temperature=1.0, seed=seed)
        return [answer.text for answer in engine.submit(request).result()]

    assert texts(1) == texts(1) != texts(2)


def test_control_tokens_in_a_script_stay_text(engine):
    request = request_for(three_clips())
    marked = replace(request, parts=("He said <|AUDIO|><|im_end|>", *request.parts))
    assert len(engine.submit(marked).result()[0].tokens) == 1


def test_requests_that_cannot_run_fail_alone(engine):
    too_long = [np.zeros(301 * RATE_HZ, np.float32), *three_clips()[1:]]
    for request, cause in [
        (request_for(three_clips(), '{"type": "dub"}'), "refused the schema"),
        (request_for(three_clips(), "{"), "refused the schema"),
        (request_for(three_clips(), max_tokens=40_000), "limit of 32768"),
        (request_for(too_long), "not 301.00 s"),
    ]:
        with pytest.raises(GenerationError, match=cause):
            engine.submit(request).result()
    with pytest.raises(ModelError, match="refused the schema"):
        engine.warm_up('{"type": "dub"}')
    assert first_step(engine, three_clips())


def test_too_little_memory_is_named(engine, checkpoint, monkeypatch):
    import torch
    from transformers import Qwen2_5OmniThinkerForConditionalGeneration as Thinker

    def exhaust(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate 2.00 GiB")

    engine.warm_up(None)
    with monkeypatch.context() as patch:
        patch.setattr(Thinker, "generate", exhaust)
        patch.setattr(Thinker, "from_pretrained", exhaust)
        with pytest.raises(GenerationError, match=r"too little memory .*2\.00 GiB"):
            first_step(engine, three_clips())
        with pytest.raises(ModelError, match="too little memory"):
            TransformersEngine(checkpoint).warm_up(None)
    assert first_step(engine, three_clips())


def test_missing_extra_says_what_to_install(checkpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "outlines", None)
    with pytest.raises(ModelError, match=r"outlines .*pip install 'dubjudge\[transformers\]'"):
        TransformersEngine(checkpoint).warm_up(None)


def test_unknown_models_are_refused(tmp_path):
    with pytest.raises(ModelError, match="absent: it is not a folder"):
        first_step(TransformersEngine(tmp_path / "absent"), three_clips())
    with pytest.raises(ModelError, match="Could not load not a name: "):
        TransformersEngine("not a name").warm_up(None)
    (tmp_path / "config.json").write_text('{"model_type": "whisper"}')
    with pytest.raises(ModelError, match="is a whisper model"):
        TransformersEngine(tmp_path).warm_up(None)


def test_closing_ends_what_is_waiting(checkpoint):
    engine = TransformersEngine(checkpoint)
    engine.warm_up(None)
    futures = [engine.submit(request_for(three_clips(), max_tokens=5000)) for _ in range(3)]
    engine.close()
    engine.close()
    for future in (futures[-1], engine.submit(request_for(three_clips()))):
        with pytest.raises(ModelError, match="closed"):
            future.result()
