"""Which encoding a text file is in, and the one that the user names for a whole call."""

import codecs
import io
import json
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable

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
# Western small letters with accents, and quotes and dashes.
_COMMON_IN_UTF8 = re.compile(rb"\xc3[\xa0-\xbf]|\xe2\x80[\x80-\xbf]")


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


def unicode_form(data: bytes) -> str | None:
    """The one that the bytes are in, even if a few are damaged. None for ASCII."""
    encoding = json.detect_encoding(data)
    if encoding != "utf-8":  # it has a byte order mark, or null bytes
        return encoding
    whole = data.decode(errors="ignore")
    stray = len(data) - len(whole.encode())
    fitting = len(whole) - len(whole.encode("ascii", "ignore"))
    # A few bytes of any code page fit UTF-8 by chance, but seldom as these letters and marks.
    likely = sum(1 for _ in _COMMON_IN_UTF8.finditer(data)) if stray else 0
    return encoding if fitting + likely > stray else None


def guess_code_page(data: bytes, languages: Sequence[str | None] = ()) -> str | None:
    """None for ASCII, and for bytes that fit nothing.

    `languages` are the codes of those that the text may be in, and None is an unknown one.
    """
    if data.isascii():
        return None
    import chardet

    own = [{page for page, codes in _CODE_PAGES.items() if x in codes.split()} for x in languages]
    own = own if own and all(own) else [set(_CODE_PAGES)]
    # It weighs only the first few kilobytes, which times and paths could fill. And it would take a
    # short file with colour codes, or with DOS's end mark, for a binary one.
    lines = enumerate(io.BytesIO(data.translate(None, b"\x1a\x1b")))
    guesses = chardet.detect_all(
        b"".join(line for n, line in lines if n < _OPENING_LINES or not line.isascii()),
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings={"cp1252"}.union(*own),
        no_match_encoding=None,
    )
    # Windows-1252 is not favoured over a named language's own code page, only over the Mac's.
    is_western = all("cp1252" in pages for pages in own)
    weights = {"cp1252": _WESTERN_WEIGHT} if is_western else {"mac-roman": 1 / _WESTERN_WEIGHT}
    best = max(guesses, key=lambda g: g["confidence"] * weights.get(g["encoding"] or "", 1))
    return best["encoding"]
