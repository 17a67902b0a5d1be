"""Read a cue sheet of any format, and tie it to its track."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from dubjudge.core.audit import Cue
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.ruby import split_ruby
from dubjudge.core.spans import Span
from dubjudge.formats.cues.columns import known_role
from dubjudge.formats.cues.embedded import read_embedded
from dubjudge.formats.cues.languages import Languages
from dubjudge.formats.cues.parsed import (
    ParsedCue,
    ParsedSheet,
    SheetError,
    check_count,
    check_overlaps,
    listed,
    naming_file,
    one_line,
    sole_character,
    take_name_prefixes,
)
from dubjudge.formats.cues.subtitles import is_subrip, is_substation, read_subrip, read_substation
from dubjudge.formats.cues.tabular import ScriptTable, read_tabular
from dubjudge.formats.cues.times import place_cues
from dubjudge.formats.cues.ttml import is_xml, read_ttml
from dubjudge.formats.table import parse_table
from dubjudge.formats.text import is_media, read_input, without_typesetting
from dubjudge.formats.timecode import Clock, FrameRate

MAX_SHEET_MB = 16
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".ttml", ".dfxp")

# Two sheets' edges for the same line differ by about this much; a word takes no longer.
_EDGE_S = 0.3
_BRUSHING_SHARE = 0.3  # of the shorter cue
_MIN_SHARED = 0.5


@dataclass(frozen=True)
class CueSheet:
    """Cues in order of time. Each note is a sentence on something assumed or left out."""

    cues: tuple[Cue, ...]
    clock: Clock
    notes: tuple[str, ...]


def read_cues(
    path: Path,
    *,
    clock: Clock,
    duration_s: float,
    source_language: str | None,
    target_language: str | None,
    source_cues: Path | None = None,
    are_subtitles: bool = False,
) -> CueSheet:
    """`clock` is what is known of the track; the result's adds what the sheet states or proves."""
    languages = Languages(source_language, target_language)
    dubbed = _read_sheet(Path(path), clock, duration_s, languages, are_subtitles)
    if source_cues is None:
        return dubbed
    originals = _read_sheet(Path(source_cues), dubbed.clock, duration_s, languages)
    cues, paired = _add_source_texts(dubbed.cues, originals.cues)
    notes = [*dubbed.notes, *originals.notes]
    if paired < len(cues):
        notes.append(
            f"{printable(Path(source_cues).name)}: {len(cues) - paired} of {len(cues)} cues got no "
            "source text from it, as none of its lines, or only part of one, is at their time."
        )
    return CueSheet(tuple(cues), dubbed.clock, tuple(notes))


def read_scripts(
    path: Path, *, source_language: str | None, target_language: str | None
) -> dict[str, Cue]:
    """The lines of a table without times, by their file name or id as it is written."""
    path, languages = Path(path), Languages(source_language, target_language)
    cues: dict[str, Cue] = {}
    with naming_file(path):
        table = parse_table(read_input(path, languages=languages.codes), _missing_for_scripts)
        script = ScriptTable(table, languages)
        if not script.has_text:
            raise SheetError("no column is named text, translation, source_text or the like")
        role = "file" if any(script.cell(row, "file") for row in table.rows) else "id"
        for row in table.rows:
            if row.problem:
                raise SheetError(row.problem, script.locate(row))
            name = script.cell(row, role)
            cue = _final_cue(script.cue(row, name, Fraction(0), Fraction(0)), name, Span(0.0, 0.0))
            if name and cues.setdefault(name, cue) != cue:
                raise SheetError(f"'{name}' already has another line", script.locate(row))
            if not name and (cue.text or cue.source_text) and len(set(row.cells) - {""}) > 1:
                raise SheetError(f"the line has no {role}", script.locate(row))
        if not cues:
            raise SheetError("there are no rows under the header")
    return cues


def _missing_for_scripts(keys: Sequence[str]) -> list[str]:
    roles = {known[0] for known in map(known_role, keys) if known}
    # A title such as "File: episode 3" is no header, so some other heading must be there.
    has_other = len(roles) > 1 or sum(key.isalpha() for key in keys) > 1
    return ["file or id"] * (not roles & {"file", "id"}) + ["text"] * (not has_other)


def _read_sheet(
    path: Path, clock: Clock, duration_s: float, languages: Languages, are_subtitles: bool = False
) -> CueSheet:
    with naming_file(path):
        if are_subtitles and is_media(path):
            sheet = read_embedded(path, languages)
        else:
            sheet = _parse_sheet(path, clock.rate, languages)
        if not sheet.cues:
            raise SheetError("it has no cues")
        check_count(len(sheet.cues))
        spans, clock = place_cues(sheet, clock, duration_s)
    named = take_name_prefixes(sheet.cues, sheet.notes)
    cues = [
        replace(cue, is_subtitle=are_subtitles)
        for cue in map(_final_cue, named, _unique_ids(named, sheet.notes), spans)
    ]
    return CueSheet(
        tuple(sorted(cues, key=lambda cue: cue.span)),
        clock,
        tuple(f"{printable(path.name)}: {note[0].lower()}{note[1:]}" for note in sheet.notes),
    )


