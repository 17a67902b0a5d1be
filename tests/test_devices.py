"""Choosing a device. A driver's report is injected, and PyTorch's failure on it is real."""

import sys
from types import SimpleNamespace

import pytest
import torch

from dubjudge.core.errors import InputError
from dubjudge.models import catalogue, gpu, recogniser
from dubjudge.models.omni import placement
from dubjudge.models.recogniser import SMALL, RecogniserSettings

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or sys.platform != "linux", reason="needs Linux with no GPU"
)
SEVEN_B = SimpleNamespace(
    hidden_size=3584,
    intermediate_size=18944,
    num_hidden_layers=28,
    num_attention_heads=28,
    num_key_value_heads=4,
    vocab_size=152064,
)


@pytest.fixture
def unusable_gpu(monkeypatch):
    gpu.note_once.cache_clear()
    monkeypatch.setattr(gpu, "find_driver", lambda: gpu.Driver((13, 0), (gpu.Gpu("G", (6, 1), 8),)))


def test_the_trial_passes_where_torch_works():
    assert gpu.why_unusable("cpu") is gpu.why_unusable("cpu", "bfloat16") is None


def test_auto_leaves_a_gpu_that_fails_and_says_so_once(unusable_gpu, capsys):
    assert [RecogniserSettings(device="auto").chosen_device for _ in range(2)] == ["cpu"] * 2
    assert capsys.readouterr().err.count("so Whisper runs on the CPU") == 1
    with pytest.raises(InputError, match=r"cannot use the GPU \(.+\)\. Use cpu"):
        _ = RecogniserSettings(device="cuda").chosen_device
    assert placement.choose_placement(SEVEN_B).device == "cpu"
    assert "the language model runs on the CPU" in capsys.readouterr().err


def test_a_cpus_cache_serves_a_gpu_machine_offline(unusable_gpu, tmp_path, monkeypatch, capsys):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setenv("DUBJUDGE_CACHE", str(tmp_path))
    monkeypatch.setattr(recogniser, "why_unusable", lambda _: None)
    monkeypatch.setattr(recogniser, "download_from_hub", offline)
    assert RecogniserSettings(device="auto").chosen_device == "cuda"
    SMALL.model("cpu").folder.mkdir(parents=True)
    assert RecogniserSettings(device="auto").chosen_device == "cpu"
    assert "weights for the GPU could not be fetched" in capsys.readouterr().err
    assert RecogniserSettings(device="cuda").chosen_device == "cuda"
    SMALL.model("cuda").folder.mkdir()
    assert RecogniserSettings(device="auto").chosen_device == "cuda"


def test_a_gpu_machine_keeps_the_cpus_whisper_too():
    on_gpu, on_cpu = (set(catalogue.models_to_keep("standard", d)) for d in ("cuda", "cpu"))
    assert on_cpu < on_gpu
    assert on_gpu - on_cpu == {SMALL.model("cuda")}


@pytest.mark.parametrize(("memory_gb", "dtype"), [(32, "bfloat16"), (64, "float32")])
def test_the_cpu_takes_32_bits_only_if_they_fit(memory_gb, dtype, monkeypatch):
    monkeypatch.setattr(placement, "_memory_bytes", lambda: memory_gb * 1e9)
    assert placement.choose_placement(SEVEN_B) == ("cpu", dtype)


def test_an_apple_gpu_with_no_bfloat16_gets_float16(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(placement, "why_unusable", lambda _, d: "No" if d == "bfloat16" else None)
    assert placement.choose_placement(SEVEN_B) == ("mps", "float16")
