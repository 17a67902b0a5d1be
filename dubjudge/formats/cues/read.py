"""Read a cue sheet of any format, and tie it to its track."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from dubjudge.core.cue import Cue
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.spans import Span
from dubjudge.formats.cues.columns import known_role
from dubjudge.formats.cues.draft import Draft, DraftCue, SheetError, check_count, listed, naming
from dubjudge.formats.cues.languages import Languages
from dubjudge.formats.cues.markup import is_xml, parse_xml
from dubjudge.formats.cues.pairing import pair_cues
from dubjudge.formats.cues.placing import place_cues
from dubjudge.formats.cues.subrip import is_subrip, read_subrip
from dubjudge.formats.cues.substation import is_substation, read_substation
from dubjudge.formats.cues.tabular import Script, read_tabular
from dubjudge.formats.cues.ttml import read_ttml
from dubjudge.formats.cues.wording import one_line, take_name_prefixes
from dubjudge.formats.table import is_workbook, parse_table
from dubjudge.formats.text import decode_lines, is_unicode, read_bytes
from dubjudge.formats.timecode import Clock, FrameRate

MAX_SHEET_MB = 16
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".ttml", ".dfxp")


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
) -> CueSheet:
    """`clock` is what is known of the track; the result's adds what the sheet states or proves."""
    languages = Languages(source_language, target_language)
    sheet = _read_sheet(Path(path), clock, duration_s, languages)
    if source_cues is None:
        return sheet
    originals = _read_sheet(Path(source_cues), sheet.clock, duration_s, languages)
    cues, paired = pair_cues(sheet.cues, originals.cues)
    notes = [*sheet.notes, *originals.notes]
    if paired < len(cues):
        notes.append(
            f"{printable(Path(source_cues).name)}: {len(cues) - paired} of {len(cues)} cues got no "
            "source text from it, as none of its lines, or only part of one, is at their time."
        )
    return CueSheet(tuple(cues), sheet.clock, tuple(notes))


def read_scripts(
    path: Path, *, source_language: str | None, target_language: str | None
) -> dict[str, Cue]:
    """The lines of a table without times, by their file name or id as it is written."""
    path = Path(path)
    cues: dict[str, Cue] = {}
    with naming(path):
        table = parse_table(read_bytes(path), path, _missing_for_scripts)
        script = Script(table, Languages(source_language, target_language))
        if not script.has_text:
            raise SheetError("no column is named text, translation, source_text or the like")
        role = "file" if any(script.cell(row, "file") for row in table.rows) else "id"
        for row in table.rows:
            if row.problem:
                raise SheetError(row.problem, script.place(row))
            name = script.cell(row, role)
            cue = _finish(script.cue(row, name, Fraction(0), Fraction(0)), name, Span(0.0, 0.0))
            if name and cues.setdefault(name, cue) != cue:
                raise SheetError(f"'{name}' already has another line", script.place(row))
            if not name and (cue.text or cue.source_text) and len(set(row.cells) - {""}) > 1:
                raise SheetError(f"the line has no {role}", script.place(row))
        if not cues:
            raise SheetError("there are no rows under the header")
    return cues


def _missing_for_scripts(keys: Sequence[str]) -> list[str]:
    roles = {known[0] for known in map(known_role, keys) if known}
    # A title such as "File: episode 3" is no header, so some other heading must be there.
    has_other = len(roles) > 1 or sum(key.isalpha() for key in keys) > 1
    return ["file or id"] * (not roles & {"file", "id"}) + ["text"] * (not has_other)


def _read_sheet(path: Path, clock: Clock, duration_s: float, languages: Languages) -> CueSheet:
    with naming(path):
        draft = _read_draft(path, clock.rate, languages)
        if not draft.cues:
            raise SheetError("it has no cues")
        check_count(len(draft.cues))
        spans, clock = place_cues(draft, clock, duration_s)
    drafts = take_name_prefixes(draft.cues, draft.notes)
    cues = map(_finish, drafts, _unique_ids(drafts, draft.notes), spans)
    return CueSheet(
        tuple(sorted(cues, key=lambda cue: cue.span)),
        clock,
        tuple(f"{printable(path.name)}: {note[0].lower()}{note[1:]}" for note in draft.notes),
    )


def _read_draft(path: Path, rate: FrameRate | None, languages: Languages) -> Draft:
    data = read_bytes(path, MAX_SHEET_MB)
    if is_workbook(data):
        return read_tabular(data, path, rate, languages)
    if is_xml(data):
        return read_ttml(parse_xml(data, path), rate, languages)
    lines = decode_lines(data, path)
    if is_substation(lines):
        draft = read_substation(lines)
    elif is_subrip(lines):
        draft = read_subrip(lines, rate)
    else:
        try:
            draft = read_tabular(data, path, rate, languages)
        except InputError as error:
            if path.suffix.lower() not in SUBTITLE_SUFFIXES:
                raise
            raise SheetError("found no cue with a start and an end time in it") from error
    if not is_unicode(data):
        draft.notes.append("It is not in UTF-8, and was read as Windows-1252.")
    return draft


def _unique_ids(cues: Sequence[DraftCue], notes: list[str]) -> list[str]:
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


def _finish(cue: DraftCue, cue_id: str, span: Span) -> Cue:
    return Cue(cue_id, span, *map(one_line, (cue.text, cue.source_text, cue.character)))
