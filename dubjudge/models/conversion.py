"""Published checkpoints, fetched and read for conversion."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHECKPOINT_FILES = ("config.json", "model.safetensors")


class Checkpoint(Mapping[str, NDArray[np.float32]]):
    """A folder's weights, each read when asked for, so that converting takes little memory."""

    def __init__(self, folder: Path) -> None:
        from safetensors import safe_open

        self.folder = folder
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self._file: Any = safe_open(folder / "model.safetensors", framework="numpy")
        self._names = frozenset(self._file.keys())  # type: ignore[no-untyped-call]

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self._names:
            raise KeyError(name)
        return self._file.get_tensor(name).astype(np.float32, copy=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def download(repository: str, revision: str, folder: Path, *other_files: str) -> Checkpoint:
    from huggingface_hub import snapshot_download

    files = [*CHECKPOINT_FILES, *other_files]
    snapshot_download(repository, revision=revision, allow_patterns=files, local_dir=folder)
    print(f"Preparing {repository}.", file=sys.stderr)
    return Checkpoint(folder)


def read_torch_weights(file: Any, key: str) -> dict[str, NDArray[np.float32]]:
    import torch

    state = torch.load(file, map_location="cpu", weights_only=True)[key]
    return {name: tensor.numpy() for name, tensor in state.items()}


def run_quietly(command: list[object]) -> None:
    """Run a program, and raise its last line of output if it fails."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        last_words = done.stderr.strip().splitlines()
        raise RuntimeError(last_words[-1] if last_words else f"exit status {done.returncode}")
