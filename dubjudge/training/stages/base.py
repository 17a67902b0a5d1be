"""What every stage does, and what those that learn from their own answers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import torch

from dubjudge.core.errors import InputError
from dubjudge.judges.omni.prompt import Prompt
from dubjudge.models.omni.thinker import Encoded, Encoder
from dubjudge.training.corpus import Question, conversation_of
from dubjudge.training.network import EpochCache, Network, Tensor
from dubjudge.training.sampling import Rollout, Sampler
from dubjudge.training.settings import SamplingSettings, Settings

AnyExample = TypeVar("AnyExample")
AnySettings = TypeVar("AnySettings", bound=Settings)
AnySampling = TypeVar("AnySampling", bound=SamplingSettings)
Element = TypeVar("Element")
Figures = dict[str, float]


@dataclass(frozen=True)
class Work:
    """One process's share of a step, in as many parts as memory needs.

    Each part gives a sum. The step's loss is all processes' sums over all their weights.
    """

    parts: Sequence[Callable[[], Tensor]]
    weight: float
    figures: Figures = field(default_factory=dict)


class Stage(ABC, Generic[AnyExample, AnySettings]):
    """Says what a batch costs. It can check examples before `start` gives it a network."""

    network: Network
    # Why an example does not suit it, and what to do if none does.
    unsuited = ""
    advice = ""
    # The likely cause, if no step has a gradient.
    if_idle = ""

    def __init__(self, settings: AnySettings, encoder: Encoder) -> None:
        self.settings, self.encoder = settings, encoder
        self._encoded: EpochCache[AnyExample, Sequence[Encoded]] = EpochCache()

    def suits(self, example: AnyExample) -> bool:
        return True

    def start(self, network: Network, examples: Sequence[AnyExample]) -> None:
        """Take the network and the training examples, before any checkpoint is restored."""
        self.network = network

    def length_of(self, example: AnyExample) -> int:
        """Its length in tokens. Decodes the audio, and raises `DubjudgeError` for a bad example."""
        length = max(len(each.token_ids) for each in self.encoded(example))
        length += self.answer_length(example)
        if length > self.encoder.max_tokens:
            raise InputError(
                f"with its answer it takes {length} tokens, and the model reads at most "
                f"{self.encoder.max_tokens}."
            )
        return length

    def encoded(self, example: AnyExample) -> Sequence[Encoded]:
        if (encoded := self._encoded.get(example)) is None:
            # This may be mid-step, and audio must be decoded and measured in full precision.
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                encoded = self.encode(example)
            clip_bytes = sum(c.untyped_storage().nbytes() for each in encoded for c in each.clips)
            token_bytes = 36 * sum(len(each.token_ids) for each in encoded)  # Python's integers
            self._encoded.offer(example, encoded, clip_bytes + token_bytes)
        return encoded

    def answer_length(self, example: AnyExample) -> int:
        return 0

    def encode_prompt(self, prompt: Prompt) -> Encoded:
        return self.encoder.encode(conversation_of(prompt), opens_answer=True)

    def micro_batches(self, items: Sequence[Element]) -> Iterator[Sequence[Element]]:
        return _in_runs(items, self.settings.micro_batch_size)

    @abstractmethod
    def encode(self, example: AnyExample) -> Sequence[Encoded]: ...

    @abstractmethod
    def prepare(self, examples: Sequence[AnyExample], seed: int) -> Work:
        """One step's loss on these examples. This runs without gradients, and its parts with."""

    @abstractmethod
    def evaluate(self, examples: Sequence[AnyExample], seed: int) -> list[Figures]:
        """The figures of each held-out example."""


def _in_runs(items: Sequence[Element], size: int) -> Iterator[Sequence[Element]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def means(rows: Sequence[Figures]) -> Figures:
    """The mean of each figure, over the rows that have it."""
    names = dict.fromkeys(name for row in rows for name in row)
    columns: dict[str, Any] = {name: [r[name] for r in rows if name in r] for name in names}
    return {name: sum(column) / len(column) for name, column in columns.items()}


class Group(NamedTuple):
    question: Question
    rollouts: Sequence[Rollout]


class OnPolicy(Stage[Question, AnySampling]):
    """A stage that learns from the model's own answers."""

    def start(self, network: Network, examples: Sequence[Question]) -> None:
        super().start(network, examples)
        self._sampler = Sampler(network, self.encoder.tokenizer, self.settings)

    def encode(self, example: Question) -> Sequence[Encoded]:
        return [self.encode_prompt(example.prompt())]

    def answer_length(self, example: Question) -> int:
        return self.settings.max_tokens

    def sample(self, questions: Sequence[Question], count: int, seed: int) -> list[Group]:
        groups: list[Group] = []
        draws = torch.Generator().manual_seed(seed)
        for run in _in_runs(questions, max(1, self.settings.rollout_batch_size // count)):
            prompts = [self.encoded(question)[0] for question in run]
            schemas = [question.schema for question in run]
            groups += map(Group, run, self._sampler.draw(prompts, schemas, count, draws))
        return groups

    def text_of(self, rollout: Rollout) -> str:
        return self.encoder.tokenizer.decode(
            rollout.token_ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def states_of(self, network: Network, groups: Sequence[Group], prompt: int = 0) -> Tensor:
        """`prompt` is which of each question's encoded prompts the network reads."""
        prompts = [self.encoded(group.question)[prompt] for group in groups]
        return network.answer_states(prompts, [[r.token_ids for r in g.rollouts] for g in groups])


def rollouts_of(groups: Sequence[Group]) -> list[Rollout]:
    return [rollout for group in groups for rollout in group.rollouts]
