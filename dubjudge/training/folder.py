"""A run's folder: what it was started with, its checkpoints and its curves."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.models.omni.checkpoints import RECORD_FILE
from dubjudge.training.settings import FREE_ON_RESUMING

FORMAT_VERSION = 1
_RUN, CURVES, DEV_ROWS = "run.json", "curves.jsonl", "dev.jsonl"


class RunFolder:
    """`run` is all that decides the result. A folder that holds anything else is refused."""

    def __init__(self, path: Path, run: Mapping[str, Any]) -> None:
        self.path, self.checkpoints = path, path / "checkpoints"
        self.run = {"schema_version": FORMAT_VERSION, **run}
        if (path / _RUN).is_file():
            self._check_same_run()
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{printable(path)} is not an empty folder; choose another --out.")

    @property
    def is_trained(self) -> bool:
        return (self.path / RECORD_FILE).is_file()

    def last_checkpoint(self) -> tuple[int, Path | None]:
        """With its step. The Trainer writes its state last, so one that lacks it was cut short."""
        whole = []
        for file in self.checkpoints.glob("checkpoint-*/trainer_state.json"):
            try:
                whole.append((json.loads(file.read_bytes())["global_step"], file.parent))
            except ValueError:
                continue
        return max(whole, default=(0, None))

    def begin(self, step: int) -> None:
        """What was logged after this step is about to be trained again."""
        self.path.mkdir(parents=True, exist_ok=True)
        _replace(self.path / _RUN, json.dumps(self.run, indent=2))
        for name in (CURVES, DEV_ROWS):
            kept = [line for line in self.read(name) if step and line["step"] <= step]
            _replace(self.path / name, _json_lines(kept))

    def append(self, name: str, lines: Iterable[Mapping[str, Any]]) -> None:
        with (self.path / name).open("a", encoding="utf-8") as file:
            file.write(_json_lines(lines))

    def read(self, name: str) -> list[dict[str, Any]]:
        text = (self.path / name).read_text("utf-8") if (self.path / name).is_file() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]  # the last is empty, or cut

    def _check_same_run(self) -> None:
        try:
            earlier = dict(json.loads((self.path / _RUN).read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{printable(self.path / _RUN)} is damaged.") from None
        for key, value in self.run.items():
            if key not in FREE_ON_RESUMING and earlier.get(key) != value:
                raise InputError(
                    f"{printable(self.path)} holds a run whose {key} is "
                    f"{printable(earlier.get(key))}, not {printable(value)}. Repeat its command to "
                    "resume it, or choose another --out."
                )


def _json_lines(lines: Iterable[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(line) + "\n" for line in lines)


def _replace(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.part")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)
