"""How vLLM is set up, the same in this process and under `dubjudge serve`."""

import json
import os
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from dubjudge.core.errors import ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni.adapters import adapter_rank, read_adapter
from dubjudge.models.omni.checkpoints import check_folder, is_path
from dubjudge.models.omni.engine import MAX_CLIP_S, MAX_CLIPS, one_line

AUDIO_TOKENS_PER_S = 25
# The only values that vLLM's `max_lora_rank` takes.
LORA_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)


def is_on_cpu() -> bool:
    """vLLM's own rule for choosing its CPU platform, without the seconds that its import takes."""
    try:
        version = metadata.version("vllm")
    except metadata.PackageNotFoundError:
        raise ModelError("vLLM is not installed. Run: pip install 'dubjudge[vllm]'") from None
    is_chosen = os.environ.get("VLLM_TARGET_DEVICE") == "cpu"
    return "cpu" in version or is_chosen or sys.platform == "darwin"


def check_model(model: str, adapter: Path | None) -> None:
    """Refuse at once, and in one line, what vLLM would refuse after a minute or get wrong."""
    from huggingface_hub import hf_hub_download

    refusal = f"Could not load {printable(model)}"
    check_folder(model)
    try:
        config = Path(model, "config.json")
        if not is_path(model):
            config = Path(hf_hub_download(model, "config.json"))
        settings = json.loads(config.read_bytes())
        kind = settings.get("model_type")
    except Exception as error:  # the hub's errors share no type with a damaged file's
        raise ModelError(f"{refusal}: {one_line(error)}.") from error
    if kind != "qwen2_5_omni":
        raise ModelError(f"{refusal}: it is a {one_line(kind)} model, and vLLM needs qwen2_5_omni.")
    if adapter is not None:
        _check_fit(adapter, model, settings["thinker_config"]["text_config"])


def engine_arguments(model: str, adapter_folder: Path | None) -> dict[str, Any]:
    """Keywords for vLLM's `EngineArgs`. The context length is left at the model's own."""
    arguments: dict[str, Any] = {
        "model": model,
        "dtype": "bfloat16",
        "structured_outputs_config": {"backend": "outlines"},
        "limit_mm_per_prompt": {"audio": MAX_CLIPS, "image": 0, "video": 0},
        "enable_prefix_caching": True,
        # This also sizes the audio tower's cache. vLLM assumes clips of 30 s, and refuses one
        # that the cache cannot hold; it can hold one of full length and the start of the next.
        "max_num_batched_tokens": (MAX_CLIP_S + 30) * AUDIO_TOKENS_PER_S,
        # A checkpoint's own top-k or repetition penalty would bend the votes.
        "generation_config": "vllm",
    }
    if adapter_folder is not None:
        arguments |= {"enable_lora": True, "max_lora_rank": _lora_rank(adapter_folder)}
    if is_on_cpu():
        # Few processors compute in bfloat16, and compiling the model there takes minutes.
        arguments |= {"dtype": "float32", "enforce_eager": True}
    return arguments


def as_flags(arguments: dict[str, Any]) -> list[str]:
    """The same arguments for vLLM's command line."""
    flags = []
    for name, value in arguments.items():
        flags.append("--" + name.replace("_", "-"))
        if value is not True:
            flags.append(value if isinstance(value, str) else json.dumps(value))
    return flags


def environment() -> dict[str, str]:
    """The variables to add to this process's. The user's own win, except over privacy."""
    defaults = {
        # vLLM gives up on a grammar after 5 s, about what ours takes with Qwen's vocabulary.
        "VLLM_REGEX_COMPILATION_TIMEOUT_S": "300",
        "VLLM_LOGGING_STREAM": "ext://sys.stderr",
        "VLLM_HOST_IP": "127.0.0.1",
    }
    if sys.platform == "linux":
        defaults["GLOO_SOCKET_IFNAME"] = "lo"
    if is_on_cpu():
        defaults |= {
            # In GiB, enough for one full context. Left unset, vLLM takes nearly all the memory.
            "VLLM_CPU_KVCACHE_SPACE": "4",
            # The acoustic models share these cores. Unbound, the model needs no process of its own.
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        }
    privacy = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    return {name: value for name, value in defaults.items() if name not in os.environ} | privacy


def _check_fit(adapter: Path, model: str, text_config: dict[str, Any]) -> None:
    """vLLM pads matrices that are too small, and skips layers that the model lacks."""
    for module, (a, b) in read_adapter(adapter).matrices.items():
        hidden_size = b.shape[0] if module.endswith(("o_proj", "down_proj")) else a.shape[1]
        layer = int(module.split(".")[1])
        if hidden_size != text_config["hidden_size"] or layer >= text_config["num_hidden_layers"]:
            raise ModelError(
                f"The adapter {printable(adapter)} is not for {printable(model)}: "
                f"it has no {module} of that size."
            )


def _lora_rank(adapter_folder: Path) -> int:
    rank = adapter_rank(adapter_folder)
    if rank > LORA_RANKS[-1]:
        raise ModelError(f"The adapter's rank is {rank}, and vLLM takes {LORA_RANKS[-1]} at most.")
    return min(allowed for allowed in LORA_RANKS if allowed >= rank)
