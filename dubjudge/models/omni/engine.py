"""The one interface that every engine has. It knows nothing of dubs or verdicts."""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol

from dubjudge.audio.clip import Samples
from dubjudge.core.errors import DubjudgeError

DEFAULT_MODEL = "Qwen/Qwen2.5-Omni-7B"
RATE_HZ = 16_000
# The model's audio tower was built for clips of up to this length, and drops the rest.
MAX_CLIP_S = 300
# A dialogue's turns, or a rubric's examples. The model's context bounds their total length.
MAX_CLIPS = 32
TOP_LOG_PROBABILITIES = 10


class GenerationError(DubjudgeError):
    """One request failed, after any retries that could help. Other requests may still succeed."""


@dataclass(frozen=True, eq=False)
class Audio:
    samples_16k: Samples


@dataclass(frozen=True)
class Request:
    """A system message and one user turn. Each `Audio` takes its place among the texts."""

    system: str
    parts: tuple[str | Audio, ...]
    schema: str | None  # JSON Schema that the answer is held to; None decodes freely
    max_tokens: int
    samples: int = 1
    temperature: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Token:
    text: str
    # The likeliest tokens at this step, by their text, after the grammar's mask and before the
    # temperature. Forbidden tokens are left out.
    log_probabilities: dict[str, float]


@dataclass(frozen=True)
class Answer:
    text: str
    is_complete: bool  # False if it was cut at the token limit
    tokens: tuple[Token, ...] = ()  # empty if the engine gave none


class Engine(Protocol):
    """Cheap to construct: the model loads, or the server is first called, in `warm_up`."""

    @property
    def signature(self) -> str:
        """The engine, model and adapter. Never a key or a password."""
        ...

    @property
    def concurrency(self) -> int:
        """How many requests at once keep it full."""
        ...

    def warm_up(self, schema: str | None) -> None:
        """Load, and compile this grammar, once each. Raises `ModelError` if nothing can run."""
        ...

    def submit(self, request: Request) -> "Future[tuple[Answer, ...]]":
        """Returns at once, from any thread. The future gives `request.samples` answers.

        It fails with `GenerationError`, or with `ModelError` once the engine is beyond use.
        """
        ...

    def close(self) -> None:
        """Free the model or the connections. Safe to call twice."""
        ...
