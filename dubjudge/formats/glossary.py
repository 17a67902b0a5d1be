"""The names and terms that a dub must say in one way."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dubjudge.formats.cues.columns import Column, best_column, name_columns, text_columns
from dubjudge.formats.cues.languages import Languages, language_code
from dubjudge.formats.cues.parsed import SheetError, listed, naming_file, one_line, without_markup
from dubjudge.formats.table import (
    FORMULA_ERRORS,
    MAX_TITLE_ROWS,
    TableRow,
    column_key,
    parse_grids,
)
from dubjudge.formats.text import read_input

MAX_GLOSSARY_MB = 16
MAX_TERMS = 20_000
_TERM_ROLES = ("source", "target", "text", "character")


@dataclass(frozen=True)
class Term:
    """Where the original says `source`, the dub says `target` and none of `avoid`."""

    source: str | None
    target: str
    avoid: tuple[str, ...] = ()


def read_glossary(
    path: Path, *, source_language: str | None = None, target_language: str | None = None
) -> tuple[Term, ...]:
    """From a table, with or without a header, or from a list of names."""
    path, languages = Path(path), Languages(source_language, target_language)
    file = read_input(path, MAX_GLOSSARY_MB, languages.codes)
    unit = "row" if file.is_workbook else "line"
    with naming_file(path):
        rows = _pick_sheet(parse_grids(file, MAX_TERMS))
        top, columns = _find_header(rows)
        if columns:
            rows = rows[top + 1 :]
            indices = _named_indices(columns, rows, languages)
        elif not file.is_workbook and _is_list(rows, path):
            names = (one_line(line) for line in file.lines)
            return _unique([Term(None, name) for name in names if name and name[0] != "#"])
        else:
            indices = _bare_indices(rows)
        terms = []
        for row in rows:
            cells = [cell.strip() for cell in row.cells]
            if problem := _problem(row, len(columns)):
                raise SheetError(problem, f"{unit} {row.number}")
            if columns and cells == [column.heading for column in columns]:
                continue
            source, target, avoid = (
                without_markup(cells[index]) if index is not None and index < len(cells) else ""
                for index in indices
            )
            if approved := one_line(target):
                others = (one_line(each) for each in re.split(r"[;,|\n、]", avoid))
                terms.append(Term(one_line(source), approved, tuple(filter(None, others))))
        return _unique(terms)


def _pick_sheet(sheets: dict[str, list[TableRow]]) -> list[TableRow]:
    names = [name for name, rows in sheets.items() if _find_header(rows)[1]] or list(sheets)
    if len(names) > 1:
        raise SheetError(f"several sheets may hold it ({listed(names)}); hide all but one")
    return sheets[names[0]] if names else []


def _find_header(rows: Sequence[TableRow]) -> tuple[int, list[Column]]:
    """A term may be spelt like a heading ("Target", "Dan"), so one alone is seldom enough."""
    for index, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        columns = name_columns(row.cells)
        known = {(column.role, language_code(column.language)) for column in columns if column.role}
        has_terms = any(role in _TERM_ROLES for role, _ in known)
        is_lone = index == 0 and all(len(_filled(each)) == 1 for each in rows)
        if has_terms and (len(known) > 1 or (is_lone and not columns[0].language)):
            return index, columns
    return 0, []


def _named_indices(
    columns: Sequence[Column], rows: Sequence[TableRow], languages: Languages
) -> list[int | None]:
    filled = {index for row in rows for index in _filled(row)}
    if not any(column.role == "text" and not column.language for column in columns):
        columns = [
            replace(c, role="text") if column_key(c.heading) == "name" else c for c in columns
        ]
    source, target = text_columns(columns, filled, languages)
    target = target or (None if source else best_column(columns, "character", filled))
    if target is None:
        raise SheetError("no column holds the dub's terms; name one target")
    avoid = best_column(columns, "avoid", filled)
    return [column.index if column else None for column in (source, target, avoid)]


def _is_list(rows: Sequence[TableRow], path: Path) -> bool:
    """In a plain list, a comma belongs to the name: "Smith, Jr."."""
    split = sum(len(row.cells) > 1 for row in rows)
    return path.suffix.lower() not in (".csv", ".tsv") and 2 * split <= len(rows)


def _bare_indices(rows: Sequence[TableRow]) -> list[int | None]:
    used = sorted({index for row in rows for index in _filled(row)})
    if len(used) > 2:
        raise SheetError(f"it has {len(used)} columns and no header; name them source and target")
    return [used[0] if len(used) == 2 else None, used[-1] if used else None, None]


def _filled(row: TableRow) -> list[int]:
    return [index for index, cell in enumerate(row.cells) if cell.strip()]


def _problem(row: TableRow, width: int) -> str | None:
    if width and max(_filled(row)) >= width:
        return "more cells than headings; put quotes around text that contains the separator"
    errors = (f"a cell holds the spreadsheet error {c}" for c in row.cells if c in FORMULA_ERRORS)
    return row.problem or next(errors, None)


def _unique(terms: Sequence[Term]) -> tuple[Term, ...]:
    if not terms:
        raise SheetError("it has no terms")
    return tuple(dict.fromkeys(terms))
