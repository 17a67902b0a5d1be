"""Checkpoints on disk: the thinker's files, a reward head among them, and `training.json`."""

import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from dubjudge.core.errors import InputError, ModelError
from dubjudge.core.files import printable
from dubjudge.core.record import Record

RECORD_FILE = "training.json"
HEAD = "score_head.weight"
# What the model was trained under. It opens each conversation that has no system turn.
SYSTEM_PROMPT_FILE = "system_prompt.txt"
_ARCHITECTURE = "QwenOmniThinkerReward"
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
_DATA_FILES = ["*.json", "*.jinja", "*.txt"]


# These make speech, which no judge does.
_SPEAKING_WEIGHTS = ("talker.", "token2wav.")
_COPIED = (
    "added_tokens.json",
    "chat_template.*",
    "generation_config.json",
    "merges.txt",
    "*processor_config.json",
    "special_tokens_map.json",
    "tokenizer*.json",
    "vocab.json",
)
# The start of a name depends on the class that was saved, and on the version of transformers.
_OUTER_PREFIX = re.compile(r"^(thinker\.)?(model\.(?=audio_tower\.|visual\.))?")


class TrainingRecord(Record):
    """What judging must know of a result of `dubjudge train`.

    `rubric` is null for dubs. `hints` is false if its prompts could have held measurements, and
    none did. `prompt` is the version of the prompts on dubs.
    """

    schema_version: Literal[1] = 1
    kind: Literal["lora", "checkpoint", "reward"]
    base: str
    rubric: str | None
    hints: bool
    prompt: str = "v1"  # records were written without it while there was no other


def read_training_record(folder: str | Path | None) -> TrainingRecord | None:
    """None for a hub name, a served name or another tool's folder."""
    if folder is None or not os.path.isfile(file := Path(folder, RECORD_FILE)):  # noqa: PTH113
        return None
    try:
        return TrainingRecord.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        raise ModelError(f"{printable(file)} is damaged, or is from a later release.") from None


def model_and_adapter(model: str | None, adapter: str | None) -> tuple[str | None, str | None]:
    """What an engine loads, whether a result was named as the model or as the adapter.

    A LoRA brings its base. No engine takes audio weights in an adapter, so a result that has
    them is a whole checkpoint.
    """
    if adapter is None and (named := read_training_record(model)) and named.kind == "lora":
        return named.base, model
    if adapter is None or (trained := read_training_record(adapter)) is None:
        return model, adapter
    is_other_base = model is not None and stable_name(model) != trained.base
    if trained.kind != "lora":
        if is_other_base:
            raise InputError(f"{printable(adapter)} is a whole checkpoint; name no other model.")
        return stable_name(adapter), None
    if is_other_base:  # only a warning, as the base may have been moved or downloaded
        message = f"{adapter} was trained on {trained.base}, and fits {model} only if it is a copy."
        print(printable(message), file=sys.stderr)
    return model or trained.base, adapter


def stable_name(model: str) -> str:
    """A hub name as it is, and a folder as it is known from any other."""
    return os.path.realpath(model) if os.path.isdir(model) else model  # noqa: PTH112


def check_folder(model: str) -> None:
    if is_path(model) and not (Path(model) / "config.json").is_file():
        raise ModelError(f"Could not load {printable(model)}: it is not a folder with config.json.")


def is_reward_checkpoint(name_or_folder: str | Path) -> bool:
    """Whether it holds a reward head, by its list of weights or its hub name. Works offline."""
    name = str(name_or_folder)
    try:
        if is_path(name):
            return _holds_a_head(Path(name))
        if is_sdiareward(name):
            return True
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(name, "config.json")
        return isinstance(config, str) and _holds_a_head(Path(config).parent)
    except (ModelError, OSError, ValueError):  # whichever engine loads it will say what is wrong
        return False


def is_sdiareward(name_or_folder: str) -> bool:
    return Path(name_or_folder).name.lower().startswith("sdiareward")


def checkpoint_folder(name_or_folder: str, *, weights: bool = True) -> Path:
    """The folder itself, or a download that holds neither code nor pickles."""
    if is_path(name_or_folder):
        if not Path(name_or_folder).is_dir():
            raise ModelError("it is not a folder")
        return Path(name_or_folder)
    from huggingface_hub import snapshot_download

    wanted = [*_DATA_FILES, "*.safetensors"] if weights else _DATA_FILES
    return Path(snapshot_download(name_or_folder, allow_patterns=wanted, ignore_patterns="*/*"))


