"""A reward checkpoint's files: the thinker as transformers saves it, and `score_head.weight`."""

import hashlib
import json
from pathlib import Path
from typing import Any

from dubjudge.core.errors import ModelError
from dubjudge.core.files import printable

HEAD = "score_head.weight"
# What the model was trained under. It opens each conversation that has no system turn.
SYSTEM_PROMPT_FILE = "system_prompt.txt"

_ARCHITECTURE = "QwenOmniThinkerReward"
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_MAX_HEADER_BYTES = 100_000_000  # the format's own limit
_DATA_FILES = ["*.json", "*.jinja", "*.txt"]


def is_reward_checkpoint(name_or_folder: str | Path) -> bool:
    """Told from a folder's listing of weights, or from a hub name. It never uses the network."""
    name = str(name_or_folder)
    try:
        if _is_path(name):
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
    if _is_path(name_or_folder):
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


def _is_path(name: str) -> bool:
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
