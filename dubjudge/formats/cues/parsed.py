"""What every reader of cue sheets shares: the cues as parsed, their words, and the errors."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.ruby import from_html
from dubjudge.formats.text import without_controls
from dubjudge.formats.timecode import FrameRate

MAX_CUES = 20_000
MAX_OVERLAPS = 1_000_000

# Only tags that subtitles use: "<laughs>" and "a < b" are text.
_TAG = re.compile(
    r"</?(?:[bcisuv]|em|strong|font|span|lang|ruby|color|size)(?:[.\s=][^<>]{0,200})?>"
    r"|<[\d:.]{5,14}>|\{\\[^{}]{0,200}\}|\{/?[biu]\}",
    re.IGNORECASE,
)
_BREAK = re.compile(r"<br ?/?>|\\N", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{1,12};")
_PREFIX = re.compile(
    r"^(?:[-–] ?|>> ?)?([^\W\d_][\w .'’#-]{0,29}?) ?(?::(?: +|$)|：)", re.MULTILINE
)
_MAX_NAME_WORDS = 3
_MIN_PREFIXED_SHARE = 0.6


class SheetError(Exception):
    """What is wrong with a sheet, and where ("line 3"). `naming_file` adds the file's name."""

    def __init__(self, cause: str, where: str | None = None) -> None:
        super().__init__(cause)
        self.where = where


@dataclass(frozen=True)
class ParsedCue:
    """Times count from the file's own zero. Texts have no tags, but keep line breaks and ruby."""

    where: str
    id: str | None
    start_s: Fraction
    end_s: Fraction
    text: str = ""
    source_text: str = ""
    character: str = ""
    label: str = ""  # the name that was taken out of the text


@dataclass
class ParsedSheet:
    """A file's cues with their times as written, before they are placed on a track."""

    cues: list[ParsedCue] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rate: FrameRate | None = None  # that the file states, or that its timecode was read at
    start: str | None = None  # of the programme, as the file states it
    is_timecode: bool = False  # as opposed to times on a stopwatch


@contextmanager
def naming_file(path: object) -> Iterator[None]:
    """Turn a `SheetError` into an `InputError` that names the file."""
    try:
        yield
    except SheetError as error:
        where = f", {error.where}" if error.where else ""
        raise InputError(f"{printable(path)}{where}: {printable(error)}.") from error


@contextmanager
def located(where: str | None) -> Iterator[None]:
    """Say where in the file ("line 3") an error arose, unless it says so already."""
    try:
        yield
    except SheetError as error:
        error.where = error.where or where
        raise
    except InputError as error:
        sentence = str(error).rstrip(".")
        raise SheetError(sentence[0].lower() + sentence[1:], where) from error


def check_count(cues: int) -> None:
    if cues > MAX_CUES:
        raise SheetError(f"over the limit of {MAX_CUES:,} cues; split it")


def check_overlaps(pairs: int) -> None:
    """Two sheets whose cues all last for the whole programme have hundreds of millions."""
    if pairs > MAX_OVERLAPS:
        raise InputError(
            f"The two cue sheets are over the limit of {MAX_OVERLAPS:,} pairs of cues that "
            "overlap; check their end times."
        )


def listed(names: Sequence[str]) -> str:
    """The first few, for a note or a message."""
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return printable(", ".join(names[:5]) + more)


def without_markup(text: str) -> str:
    text = _TAG.sub("", _BREAK.sub("\n", from_html(text)))
    return without_controls(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text))


def one_line(text: str) -> str | None:
    return " ".join(unicodedata.normalize("NFC", without_controls(text)).split()) or None


def sole_character(names: Sequence[str]) -> str:
    """A cue that two characters share belongs to neither."""
    return names[0] if len(set(names)) == 1 else ""


def take_name_prefixes(cues: Sequence[ParsedCue], notes: list[str]) -> list[ParsedCue]:
    """Move "NAME:" from the text to the character, where the sheet makes a habit of it."""
    if any(cue.character for cue in cues):
        return list(cues)
    names = _habitual_names([cue.text or cue.source_text for cue in cues])
    if not names:
        return list(cues)
    count = f"{len(names)} name{'' if len(names) == 1 else 's'}"
    notes.append(f"A name before a colon was read as the character ({count} in all).")

    def unprefixed(text: str) -> str:
        return _PREFIX.sub(lambda match: "" if match[1] in names else match[0], text)

    def character(text: str) -> str:
        opening = _PREFIX.match(text)
        found = [name for name in _PREFIX.findall(text) if name in names]
        return sole_character(found) if opening and opening[1] in names else ""

    return [
        replace(
            cue,
            text=unprefixed(cue.text),
            source_text=unprefixed(cue.source_text),
            character=character(cue.text or cue.source_text),
            label=character(cue.text),
        )
        for cue in cues
    ]


def _habitual_names(texts: Sequence[str]) -> set[str]:
    spoken = [text for text in texts if text.strip()]
    found = [[name for name in _PREFIX.findall(text) if _is_name(name)] for text in spoken]
    counts = Counter(name for names in found for name in names)
    in_capitals = {name for name in counts if name.isupper()}
    if sum(map(bool, found)) >= max(2, _MIN_PREFIXED_SHARE * len(spoken)):
        # Among names in capitals, a lone "Listen:" is dialogue.
        mostly_capitals = 2 * len(in_capitals) > len(counts)
        return in_capitals if mostly_capitals else set(counts)
    # Captions name a speaker now and then, in capitals that set it off from the dialogue.
    shouting = 2 * sum(text.isupper() for text in spoken) > len(spoken)
    return in_capitals if sum(counts[name] for name in in_capitals) > 1 and not shouting else set()


def _is_name(text: str) -> bool:
    words = text.split()
    return len(words) <= _MAX_NAME_WORDS and not any(word[0].islower() for word in words)
