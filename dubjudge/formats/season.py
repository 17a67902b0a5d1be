"""A season: a table with a row per audit, which is one dub of one episode."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.verdict import RowError
from dubjudge.formats.records import RawRecord, path_in, read_records
from dubjudge.formats.table import FORMULA_ERRORS, cell_text, column_key

_NEEDED = ("id", "source")
_FILES = ("source", "dub", "cues", "subtitles", "source_cues", "me", "glossary")
_LANGUAGES = ("source_language", "target_language")
_CLOCK_AND_LEVEL = ("fps", "start", "loudness")
_TRACKS = ("source_stream", "source_channel", "dub_stream", "dub_channel")
_COLUMNS = {
    column_key(name): name for name in ("id", *_FILES, *_LANGUAGES, *_CLOCK_AND_LEVEL, *_TRACKS)
}
# These may hold both languages, so that a row needs no dub.
_CONTAINERS = (".mp4", ".m4v", ".m4a", ".mov", ".mkv", ".mka", ".webm", ".mxf", ".ts", ".avi")
# One name in a folder, on any system.
_FOLDER_NAME = re.compile(r'(?!\.)[^\x00-\x1f/\\:*?"<>|]{1,80}(?<!\.)')


@dataclass(frozen=True)
class Episode:
    """`options` holds its other filled cells, by the names of `dubjudge.audit`'s keywords."""

    id: str
    source: Path
    dub: Path | None  # None if the source's file holds it too
    options: Mapping[str, str | Path]


@dataclass(frozen=True)
class Season:
    episodes: tuple[Episode | RowError, ...]
    ignored_columns: tuple[str, ...]


def read_season(path: Path) -> Season:
    """Every row in order, a bad one as a `RowError`. An unusable file raises `InputError`."""
    records = read_records(path, lambda keys: [name for name in _NEEDED if name not in keys])
    if not records:
        raise InputError(f"{printable(path)}: there are no rows under the header.")
    episodes: list[Episode | RowError] = []
    first_places: dict[str, str] = {}
    for record in records:
        cells: dict[str, str] = {}
        try:
            _read_cells(record, cells)
            # Many file systems take these for one name.
            folder = unicodedata.normalize("NFC", cells["id"]).casefold()
            if (first := first_places.setdefault(folder, record.place)) != record.place:
                raise InputError(f"id '{cells['id']}' is already used on {first}")
            episodes.append(_episode(cells, path.parent))
        except InputError as error:
            message = f"{printable(path)}, {record.place}: {printable(error).rstrip('.')}."
            episodes.append(RowError(id=cells.get("id"), error=message))
    names = dict.fromkeys(name for record in records for name, _ in record.values)
    return Season(tuple(episodes), tuple(n for n in names if column_key(n) not in _COLUMNS))


def _read_cells(record: RawRecord, cells: dict[str, str]) -> None:
    """Fills `cells`, so that a row which fails still has its id."""
    if record.problem:
        raise InputError(record.problem)
    for name, value in record.values:
        if (column := _COLUMNS.get(column_key(name))) is None:
            continue
        if isinstance(value, list | dict):
            raise InputError(f"'{column}' must be a single value; give each dub its own row")
        if value in FORMULA_ERRORS:
            raise InputError(f"'{column}' holds the spreadsheet error {value}")
        text = cell_text(value).strip() if value == value else ""  # pandas writes NaN for a blank
        if column in _TRACKS and re.fullmatch(r"\d+\.0", text):
            text = text.removesuffix(".0")  # and 1.0 for 1, in a column that has a blank
        if text and cells.setdefault(column, text) != text:
            raise InputError(f"two columns named '{column}' disagree")
    if missing := [column for column in _NEEDED if column not in cells]:
        raise InputError(f"nothing in '{missing[0]}'")
    names_dub = cells.keys() & {"dub", "dub_stream", "dub_channel"}
    if not names_dub and not cells["source"].strip('"').lower().endswith(_CONTAINERS):
        raise InputError("nothing in 'dub'")


def _episode(cells: Mapping[str, str], folder: Path) -> Episode:
    if not _FOLDER_NAME.fullmatch(cells["id"]):
        raise InputError(f"id '{cells['id']}' cannot name a run's folder; write it like ep01-nl")
    files = {name: _existing(cells[name], folder) for name in _FILES if name in cells}
    languages = {name: resolve_language(cells[name]) for name in _LANGUAGES if name in cells}
    options: dict[str, str | Path] = {**cells, **files, **languages}
    for name in (*_NEEDED, "dub"):
        options.pop(name, None)
    return Episode(cells["id"], files["source"], files.get("dub"), options)


def _existing(text: str, folder: Path) -> Path:
    """Checked now, so that a wrong path is not found hours into the season."""
    path = path_in(text, folder)
    # os.path.exists, unlike Path.exists, answers for any text at all.
    if not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{path}: no such file")
    return path
