"""A folder that `dubjudge train` wrote: a LoRA, a whole checkpoint or a reward head."""

import os
import sys
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from dubjudge.core.errors import InputError, ModelError
from dubjudge.core.files import printable
from dubjudge.core.record import Record

RECORD_FILE = "training.json"


class Trained(Record):
    """What judging must know of a result. `rubric` is null for dubs.

    `hints` is false if its prompts could have held measurements, and none did.
    """

    schema_version: Literal[1] = 1
    kind: Literal["lora", "checkpoint", "reward"]
    base: str
    rubric: str | None
    hints: bool


def read_trained(folder: str | Path | None) -> Trained | None:
    """None for a hub name, a served name or another tool's folder."""
    if folder is None or not os.path.isfile(file := Path(folder, RECORD_FILE)):  # noqa: PTH113
        return None
    try:
        return Trained.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        raise ModelError(f"{printable(file)} is damaged, or is from a later release.") from None


def model_and_adapter(model: str | None, adapter: str | None) -> tuple[str | None, str | None]:
    """What an engine loads, whether a result was named as the model or as the adapter.

    A LoRA brings its base. No engine takes audio weights in an adapter, so a result that has
    them is a whole checkpoint.
    """
    if adapter is None and (named := read_trained(model)) and named.kind == "lora":
        return named.base, model
    if adapter is None or (trained := read_trained(adapter)) is None:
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
