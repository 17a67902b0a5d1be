"""The weights that a stage starts from."""

from pathlib import Path
from typing import NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.models.omni.adapters import adapter_rank
from dubjudge.models.omni.checkpoints import is_reward_checkpoint, model_and_adapter, stable_name
from dubjudge.models.omni.engine import DEFAULT_MODEL


class Start(NamedTuple):
    model: str
    adapter: str | None


def find_start(model: str | None, adapter: str | None) -> Start:
    """Either may name an earlier stage's result. Loads nothing."""
    model, adapter = model_and_adapter(model, adapter)
    model = stable_name(model or DEFAULT_MODEL)
    if is_reward_checkpoint(model):
        raise InputError(f"{printable(model)} is a reward head, which no stage starts from.")
    if adapter is not None:
        adapter_rank(adapter)  # it refuses a folder that holds no LoRA
    return Start(model, adapter and str(Path(adapter).resolve()))
