"""ASS and SSA."""

import re
from collections.abc import Sequence

from dubjudge.formats.cues.draft import Draft, DraftCue, SheetError, at, check_count, listed
from dubjudge.formats.cues.times import TimeReader
from dubjudge.formats.cues.wording import without_markup

_USUAL_FORMAT = "layer,start,end,style,name,marginl,marginr,marginv,effect,text"
_OVERRIDE = re.compile(r"(\{[^{}]*\})")
_DRAWING_SCALE = re.compile(r"\\p(\d)")
_SIGN_STYLE = re.compile(r"\bsigns?\b", re.IGNORECASE)


def is_substation(lines: Sequence[str]) -> bool:
    return any(line.strip().casefold() in ("[script info]", "[events]") for line in lines[:200])


def read_substation(lines: Sequence[str]) -> Draft:
    draft, times = Draft(), TimeReader(None, ())
    columns = _USUAL_FORMAT.split(",")
    comments, drawings, signs = [], [], []
    for number, line in enumerate(lines, start=1):
        kind, _, rest = line.strip().partition(":")
        kind, place = kind.strip().casefold(), f"line {number}"
        if kind == "format":
            names = [name.strip().casefold() for name in rest.split(",")]
            columns = names if {"start", "end", "text"} <= set(names) else columns
        elif kind == "comment" and rest.count(",") >= len(columns) - 1:
            comments.append(place)
        elif kind == "dialogue":
            event = _fields(rest, columns, place)
            text, has_drawing = _spoken(event["text"])
            if has_drawing and not text.strip():
                drawings.append(place)
                continue
            if _SIGN_STYLE.search(event.get("style", "")):
                signs.append(place)
            with at(place):
                start_s, end_s = times.seconds(event["start"]), times.seconds(event["end"])
            character = event.get("name") or event.get("actor", "")
            draft.cues.append(DraftCue(place, None, start_s, end_s, text, character=character))
            check_count(len(draft.cues))
    for what, places in (("Comments", comments), ("Drawings", drawings)):
        if places:
            draft.notes.append(f"{what} were left out: {listed(places)}.")
    if signs:
        draft.notes.append(f"Signs were kept, though they may not be spoken: {listed(signs)}.")
    return draft


def _fields(event: str, columns: Sequence[str], place: str) -> dict[str, str]:
    """Only the text may hold commas, so it gets the ones that are left over."""
    cells, index = event.split(","), columns.index("text")
    spare = len(cells) - len(columns)
    if spare < 0:
        raise SheetError(f"{len(cells)} fields where the format has {len(columns)}", place)
    cells[index : index + spare + 1] = [",".join(cells[index : index + spare + 1])]
    return {name: cell.strip() for name, cell in zip(columns, cells, strict=True)}


def _spoken(text: str) -> tuple[str, bool]:
    """The words, and whether there was a drawing among them."""
    words, is_drawing, has_drawing = [], False, False
    for index, part in enumerate(_OVERRIDE.split(text)):
        if index % 2 and (scales := _DRAWING_SCALE.findall(part)):
            is_drawing = scales[-1] != "0"
            has_drawing |= is_drawing
        elif not index % 2 and not is_drawing:
            words.append(part)
    return without_markup("".join(words).replace("\\h", " ")), has_drawing
