"""A source and its translation as text, line by line: from a manifest, or from cue sheets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dubjudge.core.audit import Cue
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.languages import resolve_language
from dubjudge.core.spans import Span
from dubjudge.core.verdict import RowError
from dubjudge.formats.cues.columns import best_column, name_columns, text_columns
from dubjudge.formats.cues.languages import Languages, language_code
from dubjudge.formats.cues.parsed import (
    SheetError,
    check_overlaps,
    naming_file,
    one_line,
    without_markup,
)
from dubjudge.formats.cues.read import SUBTITLE_SUFFIXES, CueSheet, read_cues
from dubjudge.formats.cues.subtitles import is_subrip, is_substation
from dubjudge.formats.cues.ttml import is_xml
from dubjudge.formats.records import (
    BadRowError,
    RawRecord,
    parse_each,
    read_records,
    row_ids,
    text_in,
)
from dubjudge.formats.table import column_key, parse_table
from dubjudge.formats.text import read_input
from dubjudge.formats.timecode import Clock, settle_clock

_TEXTS = ("source_text", "target_text")
_LANGUAGES = ("source_language", "target_language")

# Two people who time the same line differ by up to about this much.
EDGE_S = 0.5
# Of the shorter cue. Cues that share less only brush each other.
MIN_SHARED = 0.3
# Of the starts in the sheet with fewer cues. About a third agree by chance in dense dialogue.
MIN_AGREEING_SHARE = 0.5
MIN_CUES_TO_TELL = 6
LONGEST_TYPICAL_CUE_S = 30


@dataclass(frozen=True)
class ScriptRow:
    """Languages are as written, and known to be usable. A row with an `error` has only its id."""

    id: str
    source: str = ""
    target: str = ""
    languages: Languages = Languages()  # noqa: RUF009  # it is frozen
    error: str | None = None
    # Only from cue sheets.
    span: Span | None = None
    pause_after_s: float = 0.0
    neighbours: tuple[tuple[str, str], ...] = ()
    may_have_moved: bool = False  # no cue translates it, but one lies close by


def is_cue_sheet(path: Path, given: Languages) -> bool:
    """Subtitles are, and so is a table with times, unless its rows name their own languages."""
    file = read_input(path, languages=given.codes)
    if path.suffix.lower() in SUBTITLE_SUFFIXES or is_xml(file.data):
        return True
    if not file.is_workbook and (is_subrip(file.lines) or is_substation(file.lines)):
        return True
    try:
        header = parse_table(file, lambda keys: [] if _has_times(keys) else ["start"]).header
    except InputError:
        return False
    return not {*map(column_key, _LANGUAGES)} <= {*map(column_key, header)}


def read_script_rows(path: Path, given: Languages) -> tuple[list[ScriptRow], list[str]]:
    """Every row of a manifest in order, and notes. `given` is for rows that name no language."""
    records = read_records(path, _missing_texts, given.codes)
    names = list(dict.fromkeys(name for record in records for name, _ in record.values))
    present = {*map(column_key, names)}
    if records and not {*map(column_key, _TEXTS)} <= present:
        with naming_file(path):
            records = _renamed(records, names, given)
    defaults = dict(zip(_LANGUAGES, (given.source, given.target), strict=True))
    for column, default in defaults.items():
        if records and not default and column_key(column) not in present:
            raise InputError(
                f"{printable(path)}: add a {column} column, or give --{column.replace('_', '-')}."
            )

    def parse(record: RawRecord, row_id: str) -> ScriptRow:
        if record.problem:
            raise BadRowError(record.problem)
        cells: dict[str, str] = {}
        for column in (*_TEXTS, *_LANGUAGES, "id"):
            key = column_key(column)
            texts = {text_in(column, v) for name, v in record.values if column_key(name) == key}
            if not texts and column in _TEXTS:
                raise BadRowError(f"it has no '{column}'")
            if len(texts - {None}) > 1:
                raise BadRowError(f"two columns named '{column}' disagree")
            cells[column] = next(filter(None, texts), defaults.get(column) or "")
        for column in _LANGUAGES:
            if not cells[column]:
                raise BadRowError(f"'{column}' is empty")
            resolve_language(cells[column])
        source, target = (one_line(without_markup(cells[column])) or "" for column in _TEXTS)
        return ScriptRow(row_id, source, target, Languages(*(cells[x] for x in _LANGUAGES)))

    rows = [
        ScriptRow(row_id, error=row.error) if isinstance(row, RowError) else row
        for row, row_id in zip(parse_each(path, records, parse), row_ids(records), strict=True)
    ]
    note = (
        f"{printable(path.name)}: a manifest's times are not read, so no slot was checked. "
        "A table with times and no language columns is read as a cue sheet."
    )
    return rows, [note] if _has_times(names) else []


def _renamed(records: list[RawRecord], names: list[str], given: Languages) -> list[RawRecord]:
    """A table with a cue sheet's headings, such as "Key" and "Original", under a manifest's."""
    columns, filled, renames = name_columns(names), range(len(names)), {}
    for name, column in zip(_TEXTS, text_columns(columns, filled, given), strict=True):
        if column is None:
            raise SheetError(f"cannot tell which column is the {name}; give it that heading")
        renames[names[column.index]] = name
    # With no header above it, a row's own "en" and "es" look like headings.
    if all(language_code(str(v)) for r in records for n, v in r.values if n in renames and v):
        raise SheetError("found no header row with both source_text and target_text")
    if key := best_column(columns, "id", filled):
        ids = [str(dict(record.values).get(names[key.index])) for record in records]
        if len(set(ids)) == len(ids):  # "Take" or "Loop" may repeat
            renames[names[key.index]] = "id"
    return [replace(r, values=[(renames.get(n, n), v) for n, v in r.values]) for r in records]


def _missing_texts(keys: Sequence[str]) -> list[str]:
    texts = [c for c in name_columns(keys) if c.role in ("source", "target", "text")]
    return [] if len(texts) > 1 else [name for name in _TEXTS if column_key(name) not in keys]


def _has_times(headings: Sequence[str]) -> bool:
    roles = {column.role for column in name_columns(headings)}
    return "start" in roles and bool(roles & {"end", "duration"})


def read_sheet_alone(path: Path, languages: Languages, fps: str | None) -> CueSheet:
    """With no track to place it on, its times count from the hour in which it starts."""

    def read(start: str) -> CueSheet:
        return read_cues(
            path,
            clock=settle_clock(Clock(), fps, start),
            duration_s=math.inf,
            source_language=languages.source,
            target_language=languages.target,
        )

    sheet = read("0")
    spans = [cue.span for cue in sheet.cues]
    # A few cues may lie in the leader, and drop-frame's hour comes a moment early.
    if 0 < (hour := int(spans[len(spans) // 20].start_s + 1) // 3600) < 24:
        sheet = read(f"{hour:02}:00:00")
    if np.median([span.duration_s for span in spans]) > LONGEST_TYPICAL_CUE_S:
        note = (
            f"{printable(path.name)}: most cues last over {LONGEST_TYPICAL_CUE_S} s. If its times "
            "are not seconds, name the columns start_ms or start_frame."
        )
        sheet = replace(sheet, notes=(*sheet.notes, note))
    return sheet


def are_in_step(originals: Sequence[Cue], cues: Sequence[Cue]) -> bool:
    """Whether two sheets are timed to one picture. If not, pairing by time would mix up lines."""
    few, many = sorted((originals, cues), key=len)
    if len(few) < MIN_CUES_TO_TELL:
        return any(one.span.padded(EDGE_S, EDGE_S).overlap_s(x.span) for one in few for x in many)
    starts_s = np.array([cue.span.start_s for cue in many])
    agreeing = sum(np.abs(starts_s - cue.span.start_s).min() <= EDGE_S for cue in few)
    return bool(agreeing >= MIN_AGREEING_SHARE * len(few))


def pair_by_time(originals: Sequence[Cue], cues: Sequence[Cue]) -> list[tuple[list[Cue], ...]]:
    """The smallest groups of originals and cues that cover the same time. A side may be empty."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    def widened(cue: Cue) -> Span:
        """A cue of no length marks where a line starts."""
        return cue.span if cue.span.duration_s else cue.span.padded(0, EDGE_S)

    starts_s, ends_s = np.array([widened(original) for original in originals]).T
    links = []
    for index, cue in enumerate(cues, len(originals)):
        start_s, end_s = widened(cue)
        shared_s = np.minimum(ends_s, end_s) - np.maximum(starts_s, start_s)
        shorter_s = np.minimum(ends_s - starts_s, end_s - start_s)
        for own in np.flatnonzero(shared_s >= MIN_SHARED * shorter_s).tolist():
            is_other = cue.character != originals[own].character
            apart_s = max(abs(starts_s[own] - start_s), abs(ends_s[own] - end_s))
            covered = shared_s[own] / max(ends_s[own] - starts_s[own], end_s - start_s)
            is_twin = apart_s <= EDGE_S and covered > 1 - MIN_SHARED
            links.append((not is_twin, is_other, apart_s, own, index))
        check_overlaps(len(links))
    # Cues with the same times belong to each other alone, so people may talk over one another.
    both, kept = [*originals, *cues], []
    twins: dict[int, int] = {}

    def is_taken(one: int, by_other_than: int) -> bool:
        """A cue that merely follows the twin, as a short tail does, may still join them."""
        span = both[by_other_than].span
        return one in twins and (
            by_other_than in twins
            or span.overlap_s(both[twins[one]].span) >= MIN_SHARED * span.duration_s
        )

    for is_loose, _, _, one, other in sorted(links):
        if not (is_taken(one, other) or is_taken(other, one)):
            kept.append((one, other))
            twins |= {} if is_loose else {one: other, other: one}
    graph = coo_array((np.ones(len(kept)), np.array(kept, int).reshape(-1, 2).T), (len(both),) * 2)
    groups: dict[int, tuple[list[Cue], ...]] = {}
    for index, group in enumerate(connected_components(graph, directed=False)[1]):
        groups.setdefault(group, ([], []))[index >= len(originals)].append(both[index])
    return sorted(groups.values(), key=lambda group: (group[1] or group[0])[0].span.start_s)
