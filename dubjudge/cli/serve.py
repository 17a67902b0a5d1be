"""`dubjudge serve`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dubjudge.cli.output import Exit, warn
from dubjudge.core.errors import visible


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
    from dubjudge.api.serve import prepare_server

    launch = prepare_server(model, adapter, port, vllm_flags or [], warn)
    print(f"Starting vLLM at {launch.url}. Once it says that startup is complete, judge with:")
    print(f"  {visible(shlex.join(launch.judging_command))}", flush=True)
    # vLLM takes this process over, so every signal reaches it and its exit status is ours.
    os.execve(sys.executable, launch.command, launch.environment)
