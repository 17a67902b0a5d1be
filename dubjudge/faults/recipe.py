"""What a fault recipe takes and gives, and the measures of a take that recipes share."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from dubjudge.audio.clip import Samples
from dubjudge.audio.frames import level_db
from dubjudge.core.spans import Span

LOUD_RANGE_DB = 15.0


@dataclass(frozen=True)
class CleanTake:
    """An approved take, with its speech and (where known) its words placed in time."""

    samples: Samples
    rate_hz: int
    speech: tuple[Span, ...]
    words: tuple[Span, ...] = ()
    script: str | None = None
    # What some recipes take their fault from, at this take's rate.
    reference: "CleanTake | None" = None
    other_line: "CleanTake | None" = None  # by the same actor
    language: str | None = None
    numbers: tuple[tuple[Decimal, Span], ...] = ()  # the script's, and where each is said


class SyncedClips(NamedTuple):
    """The reference and the clean take, moved to start together."""

    reference: Samples
    clean: Samples


@dataclass(frozen=True)
class FaultyTake:
    """The take with its fault, at the same rate. A fault of the whole take has no span."""

    samples: Samples
    spans: tuple[Span, ...] = ()
    script: str | None = None  # where the fault is in the translation itself
    synced: SyncedClips | None = None  # where the fault shows only on a shared clock


class UnsuitableTakeError(Exception):
    """The take cannot hold this fault: it is too short, or has too few words."""


@dataclass(frozen=True)
class Recipe:
    """One way to make one kind of fault.

    `apply` takes a strength from 0 (audible if one listens for it) to 1 (gross).
    With `needs_words` the take must come with its transcript's word times, its language and
    another line by its actor. Those take Whisper; knowing where the speech is does not.
    With `needs_number` its script must hold a number.
    """

    kind: str
    name: str
    apply: Callable[[CleanTake, float, np.random.Generator], FaultyTake]
    needs_words: bool = False
    needs_number: bool = False


def between(mild: float, gross: float, strength: float) -> float:
    """The value for this strength, on a logarithmic scale."""
    return float(mild * (gross / mild) ** strength)


def speech_extent(take: CleanTake) -> Span:
    if not take.speech:
        raise UnsuitableTakeError("The take holds no speech.")
    return Span(take.speech[0].start_s, take.speech[-1].end_s)


def needed(take: CleanTake | None) -> CleanTake:
    """A take's `reference` or `other_line`, for a recipe that cannot do without it."""
    if take is None:
        raise UnsuitableTakeError("There is no other recording to make the fault with.")
    return take


def loud_db(take: CleanTake) -> np.floating:
    """The level of the stressed vowels."""
    levels = level_db(take.samples, take.rate_hz, 0.03, 0.01)
    return levels[levels > levels.max() - LOUD_RANGE_DB].mean()


def loud_rms(take: CleanTake) -> float:
    return float(10 ** (loud_db(take) / 20))


def span_of(start: int, end: int, rate_hz: int) -> Span:
    return Span(start / rate_hz, end / rate_hz)
