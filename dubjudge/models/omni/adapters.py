"""LoRA adapters as peft saves them: checked, and renamed for whichever engine runs them."""

import hashlib
import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dubjudge.core.errors import ModelError
from dubjudge.core.files import printable
from dubjudge.models.omni.engine import one_line
from dubjudge.models.store import cache_folder

_CONFIG = "adapter_config.json"
_WEIGHTS = "adapter_model.safetensors"
# The start of a key depends on the class that was trained, and on the version of transformers.
_KEY = re.compile(
    r"base_model\.model\.(?:thinker\.)?model\.(?:language_model\.)?"
    r"(layers\.\d+\.(?:self_attn\.[qkvo]|mlp\.(?:gate|up|down))_proj)\.lora_([AB])\.weight"
)
# vLLM loads keys with any other start without complaint, and then applies none of them.
_VLLM_PREFIX = "base_model.model.thinker.model."
# With any of these, an adapter is more than pairs of matrices that share one scale.
_UNSUPPORTED_SETTINGS = (
    "alora_invocation_tokens",
    "alpha_pattern",
    "layer_replication",
    "lora_bias",
    "modules_to_save",
    "rank_pattern",
    "use_bdlora",
    "use_dora",
    "use_qalora",
)
_STARTS_THAT_CHANGE_THE_BASE = ("pissa", "olora", "corda", "loftq")


@dataclass(frozen=True)
class Lora:
    settings: dict[str, Any]  # the rank and the scale, by peft's names
    # The tensors A and B of each module, by its name from "layers" on.
    matrices: dict[str, tuple[Any, Any]]


def adapter_rank(folder: str | Path) -> int:
    return _read_settings(Path(folder))["r"]


def adapter_digest(folder: str | Path) -> str:
    """Twelve hexadecimal digits that change with the weights or their scale."""
    folder = Path(folder)
    digest = hashlib.sha256(json.dumps(_read_settings(folder)).encode())
    try:
        with (folder / _WEIGHTS).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise _refusal(folder, f"{_WEIGHTS} cannot be read ({error.strerror})") from error
    return digest.hexdigest()[:12]


def local_signature(engine: str, model: str, adapter: Path | None) -> str:
    """The signature of an engine that loads the weights itself."""
    lora = "" if adapter is None else f"+{adapter.resolve().name}@{adapter_digest(adapter)}"
    return f"{engine}:{model}{lora}"


def adapter_for_vllm(folder: str | Path) -> Path:
    """A cached copy, named by its digest, with the keys that vLLM applies."""
    copy = cache_folder() / "adapters" / adapter_digest(folder)
    if not copy.is_dir():
        lora = read_adapter(folder)
        try:
            _write_for_vllm(lora, copy)
        except Exception as error:  # safetensors has its own error for a full disk
            if not copy.is_dir():  # or else another process got there first
                cause = f"it could not be copied to {copy.parent}: {one_line(error)}"
                raise _refusal(Path(folder), cause) from error
    return copy


def read_adapter(folder: str | Path) -> Lora:
    """Refuses an adapter of which any part would be ignored, or that would change nothing."""
    folder = Path(folder)
    settings = _read_settings(folder)
    halves: dict[str, dict[str, Any]] = {}
    for key, tensor in _read_tensors(folder).items():
        if (match := _KEY.fullmatch(key)) is None:
            raise _refusal(
                folder,
                f"{printable(key)} would be ignored; only the attention and MLP projections "
                "of the thinker's language model can be adapted",
            )
        halves.setdefault(match[1], {})[match[2]] = tensor
    for module, pair in halves.items():
        if len(pair) != 2 or not pair["A"].shape[:-1] == pair["B"].shape[1:] == (settings["r"],):
            raise _refusal(folder, f"{module} lacks a pair of matrices of rank {settings['r']}")
        if not all(tensor.isfinite().all() for tensor in pair.values()):
            raise _refusal(folder, f"{module} has weights that are not finite")
    matrices = {module: (pair["A"], pair["B"]) for module, pair in halves.items()}
    if not settings["lora_alpha"] or not any(a.any() and b.any() for a, b in matrices.values()):
        raise _refusal(folder, "its weights are absent or zero, so it would change nothing")
    return Lora(settings, matrices)


def _read_settings(folder: Path) -> dict[str, Any]:
    if not folder.is_dir():
        raise _refusal(folder, "no such folder")
    try:
        config = json.loads((folder / _CONFIG).read_bytes())
    except OSError as error:
        raise _refusal(folder, f"{_CONFIG} cannot be read ({error.strerror})") from error
    except ValueError as error:
        raise _refusal(folder, f"{_CONFIG} is not JSON") from error
    if not isinstance(config, dict) or config.get("peft_type") != "LORA":
        raise _refusal(folder, f"{_CONFIG} does not describe a LoRA")
    rank, alpha = config.get("r"), config.get("lora_alpha")
    if not (isinstance(rank, int) and rank > 0 and isinstance(alpha, int | float)):
        raise _refusal(folder, f"{_CONFIG} needs a positive `r` and a number for `lora_alpha`")
    for setting in _UNSUPPORTED_SETTINGS:
        if config.get(setting):
            raise _refusal(folder, f"`{setting}` is not supported")
    if str(config.get("init_lora_weights")).lower().startswith(_STARTS_THAT_CHANGE_THE_BASE):
        raise _refusal(folder, "its `init_lora_weights` changed the base model's own weights")
    return {"r": rank, "lora_alpha": alpha, "use_rslora": bool(config.get("use_rslora"))}


def _read_tensors(folder: Path) -> dict[str, Any]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    try:
        return load_file(folder / _WEIGHTS)
    except (OSError, SafetensorError) as error:
        raise _refusal(folder, f"{_WEIGHTS} cannot be read ({one_line(error)})") from error


def write_adapter(lora: Lora, folder: Path) -> None:
    """Save a LoRA with the keys that vLLM applies, which every other engine here reads too."""
    from safetensors.torch import save_file

    tensors = {
        f"{_VLLM_PREFIX}{module}.lora_{half}.weight": tensor
        for module, pair in lora.matrices.items()
        for half, tensor in zip("AB", pair, strict=True)
    }
    targets = sorted({module.rpartition(".")[2] for module in lora.matrices})
    config = {"peft_type": "LORA", **lora.settings, "target_modules": targets}
    save_file(tensors, folder / _WEIGHTS, metadata={"format": "pt"})
    (folder / _CONFIG).write_text(json.dumps(config, indent=2))


def _write_for_vllm(lora: Lora, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    # The copy appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:
        built = Path(scratch) / "built"
        built.mkdir()
        write_adapter(lora, built)
        built.rename(copy)


def _refusal(folder: Path, cause: str) -> ModelError:
    return ModelError(f"Cannot use the adapter {printable(folder)}: {cause}.")
