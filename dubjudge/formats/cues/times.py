"""A cue sheet's times: read each as it is written, then place them all on the track."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fractions import Fraction
from statistics import median

from dubjudge.core.spans import Span
from dubjudge.formats.cues.parsed import ParsedSheet, SheetError, listed, located
from dubjudge.formats.text import without_typesetting
from dubjudge.formats.timecode import (
    Clock,
    FrameRate,
    label_fields,
    label_to_frame,
    rate_of_label,
    settle_clock,
    since,
)

DAY_S = Fraction(86_400)

_CLOCK = re.compile(
    # A spreadsheet's time cell may come with a day before it, or AM or PM after it.
    r"(?:(?:1899-12-3[01]|190[04]-01-01)[ t]|1 day, )?"
    r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]?\d)(?:[.,](\d{1,20})|:(\d{3}))?(?: ?([ap])m)?"
)
_WITH_UNIT = re.compile(r"(.*\d) ?(ms|s|secs?|seconds?)")
_PLAIN_NUMBER = re.compile(r"\+?(\d{1,12}[.,]?\d{0,30}|[.,]\d{1,30})(e[-+]?\d{1,2})?")
_GROUPED_NUMBER = re.compile(
    r"([1-9]\d{0,2}([ ,.'’])\d{3}(?:\2\d{3}){0,2})(?:(?!\2)[.,](\d{1,30}))?"
)
_MAX_CHARACTERS = 60

# Programmes start on a whole hour, and their leaders up to two minutes before it.
_EARLIEST_PROGRAMME_S = 58 * 60
_LATE_EVENING_S = 23 * 3600
_SLACK_S = 1  # the track's length may be approximate
_NEARLY_ALL = 0.9
_LONG_CUE_S = 30


class TimeReader:
    """Reads one sheet's times. It sees them all first, as one semicolon makes all drop-frame."""

    def __init__(self, rate: FrameRate | None, texts: Iterable[str]) -> None:
        self.rate = rate
        labels = [label for label in map(_tidy, texts) if self._is_label(label)]
        self.has_labels = bool(labels)
        self.rate = rate and rate_of_label("".join(labels), rate)

    def seconds(self, text: str, unit: str = "s") -> Fraction:
        """A bare number is in `unit`: "s", "ms", "frames" or "days"."""
        tidy = _tidy(text)
        if self._is_label(tidy):
            rate = self._needed_rate(f"timecode {tidy}")
            return label_to_frame(tidy, rate) / rate.fps
        if (match := _CLOCK.fullmatch(tidy)) and not (match[1] and int(match[2]) > 59):
            hours = int(match[1] or 0)
            if match[6]:
                hours = hours % 12 + (12 if match[6] == "p" else 0)
            whole_s = 3600 * hours + 60 * int(match[2]) + int(match[3])
            return whole_s + Fraction(f"0.{match[4] or match[5] or 0}")
        if match := _WITH_UNIT.fullmatch(tidy):
            tidy, unit = match[1], "ms" if match[2] == "ms" else "s"
        number = parse_number(tidy, is_count=unit in ("ms", "frames"))
        if number is None:
            raise SheetError(
                f"'{text[:_MAX_CHARACTERS]}' is not a time such as 12.4, 0:00:12.400 or 10:00:12:10"
            )
        if unit == "frames":
            return number / self._needed_rate("a count of frames").fps
        return number * {"s": Fraction(1), "ms": Fraction(1, 1000), "days": DAY_S}[unit]

    def _is_label(self, text: str) -> bool:
        # Three digits after the last colon are milliseconds, unless frames go that high.
        is_fast = self.rate is not None and self.rate.nominal_fps > 100
        return label_fields(text) is not None and (is_fast or not text[-3:].isdigit())

    def _needed_rate(self, what: str) -> FrameRate:
        if self.rate is None:
            raise SheetError(f"{what} needs a frame rate, and none is known; give --fps")
        return self.rate


