"""What is settled before vLLM is imported. These run without it."""

import json
import os
import socket
from importlib import metadata

import numpy as np
import pytest
from safetensors.numpy import save_file

from dubjudge.api.serve import prepare_server
from dubjudge.cli.main import run
from dubjudge.core.errors import ModelError
from dubjudge.models.omni import machine, vllm_engine
from dubjudge.models.omni.vllm_engine import VllmEngine


@pytest.fixture
def install_vllm(monkeypatch):
    """Pretend that this version is installed, or with None that none is."""
    real_version = metadata.version
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if "VLLM" not in k})
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(vllm_engine, "check_machine", lambda *_: None)

    def install(version):
        def fake(package):
            if package == "vllm" and version is None:
                raise metadata.PackageNotFoundError(package)
            return version if package == "vllm" else real_version(package)

        monkeypatch.setattr(metadata, "version", fake)

    install("0.32.0")
    return install


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / "Qwen2.5-Omni-3B"
    folder.mkdir()
    (folder / "config.json").write_text('{"model_type": "qwen2_5_omni"}')
    return folder


@pytest.fixture
def serve(install_vllm, monkeypatch, capsys):
    """Runs the command up to the moment at which vLLM would take the process over."""
    commands = []
    monkeypatch.setattr(os, "execve", lambda _, command, __: commands.append(command) or 0)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def call(*arguments):
        status = run(["serve", "--port", str(port), *map(str, arguments)])
        return status, capsys.readouterr().err, commands

    return call


def test_cpu_settings_stay_off_a_gpu(install_vllm):
    arguments = vllm_engine.engine_arguments("model", None)
    assert arguments["dtype"] == "bfloat16"
    assert "enforce_eager" not in arguments
    assert vllm_engine.environment()["VLLM_USE_FLASHINFER_SAMPLER"] == "0"
    assert not any("CPU" in name for name in vllm_engine.environment())
    install_vllm("0.32.0+cpu")
    assert vllm_engine.engine_arguments("model", None)["enforce_eager"]


@pytest.mark.parametrize(("rank", "allowed"), [(4, 8), (16, 16), (48, 64)])
def test_the_rank_is_rounded_up_to_one_that_vllm_takes(install_vllm, tmp_path, rank, allowed):
    config = {"peft_type": "LORA", "r": rank, "lora_alpha": 1}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    assert vllm_engine.engine_arguments("model", tmp_path)["max_lora_rank"] == allowed


def test_a_missing_extra_is_named(install_vllm, serve, model):
    install_vllm(None)
    with pytest.raises(ModelError, match=r"pip install 'dubjudge\[vllm\]'"):
        VllmEngine(model).warm_up(None)
    status, error, commands = serve("--model", model)
    assert (status, commands) == (2, [])
    assert "dubjudge[vllm]" in error


def test_the_machine_is_checked_before_any_download(serve, monkeypatch):
    monkeypatch.setattr(vllm_engine, "check_machine", machine.check_machine)
    monkeypatch.setattr(machine, "find_driver", lambda: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: pytest.fail("downloaded"))
    status, error, commands = serve()
    assert (status, error.count("\n"), commands) == (2, 1, [])
    assert "vLLM cannot start on this machine" in error
    with pytest.raises(ModelError, match="cannot start on this machine"):
        VllmEngine().warm_up(None)


def test_a_client_is_told_how_a_served_result_was_trained(install_vllm, model):
    record = {"kind": "checkpoint", "base": "m", "rubric": None, "hints": False}
    (model / "training.json").write_text(json.dumps(record))
    command = prepare_server(str(model), None, 0, [], print).judging_command
    assert (command[:3], command[-1]) == (["env", "DUBJUDGE_PROMPT=v1", "dubjudge"], "--no-hints")


def test_an_unknown_model_is_refused(install_vllm, model):
    with pytest.raises(ModelError, match="not a folder with config"):
        VllmEngine(model / "absent").warm_up(None)
    (model / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(ModelError, match="it is a llama model"):
        VllmEngine(model).warm_up(None)


@pytest.mark.parametrize(("layer", "hidden_size"), [(0, 32), (2, 64)])
def test_an_adapter_for_another_model_is_refused(serve, model, tmp_path, layer, hidden_size):
    sizes = {"text_config": {"hidden_size": 64, "num_hidden_layers": 2}}
    config = {"model_type": "qwen2_5_omni", "thinker_config": sizes}
    (model / "config.json").write_text(json.dumps(config))
    (tmp_path / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 1, "lora_alpha": 1}')
    module = f"base_model.model.model.layers.{layer}.self_attn.q_proj"
    weights = {
        f"{module}.lora_A.weight": np.ones((1, hidden_size), np.float32),
        f"{module}.lora_B.weight": np.ones((hidden_size, 1), np.float32),
    }
    save_file(weights, tmp_path / "adapter_model.safetensors")

    status, error, _ = serve("--model", model, "--adapter", tmp_path)
    assert status == 2
    assert f"no layers.{layer}.self_attn.q_proj of that size" in error


def test_serve_warns_of_the_licence_and_stays_on_loopback(serve, model):
    _, error, (command,) = serve("--model", model, "--", "--hos", "elsewhere")
    assert "non-commercial" in error
    assert command[-6:-2] == ["--hos", "elsewhere", "--host", "127.0.0.1"]


@pytest.mark.parametrize("flag", ["--host=elsewhere", "--port"])
def test_serve_refuses_flags_that_it_would_override(serve, model, flag):
    status, error, commands = serve("--model", model, "--", flag)
    assert (status, error.count("\n"), commands) == (2, 1, [])


def test_serve_refuses_a_port_in_use(serve, model):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, error, _ = serve("--model", model, "--port", taken.getsockname()[1])
    assert status == 2
    assert "Choose another --port" in error
