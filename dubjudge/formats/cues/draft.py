"""What each format's reader hands over: cues as the file has them, not yet tied to a track."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.formats.timecode import FrameRate

MAX_CUES = 20_000


class SheetError(Exception):
    """The cause alone, and where it is ("line 3"), if it is in one place."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.place = place


@dataclass(frozen=True)
class DraftCue:
    """Times count from the file's own zero. Texts have no markup, but still have line breaks."""

    place: str
    id: str | None
    start_s: Fraction
    end_s: Fraction
    text: str = ""
    source_text: str = ""
    character: str = ""


@dataclass
class Draft:
    cues: list[DraftCue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rate: FrameRate | None = None  # that the file states, or that its timecode was read at
    start: str | None = None  # of the programme, as the file states it
    is_timecode: bool = False  # as opposed to times on a stopwatch


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Turn a `SheetError` into an `InputError` that names the file."""
    try:
        yield
    except SheetError as error:
        place = f", {error.place}" if error.place else ""
        raise InputError(f"{printable(path)}{place}: {printable(error)}.") from error


@contextmanager
def at(place: str | None) -> Iterator[None]:
    """Give a place to an error that has none."""
    try:
        yield
    except SheetError as error:
        error.place = error.place or place
        raise
    except InputError as error:
        sentence = str(error).rstrip(".")
        raise SheetError(sentence[0].lower() + sentence[1:], place) from error


def check_count(cues: int) -> None:
    if cues > MAX_CUES:
        raise SheetError(f"over the limit of {MAX_CUES:,} cues; split it")


def listed(names: Sequence[str]) -> str:
    """The first few, for a note or a message."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return printable(", ".join(names[:5]) + more)
