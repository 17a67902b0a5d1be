"""Decoded mono audio at its own rate."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.spans import Seconds, Span

Samples = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Clip:
    """Mono samples scaled to ±1. `name` is how messages refer to it."""

    samples: Samples
    rate_hz: int
    name: str = "audio"
    # Where it holds speech, if the track that it was cut from shows that better than it does.
    speech: tuple[Span, ...] | None = None
    # How many audio streams its file has. Only one was read.
    stream_count: int = 1
    # The sound as it was delivered, if `samples` is only its dialogue.
    mix: Samples | None = None

    @property
    def as_delivered(self) -> Samples:
        return self.samples if self.mix is None else self.mix

    @property
    def duration_s(self) -> Seconds:
        return len(self.samples) / self.rate_hz

    @cached_property
    def digest(self) -> str:
        """Names the sound itself, whatever container it came in."""
        digest = hashlib.blake2b(str(self.rate_hz).encode(), digest_size=16)
        digest.update(self.samples.tobytes())
        if self.mix is not None:
            digest.update(self.mix.tobytes())
        if self.speech is not None:
            digest.update(repr([tuple(span) for span in self.speech]).encode())
        return digest.hexdigest()
