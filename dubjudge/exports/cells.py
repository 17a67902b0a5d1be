"""Users' text, made to stay text in a spreadsheet's cell or on one line of a file."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from dubjudge.core.visible import visible

Cell = str | float | None

# What XML cannot hold, and the controls that a terminal would obey.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# Spreadsheets skip white space before a formula, and Japanese ones take the full-width signs.
_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@＝＋－＠]")
# Soft hyphens and direction marks are common in scripts, and as escapes they would be litter.
_TYPESETTING = re.compile("[\u00ad\u061c\u200e\u200f\u202a-\u202c]")


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def one_line(text: str) -> str:
    return visible(" ".join(_TYPESETTING.sub("", text).split()))


def cell_text(text: str) -> str:
    """With its tabs and line breaks, and other controls as their escapes."""
    text = re.sub(r"\r\n?", "\n", text)
    return _UNWRITABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def looks_like_formula(text: str) -> bool:
    return _FORMULA.match(text) is not None


def csv_bytes(table: Table) -> bytes:
    stream = io.StringIO()
    # Quotes keep a cell whole in the readers that also split at semicolons.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(stream).writerow(table.columns)
    writer.writerows(map(_csv_cell, row) for row in table.rows)
    # Without the byte-order mark, Excel reads the file in the system's legacy encoding.
    return stream.getvalue().encode("utf-8-sig")


def _csv_cell(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = cell_text(cell)
    return f"'{text}" if looks_like_formula(text) else text
