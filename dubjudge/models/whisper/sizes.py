"""The sizes of Whisper that are used, and where each runs."""

import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from dubjudge.models.conversion import Checkpoint, download
from dubjudge.models.store import FetchedModel
from dubjudge.models.whisper.graphs import SETTINGS_FILES, write_graphs
from dubjudge.models.whisper.network import Network
from dubjudge.models.whisper.on_cpu import CpuNetwork

Device = Literal["cpu", "cuda"]


@dataclass(frozen=True)
class Size:
    name: str
    revision: str
    licence: str
    size_mb: int
    role: str
    # Under this, errors climb quickly. The full window is no more accurate.
    min_window_s: int = 10

    def model(self, device: Device) -> FetchedModel:
        build, form = (self._convert, "onnx-int8") if device == "cpu" else (self._keep, "float")
        folder_name = f"whisper-{self.name}-{self.revision[:7]}-{form}"
        return FetchedModel(
            self.role, self._repository, self.licence, self.size_mb, folder_name, build
        )

    @property
    def _repository(self) -> str:
        return f"openai/whisper-{self.name}"

    def _convert(self, scratch: Path, folder: Path) -> None:
        write_graphs(self._download(scratch), folder)

    def _keep(self, scratch: Path, folder: Path) -> None:
        shutil.move(self._download(scratch).folder, folder)

    def _download(self, scratch: Path) -> Checkpoint:
        return download(self._repository, self.revision, scratch / "checkpoint", *SETTINGS_FILES)


WORDS = "transcript and language"
BASE = Size("base", "e37978b90ca9030d5170a5c07aadb050351a65bb", "Apache-2.0", 290, WORDS)
SMALL = Size(
    "small",
    "973afd24965f72e36ca33b3055d56a652f456b4d",
    "Apache-2.0",
    970,
    "transcript, language, emotion and accent",
)
# In any window but the full one, it stops early or loops.
TURBO = Size("large-v3-turbo", "41f01f3fe87f28c78e2fbf8b568835947dd65ed9", "MIT", 1620, WORDS, 30)


@cache
def open_network(size: Size, device: Device) -> Network:
    if device == "cpu":
        return CpuNetwork(size.model(device), size.min_window_s)
    from dubjudge.models.whisper.on_torch import TorchNetwork

    return size.model(device).load(lambda folder: TorchNetwork(folder, device, size.min_window_s))
