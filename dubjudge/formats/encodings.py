"""Which encoding a text file is in, and the one that the user names for a whole call."""

import codecs
import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable

_UNICODE = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be"
_WESTERN = "af br ca cy da de en es eu fi fo fr ga gl id is it lb ms nl nn no oc pt sv sw tl"
# The code pages that the detector may choose, and the languages that are saved in each.
_CODE_PAGES = {
    "cp1252": _WESTERN,
    "mac-roman": _WESTERN,
    "cp1250": "bs cs hr hu pl ro sk sl sq sr",
    "iso8859-2": "bs cs hr hu pl ro sk sl sr",
    "cp1251": "be bg mk ru sr uk",
    "koi8-r": "ru",
    "cp1253": "el",
    "cp1254": "az tr",
    "cp1255": "he yi",
    "cp1256": "ar fa ur",
    "cp1257": "et lt lv",
    "cp1258": "vi",
    "cp874": "th",
    "cp932": "ja",
    "euc_jp": "ja",
    "gb18030": "yue zh",
    "big5": "yue zh",
    "cp949": "ko",
}
# Windows-1252 is the commonest by far. With no such weight, one short Western file in 25 is missed.
_WESTERN_WEIGHT = 1.5
_OPENING_LINES = 3


class Reading(NamedTuple):
    """What all the text files of one call share."""

    encoding: str | None  # that the user named
    notes: list[str]  # one for each file so far that was not Unicode


_READING: ContextVar[Reading | None] = ContextVar("reading", default=None)


def current_reading() -> Reading:
    return _READING.get() or Reading(None, [])


@contextmanager
def reading_text(encoding: str | None) -> Iterator[None]:
    """Inside, text that is not Unicode is in `encoding`, or else in an enclosing block's.

    This does not reach other threads or processes, so work that is sent there enters its own.
    """
    name = current_reading().encoding if encoding is None else codec_name(encoding)
    token = _READING.set(Reading(name, []))
    try:
        yield
    finally:
        _READING.reset(token)


def tell(note: str) -> None:
    """Warn once in a call, however often the file is read."""
    if note not in (notes := current_reading().notes):
        notes.append(note)
        logging.getLogger("dubjudge").warning(note)


def codec_name(name: str) -> str:
    try:
        "a".encode(name)  # "hex" is a codec too, but not of text
        return codecs.lookup(name).name
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"'{printable(name)}' is not an encoding; name one such as cp1250, shift_jis or gbk."
        ) from None


def is_unicode(encoding: str) -> bool:
    return encoding.startswith("utf")


def detect_encoding(data: bytes, languages: Sequence[str | None] = ()) -> str | None:
    """None for ASCII, and for bytes that fit nothing.

    `languages` are the codes of those that the text may be in, and None is an unknown one.
    """
    import chardet

    own = [{page for page, codes in _CODE_PAGES.items() if x in codes.split()} for x in languages]
    others = () if own and all(own) else _CODE_PAGES
    weight = _WESTERN_WEIGHT if others or all("cp1252" in pages for pages in own) else 1
    guesses = chardet.detect_all(
        _telling_part(data),
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings={"ascii", "cp1252", *_UNICODE.split(), *others}.union(*own),
        no_match_encoding=None,
    )
    best = max(
        guesses, key=lambda g: g["confidence"] * (weight if g["encoding"] == "cp1252" else 1)
    )
    return None if best["encoding"] == "ascii" else best["encoding"]


def _telling_part(data: bytes) -> bytes:
    """The detector weighs only the first few kilobytes, which times and paths could fill."""
    if b"\0" in data:  # its lines do not end at a single byte
        return data
    # It would take a short file with colour codes, or with DOS's end mark, for a binary one.
    lines = enumerate(io.BytesIO(data.translate(None, b"\x1a\x1b")))
    return b"".join(line for n, line in lines if n < _OPENING_LINES or not line.isascii())
