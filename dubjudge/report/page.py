"""Lines of styled text that fit one console's width and encoding."""

import errno
import os
import unicodedata
from collections import Counter
from typing import IO

from rich.console import Console
from rich.text import Text

from dubjudge.core.errors import visible
from dubjudge.core.languages import without_accents
from dubjudge.core.verdict import Status
from dubjudge.report.facts import STATUSES

MAX_WIDTH = 80
INDENT = 2
# With less room than this beside a label, the text goes under the label.
MIN_TEXT_WIDTH = 20

# Colour only ever repeats what a word says.
STYLES = {
    "A": "bold cyan",
    "B": "bold magenta",
    "tie": "bold",
    "unknown": "dim",
    "pass": "bold green",
    "review": "bold yellow",
    "fail": "bold red",
    "minor": "blue",
    "major": "yellow",
    "critical": "red",
}
_PLAIN_FORMS = {
    **dict(zip("“”«»「」‘’–—−¿¡×─", '""""""\'\'---?!x-', strict=True)),
    **{"±": "+/-", "ß": "ss"},
}

Part = str | tuple[str, str]  # text, or text and its style


class PipeConsole(Console):
    """Leaves a closed pipe to the caller. rich would exit with 1, which means a gate tripped."""

    def on_broken_pipe(self) -> None:
        self.quiet = True
        raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE))


def open_console(file: IO[str] | None = None) -> Console:
    """A console on `file`, or on standard output, that reads no markup into text."""
    return PipeConsole(file=file, markup=False, emoji=False, highlight=False, force_jupyter=False)


def status_counts(counts: Counter[Status], separator: str = ", ") -> list[Part]:
    """Such as `3 pass, 1 review, 0 fail`, with colour on the counts that are not zero."""
    parts: list[Part] = []
    for status in STATUSES:
        style = STYLES[status] if counts[status] else ""
        parts += [separator, (f"{counts[status]} {status}", style)]
    return parts[1:]


class Page:
    """Collects a report. All text goes through `text`, which escapes control characters."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._lines: list[Text] = []
        self.width = min(console.width, MAX_WIDTH)

    def can_show(self, characters: str) -> bool:
        try:
            characters.encode(self._console.encoding)
        except UnicodeEncodeError:
            return False
        return True

    def text(self, *parts: Part) -> Text:
        styled = ((part, "") if isinstance(part, str) else part for part in parts)
        return Text.assemble(*((self._showable(words), style) for words, style in styled))

    def blank(self) -> None:
        self._lines.append(Text())

    def line(self, *parts: Part, indent: int = 0) -> None:
        """A paragraph, wrapped."""
        if self.width - indent < MIN_TEXT_WIDTH:
            indent = min(indent, 2 * INDENT, self.width // 4)
        for line in self._wrap(self.text(*parts), self.width - indent):
            self._lines.append(Text(" " * indent) + line)

    def entry(self, label: Part, *parts: Part, column: int, indent: int = INDENT) -> None:
        """A label, and a paragraph that hangs from `column` beside it."""
        head = Text(" " * indent) + self.text(label)
        if head.cell_len >= column or self.width - column < MIN_TEXT_WIDTH:
            self.line(label, indent=indent)
            self.line(*parts, indent=indent + INDENT)
            return
        for line in self._wrap(self.text(*parts), self.width - column):
            self._lines.append(head + " " * (column - head.cell_len) + line)
            head = Text()

    def rule(self, *title: Part) -> None:
        """A title with a line after it, across the page."""
        room = self.width - self.text(*title).cell_len - 1
        self.line(*title, (" " + "─" * room if room > 0 else "", "dim"))

    def drawing(self, *parts: Part) -> None:
        """A line whose columns matter: cropped, never wrapped."""
        line = self.text(*parts)
        line.truncate(self.width, overflow="crop")
        self._lines.append(line)

    def command(self, command: str) -> None:
        """A command line, never wrapped, so that it can be copied."""
        self._lines.append(self.text(" " * INDENT, command))

    def signature(self, signature: str) -> None:
        """A result's signature, with spaces that let it wrap between its parts."""
        self.line((signature.replace("|", " | ").replace(",", ", "), "dim"))

    def print(self) -> None:
        for line in self._lines:
            line.rstrip()
        self._console.print(Text("\n").join(self._lines), soft_wrap=True)

    def _wrap(self, text: Text, width: int) -> list[Text]:
        return list(text.wrap(self._console, max(width, 2), overflow="fold"))

    def _showable(self, text: str) -> str:
        text = visible(text)
        return text if self.can_show(text) else "".join(map(self._stand_in, text))

    def _stand_in(self, character: str) -> str:
        """The character, or else its plain or unaccented form, or else its escape."""
        unaccented = without_accents(unicodedata.normalize("NFKC", character))
        for form in (character, _PLAIN_FORMS.get(character), unaccented):
            if form and self.can_show(form):
                return form
        return character.encode("unicode_escape").decode()
