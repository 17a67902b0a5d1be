"""`dubjudge serve`."""

import json
import os
import shlex
import socket
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.cli.exits import Exit
from dubjudge.cli.output import warn
from dubjudge.core.errors import InputError, visible

HOST = "127.0.0.1"


def serve(
    model: Annotated[
        str | None,
        Option(
            "--model",
            metavar="M",
            help="A hub name or a folder. Default: Qwen/Qwen2.5-Omni-7B. "
            "The 3B's licence is non-commercial.",
        ),
    ] = None,
    adapter: Annotated[
        Path | None, Option("--adapter", metavar="A", help="The folder of a LoRA to serve too.")
    ] = None,
    port: Annotated[int, Option("--port", metavar="N", min=1, max=65535, help="The port.")] = 8000,
    vllm_flags: Annotated[
        list[str] | None,
        Argument(metavar="-- VLLM_FLAGS", help="For `vllm serve`. They override the defaults."),
    ] = None,
) -> Exit:
    """Serve the omni judge's model with vLLM, to this machine only."""
    from dubjudge.models.omni import vllm_settings
    from dubjudge.models.omni.adapters import adapter_for_vllm
    from dubjudge.models.omni.engine import DEFAULT_MODEL
    from dubjudge.models.omni.trained import model_and_adapter

    model, lora = model_and_adapter(model, None if adapter is None else str(adapter))
    model, adapter = model or DEFAULT_MODEL, None if lora is None else Path(lora)
    _check_flags(vllm_flags or [])
    _check_port(port)
    if "omni-3b" in model.lower():
        warn("Qwen2.5-Omni-3B's licence allows non-commercial use only. The 7B is Apache-2.0.")
    environment = os.environ | vllm_settings.environment()
    vllm_settings.check_model(model, adapter)
    adapter_folder = None if adapter is None else adapter_for_vllm(adapter)

    arguments = vllm_settings.engine_arguments(model, adapter_folder)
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

    print(f"Starting vLLM at {url}. Once it says that startup is complete, judge with:")
    print(f"  {visible(shlex.join(judging))}", flush=True)
    command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", model]
    command += [*vllm_settings.as_flags(arguments), *(vllm_flags or [])]
    command += ["--host", HOST, "--port", str(port)]  # last, so that no abbreviation overrides them
    # vLLM takes this process over, so every signal reaches it and its exit status is ours.
    os.execve(sys.executable, command, environment)


def _check_flags(vllm_flags: list[str]) -> None:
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
