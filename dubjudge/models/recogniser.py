"""The speech recogniser: which size of Whisper each quality uses, and on which device."""

import shutil
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from dubjudge.core.errors import InputError, ModelError
from dubjudge.models.checkpoints import Checkpoint, download_from_hub
from dubjudge.models.gpu import has_nvidia_gpu, note_once, why_unusable
from dubjudge.models.store import FetchedModel
from dubjudge.models.whisper.network import WhisperNetwork
from dubjudge.models.whisper.on_cpu import SETTINGS_FILES, CpuNetwork, write_graphs

Device = Literal["cpu", "cuda"]
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class WhisperSize:
    name: str
    revision: str
    licence: str
    size_mb: int
    role: str
    # Under this, errors climb quickly. The full window is no more accurate.
    min_window_s: int = 10
    # Neighbouring frames this alike go through the later layers as one. Under it, errors climb.
    pooling_cosine: float | None = None

    def model(self, device: Device) -> FetchedModel:
        is_converted = device == "cpu"
        build, form = (self._convert, "onnx-int8-paired") if is_converted else (self._keep, "float")
        folder_name = f"whisper-{self.name}-{self.revision[:7]}-{form}"
        role = self.role if is_converted else f"{self.role}, on a GPU"
        return FetchedModel(role, self._repository, self.licence, self.size_mb, folder_name, build)

    @property
    def _repository(self) -> str:
        return f"openai/whisper-{self.name}"

    def _convert(self, scratch: Path, folder: Path) -> None:
        kept = self.model("cuda")  # the published weights, which need no second download
        write_graphs(
            Checkpoint(kept.folder) if kept.is_ready() else self._download(scratch), folder
        )

    def _keep(self, scratch: Path, folder: Path) -> None:
        shutil.move(self._download(scratch).folder, folder)

    def _download(self, scratch: Path) -> Checkpoint:
        return download_from_hub(
            self._repository, self.revision, scratch / "checkpoint", *SETTINGS_FILES
        )


_WORDS_ROLE = "transcript and language"
BASE = WhisperSize(
    "base", "e37978b90ca9030d5170a5c07aadb050351a65bb", "Apache-2.0", 290, _WORDS_ROLE
)
SMALL = WhisperSize(
    "small",
    "973afd24965f72e36ca33b3055d56a652f456b4d",
    "Apache-2.0",
    970,
    "transcript, language, emotion and accent",
    pooling_cosine=0.82,
)
# In any window but the full one, it stops early or loops.
TURBO = WhisperSize(
    "large-v3-turbo", "41f01f3fe87f28c78e2fbf8b568835947dd65ed9", "MIT", 1620, _WORDS_ROLE, 30
)
SIZE_OF_QUALITY = {"fast": BASE, "standard": SMALL, "best": TURBO}


@dataclass(frozen=True)
class RecogniserSettings:
    """The user's `quality` and `device`, and the networks that follow from them.

    The quality chooses the network that transcribes the words. The emotion and accent heads were
    fitted on `SMALL`, so every quality uses that for them.
    """

    quality: str = "standard"
    device: str = "cpu"

    def __post_init__(self) -> None:
        for name, choices in (("quality", tuple(SIZE_OF_QUALITY)), ("device", DEVICES)):
            if (given := getattr(self, name)) not in choices:
                raise InputError(f"Unknown {name} {given!r}. Use one of {', '.join(choices)}.")

    @property
    def hears_accent(self) -> bool:
        """The accent head needs all of `SMALL`'s encoder, which is what `fast` saves."""
        return self.quality != "fast"

    def knows(self, language: str) -> bool:
        """The smaller sizes translate Cantonese into Mandarin instead of writing it down."""
        return language != "yue" or self.quality == "best"

    @property
    def words_network(self) -> WhisperNetwork:
        return open_network(SIZE_OF_QUALITY[self.quality], self.chosen_device)

    @property
    def heads_network(self) -> WhisperNetwork:
        return open_network(SMALL, self.chosen_device)

    @cached_property
    def models(self) -> tuple[FetchedModel, ...]:
        return self.models_on(self.chosen_device)

    def models_on(self, device: Device) -> tuple[FetchedModel, ...]:
        sizes = dict.fromkeys((SIZE_OF_QUALITY[self.quality], SMALL))
        return tuple(size.model(device) for size in sizes)

    @property
    def words_version(self) -> str:
        return self.models[0].version

    @property
    def heads_version(self) -> str:
        return self.models[-1].version

    @cached_property
    def chosen_device(self) -> Device:
        """The usable device, unless `auto` can get only the CPU's weights, as when offline."""
        may_fall_back = (self.device, self.usable_device) == ("auto", "cuda")
        if may_fall_back and all(model.is_ready() for model in self.models_on("cpu")):
            try:
                for model in self.models_on("cuda"):
                    model.fetch()
            except ModelError:
                note_once(
                    "Whisper runs on the CPU, as its weights for the GPU could not be fetched. "
                    "With a network, run `dubjudge doctor --fetch`."
                )
                return "cpu"
        return self.usable_device

    @cached_property
    def usable_device(self) -> Device:
        """By the hardware and the libraries alone. Fetches nothing."""
        if self.device == "cpu":
            return "cpu"
        if not find_spec("torch"):
            refusal = "which needs torch: run pip install 'dubjudge[gpu]', or use cpu"
        elif not has_nvidia_gpu():
            refusal = "but there is no CUDA GPU here. Use cpu"
        elif (cause := why_unusable("cuda")) is None:
            return "cuda"
        else:
            refusal = f"but PyTorch cannot use the GPU ({cause}). Use cpu"
            if self.device == "auto":
                note_once(f"PyTorch cannot use the GPU ({cause}), so Whisper runs on the CPU.")
        if self.device == "cuda":
            raise InputError(f"The device is cuda, {refusal}.")
        return "cpu"


@cache
def open_network(size: WhisperSize, device: Device) -> WhisperNetwork:
    if device == "cpu":
        return CpuNetwork(size.model(device), size.min_window_s, size.pooling_cosine)
    import torch

    from dubjudge.models.whisper.on_torch import TorchNetwork

    try:
        return size.model(device).load(
            lambda folder: TorchNetwork(folder, device, size.min_window_s, size.pooling_cosine)
        )
    except ModelError as error:
        if isinstance(error.__cause__, torch.OutOfMemoryError):  # the files are not at fault
            raise ModelError(
                f"The GPU has too little memory free for Whisper {size.name}. Use --device cpu."
            ) from error
        raise
