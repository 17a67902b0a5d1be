"""A text file as lines, however Windows or a spreadsheet saved it."""

import io
import json
import re
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import open_input, printable

MAX_FILE_MB = 64
MAX_LINES = 2_000_000
# Any bytes decode as Windows-1252, so look for what Western text never has: a run of accented
# letters (Cyrillic or Asian code pages), or UTF-8's own accents and quotes.
_NOT_WESTERN = re.compile(rb"[\x80-\x9f\xa2-\xbe\xc0-\xff]{4}|\xc3[\xa0-\xbf]|\xe2\x80")
# How WAV, Wave64, AIFF, CAF, FLAC, Ogg, MP3, Matroska and MP4 begin. A heading could too, so a
# null byte must follow.
_MEDIA = re.compile(
    rb"(RIFF|RF64|riff|FORM|caff|fLaC|OggS|ID3|\x1aE\xdf\xa3|....ftyp).{0,60}\0", re.DOTALL
)


def read_bytes(path: Path, max_mb: int | None = None) -> bytes:
    max_mb = max_mb or MAX_FILE_MB
    with open_input(path) as file:
        data = file.read(max_mb * 2**20 + 1)
    if _MEDIA.match(data):
        raise InputError(f"{printable(path)}: this is audio or video, not a text file or a table.")
    if len(data) > max_mb * 2**20:
        raise InputError(f"{printable(path)}: over the limit of {max_mb} MB; split it.")
    return data


def is_media(path: Path) -> bool:
    with open_input(path) as file:
        return _MEDIA.match(file.read(128)) is not None


def is_unicode(data: bytes) -> bool:
    """False for what `decode_lines` can only take as Windows-1252."""
    try:
        data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return False
    return True


def decode_lines(data: bytes, path: Path) -> list[str]:
    """Lines ending in "\\n", from UTF-8, UTF-16, UTF-32 or Windows-1252."""
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text = data.decode("cp1252", errors="replace")
        if encoding != "utf-8" or "\ufffd" in text or _NOT_WESTERN.search(data):
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{printable(path)}, line {line}: not text in UTF-8, UTF-16 or Windows-1252; "
                "save it as UTF-8."
            ) from error
    if "\0" in text:
        raise InputError(f"{printable(path)}: not a text file.")
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{printable(path)}: over the limit of {MAX_LINES:,} lines; split it.")
    # Not str.splitlines, which also breaks at characters that a line of dialogue may hold.
    # Files joined end to end have a byte order mark at each seam.
    lines = [line.lstrip("\ufeff") for line in io.StringIO(text.rstrip("\x1a"), newline=None)]
    filled = [index for index, line in enumerate(lines) if line.strip()]
    if filled and lines[filled[0]].startswith("```") and lines[filled[-1]].strip() == "```":
        lines[filled[0]] = lines[filled[-1]] = "\n"  # a code fence, copied with the text
    if not any(line.strip() for line in lines):
        raise InputError(f"{printable(path)}: the file is empty.")
    return lines
