import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from dubjudge.core.errors import ModelError
from dubjudge.models.omni.adapters import adapter_digest, adapter_for_vllm, adapter_rank

MODULE = "layers.0.self_attn.q_proj"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path / "cache"))


def write_adapter(folder, modules=(f"model.{MODULE}",), fill=0.5, halves="AB", **settings):
    folder.mkdir(exist_ok=True)
    shapes = {"A": (4, 16), "B": (16, 4)}
    weights = {
        f"base_model.model.{module}.lora_{half}.weight": torch.full(shapes[half], fill).bfloat16()
        for module in modules
        for half in halves
    }
    save_file(weights, folder / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": 4, "lora_alpha": 8, **settings}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("start", ["model.", "model.language_model.", "thinker.model."])
def test_every_naming_becomes_the_one_that_vllm_applies(start, tmp_path):
    copy = adapter_for_vllm(write_adapter(tmp_path / "lora", [start + MODULE], use_rslora=True))

    weights = load_file(copy / "adapter_model.safetensors")
    assert set(weights) == {
        f"base_model.model.thinker.model.{MODULE}.lora_{half}.weight" for half in "AB"
    }
    assert all((weight == 0.5).all() for weight in weights.values())
    config = json.loads((copy / "adapter_config.json").read_text())
    assert (adapter_rank(copy), config["lora_alpha"], config["use_rslora"]) == (4, 8, True)


def test_copy_is_kept_until_the_adapter_changes(tmp_path):
    folder = write_adapter(tmp_path / "lora")
    copy = adapter_for_vllm(folder)
    assert copy.name == adapter_digest(folder)
    assert adapter_for_vllm(write_adapter(tmp_path / "moved")) == copy
    assert adapter_for_vllm(write_adapter(folder, fill=0.25)) != copy
    assert adapter_for_vllm(write_adapter(folder, lora_alpha=16)) != copy


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"modules": [f"model.{MODULE}", f"audio_tower.{MODULE}"]}, "audio_tower.* be ignored"),
        ({"modules": [f"talker.model.{MODULE}"]}, "talker.* be ignored"),
        ({"modules": []}, "change nothing"),
        ({"fill": 0.0}, "change nothing"),
        ({"fill": float("nan")}, "not finite"),
        ({"halves": "A"}, "lacks a pair"),
        ({"r": 8}, "of rank 8"),
        ({"r": None}, "positive `r`"),
        ({"peft_type": "IA3"}, "not describe a LoRA"),
        ({"use_dora": True}, "use_dora"),
        ({"init_lora_weights": "pissa_niter_4"}, "changed the base"),
    ],
)
def test_adapter_that_would_not_act_as_trained_is_refused(changes, cause, tmp_path):
    with pytest.raises(ModelError, match=f"lora: .*{cause}"):
        adapter_for_vllm(write_adapter(tmp_path / "lora", **changes))


@pytest.mark.parametrize("name", ["adapter_config.json", "adapter_model.safetensors"])
def test_damaged_or_missing_file_is_named(name, tmp_path):
    folder = write_adapter(tmp_path / "lora")
    (folder / name).write_bytes(b"\xff not that")
    with pytest.raises(ModelError, match=name):
        adapter_for_vllm(folder)
    (folder / name).unlink()
    with pytest.raises(ModelError, match=name):
        adapter_for_vllm(folder)
    with pytest.raises(ModelError, match="no such folder"):
        adapter_for_vllm(tmp_path / "absent")
