"""Which Whisper hears the words, and on what."""

import ctypes
import sys
from dataclasses import dataclass
from functools import cached_property

from dubjudge.core.errors import InputError
from dubjudge.models.store import FetchedModel
from dubjudge.models.whisper.network import Network
from dubjudge.models.whisper.sizes import BASE, SMALL, TURBO, Device, open_network

SIZE_OF_QUALITY = {"fast": BASE, "standard": SMALL, "best": TURBO}
DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class Hearing:
    """The emotion and accent heads were fitted on `SMALL`, so every quality uses that for them."""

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

    @property
    def words_network(self) -> Network:
        return open_network(SIZE_OF_QUALITY[self.quality], self.place)

    @property
    def heads_network(self) -> Network:
        return open_network(SMALL, self.place)

    @cached_property
    def models(self) -> tuple[FetchedModel, ...]:
        sizes = dict.fromkeys((SIZE_OF_QUALITY[self.quality], SMALL))
        return tuple(size.model(self.place) for size in sizes)

    @property
    def words_version(self) -> str:
        return self.models[0].version

    @property
    def heads_version(self) -> str:
        return self.models[-1].version

    @cached_property
    def place(self) -> Device:
        if self.device != "cpu" and _has_cuda():
            return "cuda"
        if self.device == "cuda":
            raise InputError("The device is cuda, but PyTorch finds no CUDA GPU here. Use cpu.")
        return "cpu"


def _has_cuda() -> bool:
    try:  # importing torch takes seconds, and without a driver there is no need to ask it
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return bool(torch.cuda.is_available())