def parse_number(text: str, *, is_count: bool = False) -> Fraction | None:
    """With either decimal mark. "1,250" is a thousand and more only where it is a count."""
    text = _tidy(text)
    plain, grouped = _PLAIN_NUMBER.fullmatch(text), _GROUPED_NUMBER.fullmatch(text)
    if grouped and (is_count or not plain):
        return Fraction(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    return Fraction(text.replace(",", ".")) if plain else None


def place_cues(sheet: ParsedSheet, clock: Clock, duration_s: float) -> tuple[list[Span], Clock]:
    """Each cue's span on the track, and the clock with what the sheet adds to it.

    A sheet's times may count from the start of the track or from the programme's timecode. The
    reading that puts its cues inside the track is taken.
    """
    same_speed = clock.rate and sheet.rate and clock.rate.fps == sheet.rate.fps
    if clock.rate is None or (same_speed and sheet.is_timecode):
        with located(None):
            clock = clock.at_rate(sheet.rate)
    elif sheet.rate and not same_speed:
        sheet.notes.append(f"Its times were read at its own {sheet.rate} fps, not {clock.rate}.")
    _check_units(sheet, duration_s)
    origin_s, clock = _find_origin(sheet, clock, duration_s)
    spans = []
    for cue in sheet.cues:
        start_s, end_s = (
            _since_origin(origin_s, time_s, sheet) for time_s in (cue.start_s, cue.end_s)
        )
        if end_s < start_s:
            raise SheetError("the cue ends before it starts", cue.where)
        spans.append(Span(round(float(start_s), 6), round(float(end_s), 6)))
    placed = list(zip(sheet.cues, spans, strict=True))
    if early := [cue.where for cue, span in placed if span.start_s < 0]:
        sheet.notes.append(f"Cues that start before the track were cut to it: {listed(early)}.")
    if late := [cue.where for cue, span in placed if span.start_s > duration_s]:
        sheet.notes.append(f"Cues start after the end of the track: {listed(late)}.")
    return [Span(max(0.0, span.start_s), max(0.0, span.end_s)) for span in spans], clock


def _tidy(text: str) -> str:
    """Without the marks that keep a spreadsheet from reading a time as a number."""
    if len(text) > _MAX_CHARACTERS:
        return ""
    return unicodedata.normalize("NFKC", without_typesetting(text)).casefold().strip(" \t'\"=")


def _check_units(sheet: ParsedSheet, duration_s: float) -> None:
    """Milliseconds, frames or minutes taken for seconds make cues far too long."""
    typical_s = median(cue.end_s - cue.start_s for cue in sheet.cues)
    starts_s, ends_s = zip(*((cue.start_s, cue.end_s) for cue in sheet.cues), strict=True)
    whole = all(time_s.denominator == 1 for time_s in starts_s + ends_s)
    if whole and typical_s > _LONG_CUE_S and max(ends_s) - min(starts_s) > 2 * duration_s:
        raise SheetError(
            f"a typical cue would last {float(typical_s):,.0f} s, so its times are in some other "
            "unit; write them as H:MM:SS.mmm, or name the columns start_ms or start_frame"
        )


def _find_origin(sheet: ParsedSheet, clock: Clock, duration_s: float) -> tuple[Fraction, Clock]:
    def inside(origin_s: Fraction) -> int:
        times_s = (_since_origin(origin_s, cue.start_s, sheet) for cue in sheet.cues)
        return sum(-_SLACK_S <= time_s <= duration_s + _SLACK_S for time_s in times_s)

    from_zero = inside(Fraction(0))
    is_given = clock.given_start is not None
    clocks = [clock]
    if sheet.start and not is_given:
        with located("its stated start"):
            clocks.append(settle_clock(clock, None, sheet.start))
    may_be_zero = from_zero > 0 and not _counts_from_an_hour(sheet, from_zero)
    for each in clocks:
        origin_s = _origin_s(each, sheet)
        if origin_s is None or not (fitting := inside(origin_s)):
            continue
        before = sum(_since_origin(origin_s, cue.end_s, sheet) < 0 for cue in sheet.cues)
        if not is_given and before > max(1, (1 - _NEARLY_ALL) * len(sheet.cues)):
            continue  # a time of day that merely falls within the programme
        # When both fit, timecode counts from the start, and other times only if the user says so.
        trusted = is_given or sheet.is_timecode or not may_be_zero
        if origin_s == 0 and not (is_given or may_be_zero):
            continue  # a recorder with no timecode writes zero
        if fitting >= _NEARLY_ALL * from_zero if trusted else _NEARLY_ALL * fitting > from_zero:
            if origin_s:
                sheet.notes.append(
                    f"Its times were counted from a start at {_describe_start(each)}."
                )
            return origin_s, each
    if not may_be_zero:
        first_s = min(cue.start_s for cue in sheet.cues)
        known = clock.start_s is not None or is_given
        raise SheetError(
            f"its cues lie between {_hms(first_s)} and "
            f"{_hms(max(cue.end_s for cue in sheet.cues))}, and the track lasts {_hms(duration_s)}"
            + (f" from {_describe_start(clock)}" if known else "")
            + "; give the timecode of the track's first sample as --start, such as 10:00:00:00 or 0"
        )
    if clock.start_s or (is_given and clock.start_s is None):
        sheet.notes.append(f"Its times were counted from zero, not from {_describe_start(clock)}.")
    if sheet.is_timecode and not is_given:
        return Fraction(0), Clock(clock.rate, Fraction(0))
    return Fraction(0), clock if clock.start_s is not None else clocks[-1]


def _counts_from_an_hour(sheet: ParsedSheet, from_zero: int) -> bool:
    """Whether the times may be a programme's timecode. A title cue or two at zero is allowed."""
    starts_s = [cue.start_s for cue in sheet.cues]
    early = sum(start_s < _EARLIEST_PROGRAMME_S for start_s in starts_s)
    strays = max(len(starts_s) // 20, min(2, (len(starts_s) - 1) // 3))
    crosses_midnight = _LATE_EVENING_S <= starts_s[0] < DAY_S
    overflows = from_zero < _NEARLY_ALL * len(starts_s)
    return early == 0 or (early <= strays and overflows) or crosses_midnight


def _origin_s(clock: Clock, sheet: ParsedSheet) -> Fraction | None:
    """The track's start, as the sheet would write it."""
    if sheet.is_timecode:
        with located(None):
            return clock.at_rate(sheet.rate).start_s
    typed = clock.given_start
    if typed and label_fields(typed) is None:
        return settle_clock(Clock(), None, typed).start_s
    if typed is None and (clock.start_s is None or clock.rate is None):
        return clock.start_s
    # Subtitles for a programme at 01:00:00:00 count from 1:00:00.000, even at 23.976.
    hours, minutes, seconds, frames = label_fields(typed or clock.label(0)) or (0, 0, 0, 0)
    whole_s = Fraction(3600 * hours + 60 * minutes + seconds)
    if not frames:
        return whole_s
    if clock.rate:
        return whole_s + frames / clock.rate.fps
    if _any_near(whole_s, [cue.start_s for cue in sheet.cues]):
        raise SheetError(f"a start at {typed} needs a frame rate, and none is known; give --fps")
    return None


def _any_near(origin_s: Fraction, times_s: Sequence[Fraction]) -> bool:
    return any(0 <= time_s - origin_s < _EARLIEST_PROGRAMME_S for time_s in times_s)


def _since_origin(origin_s: Fraction, time_s: Fraction, sheet: ParsedSheet) -> Fraction:
    if origin_s == 0:
        return time_s
    rate = sheet.rate if sheet.is_timecode else None
    return since(origin_s, time_s, rate.frames_per_day / rate.fps if rate else DAY_S)


def _describe_start(clock: Clock) -> str:
    return clock.given_start or (clock.label(0) if clock.rate else _hms(clock.start_s or 0))


def _hms(time_s: Fraction | float) -> str:
    minutes, seconds = divmod(int(min(time_s, 10**12)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
