"""A small LoRA survives being merged into bfloat16 weights."""

import shutil

import pytest
import torch
from safetensors.torch import save_file

from dubjudge.models.omni.adapters import Lora, write_adapter
from dubjudge.models.omni.checkpoints import TrainingRecord
from dubjudge.models.omni.placement import Placement
from dubjudge.training import weights
from dubjudge.training.rounding import round_without_bias
from dubjudge.training.settings import StartingPoint, load_settings
from tests.training.runs import changes, weights_in

MODULE = "layers.0.self_attn.q_proj"
NAME = f"thinker.model.{MODULE}.weight"
CHANGE = 1e-5  # a twelfth of bfloat16's step at 0.02


@pytest.fixture
def start(tiny, tmp_path):
    base = shutil.copytree(tiny, tmp_path / "base", ignore=shutil.ignore_patterns("*.safetensors"))
    stored = {name: weight.bfloat16() for name, weight in weights_in(tiny).items()}
    stored[NAME].fill_(0.02)
    save_file(stored, base / "model.safetensors", metadata={"format": "pt"})
    rows, columns = stored[NAME].shape
    matrices = {MODULE: (torch.ones(1, columns), torch.full((rows, 1), CHANGE))}
    write_adapter(Lora({"r": 1, "lora_alpha": 1}, matrices), tmp_path)
    return StartingPoint(str(base), str(tmp_path))


@pytest.mark.parametrize("rank", [0, 1])
@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
def test_a_merged_checkpoint_keeps_a_small_lora(start, rank, precision, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "_placement", lambda _: Placement("cpu", precision))  # as on a GPU
    chosen = changes(lora_rank=rank, audio="projection", precision=precision)
    network = weights.load_trainable(start, load_settings("sft", None, chosen))
    (out := tmp_path / "out").mkdir()
    record = TrainingRecord(kind="checkpoint", base=start.model, rubric=None, hints=False)
    weights.save_result(network, start, record, out)
    before, after = weights_in(tmp_path / "base")[NAME], weights_in(out)[NAME]
    assert (before.float() + CHANGE).bfloat16().equal(before)  # the nearest value keeps none
    assert after.dtype == torch.bfloat16
    assert float((after.float() - before).mean()) == pytest.approx(CHANGE, rel=0.2)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_rounding_is_repeatable_and_moves_no_weight_that_fits(dtype):
    fitting = torch.tensor([0.0, -1.0, 0.5, 3.0]).repeat(500)
    assert round_without_bias(fitting, dtype, "w").equal(fitting.to(dtype))
    once, again = (round_without_bias(fitting * 0.9999, dtype, "w") for _ in range(2))
    assert once.equal(again) and not once.equal(fitting.to(dtype))
    assert (once.float() - fitting).abs().max() <= 2**-6
