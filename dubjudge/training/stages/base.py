"""What every stage does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import torch

from dubjudge.core.errors import InputError
from dubjudge.models.omni.thinker import Encoded, Encoder
from dubjudge.training.kept import Kept
from dubjudge.training.layers import Tensor
from dubjudge.training.network import Network
from dubjudge.training.settings import Settings

Example = TypeVar("Example")
Item = TypeVar("Item")
Figures = dict[str, float]


@dataclass(frozen=True)
class Work:
    """One process's share of a step, in as many parts as memory needs.

    Each part gives a sum. The step's loss is all processes' sums over all their weights.
    """

    parts: Sequence[Callable[[], Tensor]]
    weight: float
    figures: Figures = field(default_factory=dict)


class Stage(ABC, Generic[Example]):
    """It can check examples before `start` gives it a network."""

    network: Network
    # Why an example does not suit it, and what to do if none does.
    unsuited = ""
    advice = ""
    # The likely cause, if no step has a gradient.
    if_idle = ""

    def __init__(self, settings: Settings, encoder: Encoder) -> None:
        self.encoder, self.micro_batch_size = encoder, settings.micro_batch_size
        self._encoded: Kept[Example, Sequence[Encoded]] = Kept()

    def suits(self, example: Example) -> bool:
        return True

    def start(self, network: Network, examples: Sequence[Example]) -> None:
        """Before any checkpoint is restored. `examples` are those for training."""
        self.network = network

    def length_of(self, example: Example) -> int:
        """In tokens. It decodes the audio, and raises `DubjudgeError` for a bad example."""
        length = max(len(each.token_ids) for each in self.encoded(example))
        length += self.answer_length(example)
        if length > self.encoder.max_tokens:
            raise InputError(
                f"with its answer it takes {length} tokens, and the model reads at most "
                f"{self.encoder.max_tokens}."
            )
        return length

    def encoded(self, example: Example) -> Sequence[Encoded]:
        if (encoded := self._encoded.get(example)) is None:
            # This may be mid-step, and audio must be decoded and measured in full precision.
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                encoded = self.encode(example)
            clip_bytes = sum(c.untyped_storage().nbytes() for each in encoded for c in each.clips)
            token_bytes = 36 * sum(len(each.token_ids) for each in encoded)  # Python's integers
            self._encoded.offer(example, encoded, clip_bytes + token_bytes)
        return encoded

    def answer_length(self, example: Example) -> int:
        return 0

    @abstractmethod
    def encode(self, example: Example) -> Sequence[Encoded]: ...

    @abstractmethod
    def prepare(self, examples: Sequence[Example], seed: int) -> Work:
        """It runs without gradients, and the parts with them."""

    @abstractmethod
    def evaluate(self, examples: Sequence[Example], seed: int) -> list[Figures]:
        """For each held-out example."""


def in_runs(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def means(rows: Sequence[Figures]) -> Figures:
    """Each figure over the rows that have it."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns: dict[str, Any] = {name: [r[name] for r in rows if name in r] for name in names}
    return {name: sum(column) / len(column) for name, column in columns.items()}
