"""The ways in which a sheet writes a time."""

import re
import unicodedata
from collections.abc import Iterable
from fractions import Fraction

from dubjudge.formats.cues.draft import SheetError
from dubjudge.formats.timecode import FrameRate, label_fields, label_to_frame, rate_of_label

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


def parse_number(text: str, *, is_count: bool = False) -> Fraction | None:
    """With either decimal mark. "1,250" is a thousand and more only where it is a count."""
    text = _tidy(text)
    plain, grouped = _PLAIN_NUMBER.fullmatch(text), _GROUPED_NUMBER.fullmatch(text)
    if grouped and (is_count or not plain):
        return Fraction(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
    return Fraction(text.replace(",", ".")) if plain else None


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


def _tidy(text: str) -> str:
    """Without the marks that keep a spreadsheet from reading a time as a number."""
    if len(text) > _MAX_CHARACTERS:
        return ""
    return unicodedata.normalize("NFKC", text).casefold().strip(" \t'\"=\u200b\u200e\u200f")
