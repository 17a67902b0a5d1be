"""Subtitles in plain text: SRT, WebVTT, ASS and SSA."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from dubjudge.formats.cues.parsed import (
    ParsedCue,
    ParsedSheet,
    SheetError,
    check_count,
    listed,
    located,
    one_line,
    sole_character,
    without_markup,
)
from dubjudge.formats.cues.times import TimeReader
from dubjudge.formats.timecode import FrameRate

_TIMING = re.compile(r"(-?\d{1,3}:\S{1,20}?)\s{0,9}(?:[-–—]{1,3} ?(?:>|&gt;)|→)\s{0,9}(\S+)(\s.*)?")
_BROKEN_TIMING = re.compile(r"\d{1,2}:\d\d:\d\d[,.]\d{3}\b|[\d:,. ]{8,30}-->|.{0,30}--> ?\d+:\d\d")
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,80})?\s([^<>]{1,200})>")
_WORD_TIME = re.compile(r"<[\d:.]{5,14}>")
_NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")
_COMMENT = re.compile(r"(NOTE|STYLE|REGION)(\s|$)")
_ROLLING_GAP_S = 0.05

_USUAL_FORMAT = "layer,start,end,style,name,marginl,marginr,marginv,effect,text"
_OVERRIDE = re.compile(r"(\{[^{}]*\})")
_DRAWING_SCALE = re.compile(r"\\p(\d)")
_SIGN_STYLE = re.compile(r"\bsigns?\b", re.IGNORECASE)


def is_subrip(lines: Sequence[str]) -> bool:
    return _is_webvtt(lines) or any(_TIMING.fullmatch(line.strip()) for line in lines[:200])


def read_subrip(lines: Sequence[str], rate: FrameRate | None) -> ParsedSheet:
    """SRT or WebVTT. The timing lines mark the cues, since blank lines go missing or double."""
    is_webvtt = _is_webvtt(lines)
    timings, in_comment = {}, False
    for index, line in enumerate(lines):
        if is_webvtt and (index == 0 or lines[index - 1].isspace()):
            in_comment = _COMMENT.match(line) is not None
        match = _TIMING.fullmatch(line.strip())
        # As in a browser, a whole timing ends a comment and starts a cue.
        if match and (not in_comment or match[2][0].isdigit()):
            timings[index] = match[1], match[2]
            check_count(len(timings))
            in_comment = False
        elif not in_comment and _BROKEN_TIMING.match(line.strip()):
            raise SheetError(
                f"'{line.strip()[:80]}' is not a timing such as 00:00:12,400 --> 00:00:14,000",
                f"line {index + 1}",
            )
    times = TimeReader(rate, (text for pair in timings.values() for text in pair))
    sheet = ParsedSheet(rate=times.rate, is_timecode=times.has_labels)
    cue_id: str | None = None
    broken = []
    for index, following in pairwise([-1, *timings, len(lines)]):
        # Automatic captions use a line of one space as text, so only SRT counts it as blank.
        body = [line.rstrip("\n") for line in lines[index + 1 : following]]
        body = body if is_webvtt else [line.strip() for line in body]
        next_id = _take_cue_number(body, cue_id, is_first=index < 0)
        if is_webvtt and next_id is None and following < len(lines):
            next_id = _take_cue_name(body)
        blocks = _blocks(body, is_webvtt)
        if index >= 0:
            where, text = f"line {index + 1}", "\n".join(blocks)
            broken += [where] * (len(blocks) > 1)
            with located(where):
                start_s, end_s = map(times.seconds, timings[index])
            character = sole_character(
                [without_markup(name).strip() for name in _VOICE.findall(text)]
            )
            sheet.cues.append(
                ParsedCue(where, cue_id, start_s, end_s, without_markup(text), character=character)
            )
        elif blocks and not is_webvtt:
            sheet.notes.append("The text above the first cue was left out.")
        cue_id = next_id
    if broken:
        sheet.notes.append(f"Text after a blank line was kept in the cue at {listed(broken)}.")
    if is_webvtt:
        _drop_rolling_repeats(sheet, has_word_times=any(_WORD_TIME.search(line) for line in lines))
    return sheet


def is_substation(lines: Sequence[str]) -> bool:
    return any(line.strip().casefold() in ("[script info]", "[events]") for line in lines[:200])


def read_substation(lines: Sequence[str]) -> ParsedSheet:
    """ASS or SSA."""
    sheet, times = ParsedSheet(), TimeReader(None, ())
    columns = _USUAL_FORMAT.split(",")
    comments, drawings, signs = [], [], []
    for number, line in enumerate(lines, start=1):
        kind, _, rest = line.strip().partition(":")
        kind, where = kind.strip().casefold(), f"line {number}"
        if kind == "format":
            names = [name.strip().casefold() for name in rest.split(",")]
            columns = names if {"start", "end", "text"} <= set(names) else columns
        elif kind == "comment" and rest.count(",") >= len(columns) - 1:
            comments.append(where)
        elif kind == "dialogue":
            event = _event_fields(rest, columns, where)
            text, has_drawing = event_words(event["text"])
            if has_drawing and not text.strip():
                drawings.append(where)
                continue
            if _SIGN_STYLE.search(event.get("style", "")):
                signs.append(where)
            with located(where):
                start_s, end_s = times.seconds(event["start"]), times.seconds(event["end"])
            character = event.get("name") or event.get("actor", "")
            sheet.cues.append(ParsedCue(where, None, start_s, end_s, text, character=character))
            check_count(len(sheet.cues))
    for what, lines_left_out in (("Comments", comments), ("Drawings", drawings)):
        if lines_left_out:
            sheet.notes.append(f"{what} were left out: {listed(lines_left_out)}.")
    if signs:
        sheet.notes.append(f"Signs were kept, though they may not be spoken: {listed(signs)}.")
    return sheet


def _is_webvtt(lines: Sequence[str]) -> bool:
    return next((line for line in lines if line.strip()), "").lstrip().upper().startswith("WEBVTT")


def _take_cue_number(body: list[str], last_id: str | None, is_first: bool) -> str | None:
    """Remove the next cue's number from the end of this cue's lines. "1984" may be dialogue."""
    filled = [index for index, line in enumerate(body) if line.strip()]
    if not filled or not re.fullmatch(r"\d{1,9}", number := body[filled[-1]].strip()):
        return None
    index = filled[-1]
    set_off = is_first or (index > 0 and not body[index - 1].strip())
    touches_timing = index == len(body) - 1
    follows = is_first or (last_id or "").lstrip("0") == str(int(number) - 1).lstrip("0")
    if set_off + touches_timing + (follows and (is_first or last_id is not None)) < 2:
        return None
    del body[index:]
    return number


def _take_cue_name(body: list[str]) -> str | None:
    """Remove the next cue's WebVTT identifier from the end of this cue's lines."""
    if len(body) > 1 and body[-1].strip() and not body[-2] and not _NOT_A_CUE.match(body[-1]):
        return body.pop().strip()
    return None


def _blocks(body: Sequence[str], is_webvtt: bool) -> list[str]:
    first, *others = re.split(r"\n\n+", "\n" + "\n".join(body))
    kept = [first, *(block for block in others if not (is_webvtt and _NOT_A_CUE.match(block)))]
    return [block.strip() for block in kept if block.strip()]


def _drop_rolling_repeats(sheet: ParsedSheet, has_word_times: bool) -> None:
    """Rolling captions show each line again above the next one."""
    rows = [[row for row in map(one_line, cue.text.split("\n")) if row] for cue in sheet.cues]
    repeats = [
        index
        for index, (before, cue) in enumerate(pairwise(sheet.cues), start=1)
        if rows[index]
        and rows[index][:1] == rows[index - 1][-1:]
        and abs(cue.start_s - before.end_s) < _ROLLING_GAP_S
    ]
    # Two people may well say "No." in turn, so repeating has to be the file's habit.
    scrolled = sum(len(rows[index]) > 1 for index in repeats)
    if scrolled and (has_word_times or (scrolled > 1 and 2 * len(repeats) >= len(rows))):
        for index in repeats:
            sheet.cues[index] = replace(sheet.cues[index], text="\n".join(rows[index][1:]))
        sheet.notes.append(f"Lines that rolling captions repeat were left out ({len(repeats)}).")


def _event_fields(event: str, columns: Sequence[str], where: str) -> dict[str, str]:
    """Only the text may hold commas, so it gets the ones that are left over."""
    cells, index = event.split(","), columns.index("text")
    spare = len(cells) - len(columns)
    if spare < 0:
        raise SheetError(f"{len(cells)} fields where the format has {len(columns)}", where)
    cells[index : index + spare + 1] = [",".join(cells[index : index + spare + 1])]
    return {name: cell.strip() for name, cell in zip(columns, cells, strict=True)}


def event_words(text: str) -> tuple[str, bool]:
    """The words, and whether there was a drawing among them."""
    words, is_drawing, has_drawing = [], False, False
    for index, part in enumerate(_OVERRIDE.split(text)):
        if index % 2 and (scales := _DRAWING_SCALE.findall(part)):
            is_drawing = scales[-1] != "0"
            has_drawing |= is_drawing
        elif not index % 2 and not is_drawing:
            words.append(part)
    return without_markup("".join(words).replace("\\h", " ")), has_drawing
