"""The interface of every engine, and what they all share. It knows nothing of dubs."""

import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import astuple, dataclass
from operator import add, sub
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.core.errors import DubjudgeError, visible

DEFAULT_MODEL = "Qwen/Qwen2.5-Omni-7B"
RATE_HZ = 16_000
# The model's audio tower was built for clips of up to this length, and drops the rest.
MAX_CLIP_S = 300
# A dialogue's turns, or a rubric's examples. The model's context bounds their total length.
MAX_CLIPS = 32
TOP_LOG_PROBABILITIES = 10
# The audio tower makes one token of 40 ms, and a clip with no token is an error.
_MIN_CLIP_S = 0.04
_MAX_CAUSE_CHARACTERS = 300
_OUT_OF_MEMORY = re.compile(r"out ?of ?memory|can(no|')t allocate memory|\bOOM\b", re.IGNORECASE)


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

    @property
    def clips(self) -> list[Audio]:
        return [part for part in self.parts if isinstance(part, Audio)]

    @property
    def distinct_samples(self) -> int:
        """Greedy decoding has one answer, and vLLM refuses to be asked for more."""
        return self.samples if self.temperature > 0 else 1

    def messages(self, audio_part: Callable[[Audio], dict[str, Any]]) -> list[dict[str, Any]]:
        """As chat messages. Each engine has its own way to write a clip."""
        content = [
            {"type": "text", "text": plain_text(p)} if isinstance(p, str) else audio_part(p)
            for p in self.parts
        ]
        return [
            {"role": "system", "content": plain_text(self.system)},
            {"role": "user", "content": content},
        ]


@dataclass(frozen=True)
class Token:
    text: str
    # The likeliest tokens at this step, by their text, after the grammar's mask and before the
    # temperature. Forbidden tokens are left out.
    log_probabilities: dict[str, float]

    @classmethod
    def of(cls, text: str, likeliest: Iterable[tuple[str, float]]) -> Self:
        """Adds up tokens that share a text, as all parts of characters do."""
        by_text: dict[str, float] = {}
        for other, log_probability in likeliest:
            by_text[other] = float(np.logaddexp(by_text.get(other, -np.inf), log_probability))
        return cls(text, by_text)


@dataclass(frozen=True)
class Answer:
    text: str
    is_complete: bool  # False if it was cut at the token limit
    tokens: tuple[Token, ...] = ()  # empty if the engine gave none


FutureAnswers = Future[tuple[Answer, ...]]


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

    def submit(self, request: Request) -> FutureAnswers:
        """Returns at once, from any thread. The future gives `request.samples` answers.

        It fails with `GenerationError`, or with `ModelError` once the engine is beyond use.
        """
        ...

    def close(self) -> None:
        """Free the model or the connections. Safe to call twice."""
        ...


@dataclass(frozen=True)
class Usage:
    """Tokens as a server reported them. The difference of two counts is what was used between."""

    input_tokens: int = 0  # text and audio
    output_tokens: int = 0  # answers, and any reasoning before them
    requests: int = 0
    uncounted_requests: int = 0  # of those, the ones that the server gave no count for

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(*map(sub, astuple(self), astuple(other)))

    def __str__(self) -> str:
        requests = f"{self.requests:,} request{'' if self.requests == 1 else 's'}"
        if self.requests and self.uncounted_requests == self.requests:
            return f"{requests}, whose tokens the server did not count"
        counted = f"{self.input_tokens:,} tokens in and {self.output_tokens:,} out, in {requests}"
        if self.uncounted_requests:
            return f"at least {counted} (the server did not count {self.uncounted_requests:,})"
        return counted


@runtime_checkable
class _Metered(Protocol):
    @property
    def usage(self) -> Usage: ...


def usage_of(engine: Engine) -> Usage | None:
    """All that the engine has used so far, warm-up included. None if it keeps no count."""
    return engine.usage if isinstance(engine, _Metered) else None


def check_clips(clips: Sequence[Audio]) -> None:
    """Refuse audio that the model would not hear whole."""
    if len(clips) > MAX_CLIPS:
        raise GenerationError(f"A request holds at most {MAX_CLIPS} clips, not {len(clips)}.")
    for length_s in (len(clip.samples_16k) / RATE_HZ for clip in clips):
        if not _MIN_CLIP_S <= length_s <= MAX_CLIP_S:
            raise GenerationError(
                f"The model hears clips of {_MIN_CLIP_S} to {MAX_CLIP_S} s, not {length_s:.2f} s."
            )


def plain_text(text: str) -> str:
    """Break up anything like `<|im_end|>`, which the tokenizer would obey instead of read."""
    return text.replace("<|", "< |")


def is_out_of_memory(cause: str) -> bool:
    return _OUT_OF_MEMORY.search(cause) is not None


def one_line(cause: object) -> str:
    """A library's or a server's words, fit to end a message."""
    line = " ".join(str(cause).split()).rstrip(".") or type(cause).__name__
    if len(line) > _MAX_CAUSE_CHARACTERS:
        line = line[:_MAX_CAUSE_CHARACTERS] + "…"
    return visible(line)


def cause_of(error: Exception) -> str:
    if isinstance(error, MemoryError) or is_out_of_memory(str(error)):
        return f"too little memory ({one_line(error)})"
    return one_line(error)


def failed(error: DubjudgeError) -> FutureAnswers:
    future: FutureAnswers = Future()
    future.set_exception(error)
    return future
