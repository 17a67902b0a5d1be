"""A text file as lines, however Windows or a spreadsheet saved it."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import regex

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable
from dubjudge.formats.encodings import (
    current_reading,
    guess_code_page,
    is_unicode,
    tell,
    unicode_form,
)

MAX_FILE_MB = 64
MAX_LINES = 2_000_000
# How WAV, Wave64, AIFF, CAF, FLAC, Ogg, MP3 and Matroska begin.
_MEDIA = (b"RIFF", b"RF64", b"riff", b"FORM", b"caff", b"fLaC", b"OggS", b"ID3", b"\x1aE\xdf\xa3")
# Marks of direction, soft hyphens and their kind. Joiners and Mongolian's separator are spelling.
_TYPESETTING = regex.compile(r"(?V1)[[\p{Cf}&&\p{DI}]--[\u200c\u200d\u180e]]")
_CONTROL = regex.compile(r"\x1b\[[0-9;]{0,20}m|[^\P{Cc}\s\x1c-\x1f]")


@dataclass(frozen=True)
class InputFile:
    """A file that may be text, and is decoded if its text is asked for."""

    path: Path
    data: bytes
    languages: Sequence[str | None] = ()  # as `guess_code_page` takes them
    declared: str | None = None  # the encoding that the file itself states

    @property
    def is_workbook(self) -> bool:
        return self.data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))

    @cached_property
    def encoding(self) -> str:
        """Unicode goes before any name, since one name stands for all the files of a call."""
        known = unicode_form(self.data) or current_reading().encoding or self.declared
        return known or guess_code_page(self.data, self.languages) or "utf-8"

    @cached_property
    def text(self) -> str:
        try:
            text = self.data.decode(self.encoding)
            text.encode()  # a few codecs give half characters
        except UnicodeError as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            remedy = (
                "retype that line"
                if unicode_form(self.data)
                else "name its encoding with --encoding"
            )
            raise InputError(
                f"{printable(self.path)}, line {line}: not text in {self.encoding}; "
                f"save it as UTF-8, or {remedy}."
            ) from error
        if "\0" in text:
            raise InputError(f"{printable(self.path)}: not a text file.")
        if not (is_unicode(self.encoding) or text.isascii()):
            tell(
                f"{printable(self.path.name)}: it is not Unicode, and was read as {self.encoding}. "
                "If its letters come out wrong, name its encoding with --encoding."
            )
        return text

    @cached_property
    def lines(self) -> list[str]:
        """Each ends in "\\n"."""
        text, name = self.text.rstrip("\x1a"), printable(self.path)
        if max(text.count("\n"), text.count("\r")) > MAX_LINES:
            raise InputError(f"{name}: over the limit of {MAX_LINES:,} lines; split it.")
        # Not str.splitlines, which also breaks at characters that a line of dialogue may hold.
        # Files joined end to end have a byte order mark at each seam.
        lines = [line.lstrip("\ufeff") for line in io.StringIO(text, newline=None)]
        filled = [index for index, line in enumerate(lines) if line.strip()]
        if filled and lines[filled[0]].startswith("```") and lines[filled[-1]].strip() == "```":
            lines[filled[0]] = lines[filled[-1]] = "\n"  # a code fence, copied with the text
        if not any(line.strip() for line in lines):
            raise InputError(f"{name}: the file is empty.")
        return lines


def read_input(
    path: Path, max_mb: int = MAX_FILE_MB, languages: Sequence[str | None] = ()
) -> InputFile:
    with open_input(path) as file:
        data = file.read(max_mb * 2**20 + 1)
    if _starts_as_media(data):
        raise InputError(f"{printable(path)}: this is audio or video, not a text file or a table.")
    if len(data) > max_mb * 2**20:
        raise InputError(f"{printable(path)}: over the limit of {max_mb} MB; split it.")
    return InputFile(path, data, languages)


def without_typesetting(text: str) -> str:
    """Without the invisible characters that only steer how it is laid out."""
    return text if text.isascii() else _TYPESETTING.sub("", text)


def without_controls(text: str) -> str:
    """Without typesetting, a terminal's colour codes, or controls other than white space."""
    return text if text.isprintable() else without_typesetting(_CONTROL.sub("", text))


def is_media(path: Path) -> bool:
    with open_input(path) as file:
        return _starts_as_media(file.read(128))


def _starts_as_media(data: bytes) -> bool:
    """A heading could begin in the same way, so a null byte must follow."""
    return (data.startswith(_MEDIA) or data[4:8] == b"ftyp") and b"\0" in data[3:69]