def weight_files(folder: Path) -> list[Path]:
    if (folder / _WEIGHTS).is_file():
        return [folder / _WEIGHTS]
    if not (folder / _INDEX).is_file():
        raise ModelError(f"it has no {_WEIGHTS} or {_INDEX}, and only safetensors are read")
    shards = read_json(folder / _INDEX).get("weight_map")
    if not isinstance(shards, dict):
        raise ModelError(f"{_INDEX} has no `weight_map`")
    names = sorted(set(map(str, shards.values())))
    for name in names:
        if Path(name).name != name or not (folder / name).is_file():
            raise ModelError(f"the shard {printable(name)} is not in its folder")
    return [folder / name for name in names]


def read_header(file: Path) -> dict[str, Any]:
    """Each tensor's `shape` and `data_offsets` by its name, with no need of torch."""
    with file.open("rb") as opened:
        size = int.from_bytes(opened.read(8), "little")
        header = _parsed(opened.read(size) if size < _MAX_HEADER_BYTES else b"")
    if header is None:
        raise ModelError(f"{printable(file.name)} is not a safetensors file")
    return {name: entry for name, entry in header.items() if name != "__metadata__"}


def read_json(file: Path) -> dict[str, Any]:
    if (parsed := _parsed(file.read_bytes())) is None:
        raise ModelError(f"{printable(file.name)} is not a JSON object")
    return parsed


def read_system_prompt(folder: Path) -> str | None:
    file = folder / SYSTEM_PROMPT_FILE
    return file.read_text(encoding="utf-8") if file.is_file() else None


def head_digest(folder: Path) -> str | None:
    """Twelve hexadecimal digits that change with the head or the prompt, as any training does."""
    try:
        for file in weight_files(folder):
            if entry := read_header(file).get(HEAD):
                start, end = entry["data_offsets"]
                with file.open("rb") as opened:
                    opened.seek(8 + int.from_bytes(opened.read(8), "little") + start)
                    head = opened.read(min(end - start, _MAX_HEADER_BYTES))
                prompt = read_system_prompt(folder) or ""
                return hashlib.sha256(head + prompt.encode()).hexdigest()[:12]
    except (ModelError, OSError, ValueError, KeyError, TypeError):  # loading will name the cause
        pass
    return None


def own_name(saved_name: str) -> str:
    """A saved tensor's name from `audio_tower`, `model` or a head on."""
    return _OUTER_PREFIX.sub("", saved_name).replace("model.language_model.", "model.")


def write_checkpoint(
    base: str, folder: Path, update: Callable[[str, Any], Any], added: Mapping[str, Any]
) -> None:
    """The base's files, a shard at a time, so that whatever loads the base loads these.

    `update` gets each tensor with its `own_name`, and gives the tensor to store.
    """
    from safetensors.torch import load_file, save_file

    source = checkpoint_folder(base)
    shards, size_bytes = weight_files(source), 0
    weight_map: dict[str, str] = {}
    for shard in shards:
        tensors = {
            name: update(own_name(name), tensor).to(tensor.dtype).contiguous()
            for name, tensor in load_file(shard).items()
            if not name.startswith(_SPEAKING_WEIGHTS)
        }
        tensors |= added if shard == shards[0] else {}
        if tensors:
            save_file(tensors, folder / shard.name, metadata={"format": "pt"})
        weight_map |= dict.fromkeys(tensors, shard.name)
        size_bytes += sum(tensor.nbytes for tensor in tensors.values())
    if shards[0].name != _WEIGHTS:
        index = {"metadata": {"total_size": size_bytes}, "weight_map": weight_map}
        (folder / _INDEX).write_text(json.dumps(index, indent=2))
    for file in (file for pattern in _COPIED for file in source.glob(pattern)):
        shutil.copyfile(file, folder / file.name)
    config = read_json(source / "config.json")
    if "thinker_config" in config:
        config["enable_audio_output"] = False
    (folder / "config.json").write_text(json.dumps(config, indent=2))


def is_path(name: str) -> bool:
    return Path(name).is_absolute() or name.startswith(".") or Path(name).exists()


def _holds_a_head(folder: Path) -> bool:
    config = folder / "config.json"
    if config.is_file() and read_json(config).get("architectures") == [_ARCHITECTURE]:
        return True
    return any(HEAD in read_header(file) for file in weight_files(folder))


def _parsed(data: bytes) -> dict[str, Any] | None:
    try:
        parsed = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None
