"""How to start `vllm serve` for the omni judge."""

import json
import os
import socket
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.judges.omni.prompt import VERSION_VARIABLE, version_trained_on
from dubjudge.models.omni import vllm_engine
from dubjudge.models.omni.adapters import adapter_for_vllm
from dubjudge.models.omni.checkpoints import model_and_adapter, read_training_record
from dubjudge.models.omni.engine import DEFAULT_MODEL

HOST = "127.0.0.1"


class ServerLaunch(NamedTuple):
    url: str
    command: list[str]
    environment: dict[str, str]
    judging_command: list[str]  # an example that uses the server


def prepare_server(
    model: str | None,
    adapter: Path | None,
    port: int,
    vllm_flags: Sequence[str],
    warn: Callable[[str], None],
) -> ServerLaunch:
    """Refuses at once what vLLM would refuse only after a minute. Starts nothing."""
    model, lora = model_and_adapter(model, None if adapter is None else str(adapter))
    model, adapter = model or DEFAULT_MODEL, None if lora is None else Path(lora)
    _check_flags(vllm_flags)
    _check_port(port)
    if "omni-3b" in model.lower():
        warn("Qwen2.5-Omni-3B's licence allows non-commercial use only. The 7B is Apache-2.0.")
    environment = os.environ | vllm_engine.environment()
    trained = read_training_record(adapter or model)
    prompt = trained and version_trained_on(trained, has_adapter=adapter is not None)
    vllm_engine.check_start(model, adapter, vllm_flags)
    adapter_folder = None if adapter is None else adapter_for_vllm(adapter)

    arguments = vllm_engine.engine_arguments(model, adapter_folder, vllm_flags)
    del arguments["model"]
    # Offline, vLLM would name the model after its folder in the hub's cache.
    arguments["served_model_name"] = model
    # In the other format, vLLM moves the clips out of their places to the front of the text.
    arguments["chat_template_content_format"] = "openai"
    url = f"http://{HOST}:{port}"
    judging = ["dubjudge", "compare", "REFERENCE", "A", "B", "--judge", "omni", "--url", url]
    if adapter is not None:
        name = adapter.resolve().name  # what `ServerEngine` asks for
        arguments["lora_modules"] = json.dumps({"name": name, "path": str(adapter_folder)})
        judging += ["--adapter", name]
    if trained is not None:  # a client knows it only by name, and cannot read its record
        judging = ["env", f"{VERSION_VARIABLE}={prompt}", *judging]
        judging += ["--no-hints"] * (not trained.hints)

    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model]
    command += [*vllm_engine.as_flags(arguments), *vllm_flags]
    command += ["--host", HOST, "--port", str(port)]  # last, so that no abbreviation overrides them
    return ServerLaunch(url, command, environment, judging)


def _check_flags(vllm_flags: Sequence[str]) -> None:
    names = {flag.partition("=")[0] for flag in vllm_flags}
    if "--host" in names:
        raise InputError(f"The server listens on {HOST} only. Reach it through an SSH tunnel.")
    if names & {"--port", "--model"}:
        raise InputError("Give --port and --model before the `--`.")


def _check_port(port: int) -> None:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as vLLM does
        try:
            probe.bind((HOST, port))
        except OSError as error:
            raise InputError(f"Port {port}: {error.strerror}. Choose another --port.") from error
