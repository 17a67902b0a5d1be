"""Messages for a studio: no machine's transcript, and none of the sender's folders.

On correct acting a recogniser may get a fifth of the letters wrong, and nothing in a finding says
which. So a quotation stays only if its words are in the line's script or in its source's.
"""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

from rich.cells import cell_len

from dubjudge.core.audit import AuditLine
from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of

_QUOTE = r'"(?:\s"[^"]*"|[^"])*"'  # a script may have quotation marks of its own
_QUOTES = re.compile(f"{_QUOTE}|“[^”]*”")
# The parts that a sentence can do without.
_ASIDES = re.compile(
    rf'(?:: it was heard as|\. It says|\. It sounds like) ".*"|^Heard as ".*"\. |: {_QUOTE}(?=\.)'
    rf"|,? (?:on|after|between) (?:what sounds like )?{_QUOTE}(?:(?:,| and) {_QUOTE})*"
)
# Wordings that come from a glossary or a dictionary.
_LOOKED_UP = re.compile(
    rf"glossary has {_QUOTE}|render {_QUOTE} as {_QUOTE}|{_QUOTE} than {_QUOTE}"
)
# An error names its file as `path: cause`.
_FOLDERS = re.compile(r'(?:^|(?<=: ))(?:[A-Za-z]:)?[^:"]*[/\\](?=[^:/\\"]+: )')
_ABSOLUTE_FOLDERS = re.compile(r'(?<![^\s(])(?:/|[A-Za-z]:[/\\]|\\\\)[^:,;"]*[/\\]')


def studio_message(finding: Finding, line: AuditLine | None) -> str:
    """A reviewer's own words are left as she wrote them."""
    if finding.origin == "reviewer":
        return finding.message
    message = _without_asides(finding.message, line)
    if finding.kind == "unassessed":
        message = without_folders(message)
    in_short = kind_of(finding.kind).in_short
    if not (in_short and _heard_in(message, line)):
        return _blanked(message, line)
    own = [quote for quote in _QUOTES.findall(message) if line and is_written(quote, line.text)]
    return f"{in_short}: {', '.join(own)}." if own else f"{in_short}."


def studio_note(note: str, line: AuditLine | None = None) -> str:
    note = without_folders(note)
    return _blanked(_without_asides(note, line), line) if line else note


def studio_transcript(line: AuditLine) -> str:
    """Nothing, unless every word of it is the script's."""
    return line.transcript if is_written(line.transcript, line.text) else ""


def quotes_script(finding: Finding, line: AuditLine) -> bool:
    return any(is_written(quote, line.text) for quote in _QUOTES.findall(finding.message))


def is_written(quote: str, *texts: str | None) -> bool:
    """Whether each of its words is in the texts. A quotation may skip some, or a direction."""
    written = " ".join(filter(None, texts)).casefold()
    words = set(re.findall(r"\w+", written))
    return bool(written) and all(
        # Chinese and Japanese, whose characters are wide, have no spaces to tell a word by.
        word in words or (cell_len(word) > len(word) and word in written)
        for word in re.findall(r"\w+", quote.casefold())
    )


def without_folders(text: str) -> str:
    return _ABSOLUTE_FOLDERS.sub("", _FOLDERS.sub("", text))


def short_names(paths: Sequence[str]) -> list[str]:
    """Only as much of each path as tells them apart."""
    parts = [PureWindowsPath(path).parts or (path,) for path in paths]
    names = list(paths)
    for depth in range(1, max(map(len, parts), default=0) + 1):
        names = ["/".join(each[-depth:]) for each in parts]
        if len(set(names)) == len(set(parts)):
            break
    return names


def _heard_in(text: str, line: AuditLine | None) -> list[str]:
    written = (line.text, line.source_text) if line else ()
    quotes = _QUOTES.findall(_LOOKED_UP.sub("", text))
    return [quote for quote in quotes if not is_written(quote, *written)]


def _without_asides(text: str, line: AuditLine | None) -> str:
    return _ASIDES.sub(lambda aside: "" if _heard_in(aside[0], line) else aside[0], text)


def _blanked(text: str, line: AuditLine | None) -> str:
    for quote in _heard_in(text, line):
        text = text.replace(quote, "[…]")
    return text