def _parse_sheet(path: Path, rate: FrameRate | None, languages: Languages) -> ParsedSheet:
    file = read_input(path, MAX_SHEET_MB, languages.codes)
    if file.is_workbook:
        return read_tabular(file, rate, languages)
    if is_xml(file.data):
        return read_ttml(file, rate, languages)
    # Editors of right-to-left text put marks before numbers and times too.
    lines = list(map(without_typesetting, file.lines))
    if is_substation(lines):
        return read_substation(lines)
    if is_subrip(lines):
        return read_subrip(lines, rate)
    try:
        return read_tabular(file, rate, languages)
    except InputError as error:
        if path.suffix.lower() not in SUBTITLE_SUFFIXES:
            raise
        raise SheetError("found no cue with a start and an end time in it") from error


def _unique_ids(cues: Sequence[ParsedCue], notes: list[str]) -> list[str]:
    """A cue's own id goes before another's position, and the first before a repeat."""
    given = [one_line(cue.id or "") for cue in cues]
    taken, uses, ids = set(given), Counter[str](), []
    for position, own in enumerate(given, start=1):
        cue_id = stem = own or str(position)
        is_first = own is not None and not uses[own]
        uses[stem] += own is not None
        suffix = max(2, uses[stem])
        while not is_first and cue_id in taken:
            cue_id, suffix = f"{stem}-{suffix}", suffix + 1
        taken.add(cue_id)
        ids.append(cue_id)
    if repeated := [name for name, count in uses.items() if count > 1]:
        notes.append(f"Ids that are used more than once got a suffix: {listed(repeated)}.")
    return ids


def _final_cue(cue: ParsedCue, cue_id: str, span: Span) -> Cue:
    (text, ruby), (source_text, _) = split_ruby(cue.text), split_ruby(cue.source_text)
    rows = tuple(filter(None, map(one_line, text.split("\n"))))
    plain = Cue(cue_id, span, one_line(text), one_line(source_text), one_line(cue.character))
    return replace(plain, rows=rows, label=one_line(cue.label), ruby=ruby)


def _add_source_texts(cues: Sequence[Cue], originals: Sequence[Cue]) -> tuple[list[Cue], int]:
    """Give each cue the original's text from a second sheet, which may be cut differently.

    Both lists are in order of time. Returns the cues, and how many of them got a text.
    """
    field = "source_text" if any(cue.source_text for cue in originals) else "text"
    texts = {cue.id: getattr(cue, field) for cue in originals}
    groups = _originals_by_cue(cues, [cue for cue in originals if texts[cue.id]])
    paired = [
        replace(
            cue,
            source_text=" ".join(texts[original.id] for original in group),
            character=cue.character
            or sole_character([each.character or "" for each in group])
            or None,
        )
        if (group := groups.get(cue.id))
        else cue
        for cue in cues
    ]
    return paired, len(groups)


def _originals_by_cue(cues: Sequence[Cue], originals: Sequence[Cue]) -> dict[str, list[Cue]]:
    """For each cue, the originals that make up the whole of it and part of no other."""
    by_id = {original.id: original for original in originals}
    groups = {
        cue.id: [by_id[cue.id]]
        for cue in cues
        if cue.id in by_id
        and _coincide(cue.span, by_id[cue.id].span)
        and _has_same_character(cue, by_id[cue.id])
    }
    free = [original for original in originals if original.id not in groups]
    starts_s, ends_s = np.array([original.span for original in free]).reshape(-1, 2).T
    links, pairs = {}, 0
    for cue in cues:
        if cue.id not in groups:
            overlaps_s = np.minimum(ends_s, cue.span.end_s) - np.maximum(starts_s, cue.span.start_s)
            shorter_s = np.minimum(ends_s - starts_s, cue.span.duration_s)
            found = np.flatnonzero(overlaps_s > np.minimum(_EDGE_S, _BRUSHING_SHARE * shorter_s))
            check_overlaps(pairs := pairs + len(found))
            near = [free[index] for index in found]
            # Of people who talk over each other, the one with the same times and name.
            twins = [each for each in near if _coincide(cue.span, each.span)]
            named = [each for each in twins if cue.character and each.character == cue.character]
            links[cue.id] = named or twins or near
    claims = Counter(original.id for group in links.values() for original in group)
    for cue in cues:
        group = links.get(cue.id, [])
        if (
            group
            and all(claims[each.id] == 1 for each in group)
            and _together_cover(group, cue.span)
        ):
            groups[cue.id] = group
    return groups


def _coincide(one: Span, other: Span) -> bool:
    return max(abs(one.start_s - other.start_s), abs(one.end_s - other.end_s)) <= _EDGE_S


def _has_same_character(cue: Cue, original: Cue) -> bool:
    """Ids that are only positions can pair two people who speak at once."""
    return not (cue.character and original.character) or cue.character == original.character


def _together_cover(group: Sequence[Cue], span: Span) -> bool:
    spans = [original.span for original in group]
    return (
        all(one.overlap_s(other) <= _EDGE_S for one, other in pairwise(spans))
        and all(each.overlap_s(span) >= _MIN_SHARED * each.duration_s for each in spans)
        and Span(spans[0].start_s, spans[-1].end_s).overlap_s(span) >= _MIN_SHARED * span.duration_s
    )
