"""Time expressions in TTML, which its root's parameters give their meaning."""

import re
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from dubjudge.core.errors import InputError
from dubjudge.formats.cues.draft import SheetError
from dubjudge.formats.cues.times import TimeReader
from dubjudge.formats.timecode import FrameRate, label_to_frame, parse_frame_rate

_OFFSET = re.compile(r"(\d{1,18}(?:\.\d{1,18})?)(h|ms|m|s|f|t)")
_WITH_FRAMES = re.compile(r"((\d{1,3}:\d\d:\d\d)[:;](\d\d))(?:\.(\d{1,6}))?")
_UNITS_S = {"h": Fraction(3600), "m": Fraction(60), "s": Fraction(1), "ms": Fraction(1, 1000)}


class TtmlTimes:
    """`known_rate` stands in for a missing frameRate: the standard's default of 30 is a guess."""

    def __init__(self, parameters: Mapping[str, str], known_rate: FrameRate | None) -> None:
        self.is_timecode = parameters.get("timeBase") == "smpte"
        self._subframes = _positive(parameters, "subFrameRate") or Fraction(1)
        self._ticks_per_s = _positive(parameters, "tickRate")
        self._fps = known_rate.fps if known_rate else None
        self.rate = known_rate
        if fps := _positive(parameters, "frameRate"):
            self._fps = fps * (_positive(parameters, "frameRateMultiplier") or 1)
            self.rate = _usual_rate(self._fps)
            self._ticks_per_s = self._ticks_per_s or self._fps * self._subframes
        if self.is_timecode and parameters.get("dropMode", "nonDrop") != "nonDrop":
            if parameters["dropMode"] != "dropNTSC" or (self.rate and not self.rate.can_drop):
                raise SheetError("drop-frame is read only as dropNTSC at 29.97 or 59.94 fps")
            self.rate = self.rate and replace(self.rate, drop=True)

    def seconds(self, text: str) -> Fraction:
        text = text.strip()
        if match := _OFFSET.fullmatch(text):
            if match[2] == "f":
                return Fraction(match[1]) / self._needed_fps(text)
            if match[2] == "t":
                if self._ticks_per_s is None:
                    raise SheetError(f"'{text}' counts ticks, but the file states no tickRate")
                return Fraction(match[1]) / self._ticks_per_s
            return Fraction(match[1]) * _UNITS_S[match[2]]
        if match := _WITH_FRAMES.fullmatch(text):
            fps = self._needed_fps(text)
            subframe_s = int(match[4] or 0) / self._subframes / fps
            if self.is_timecode and self.rate:
                return label_to_frame(match[1], self.rate) / self.rate.fps + subframe_s
            if int(match[3]) >= fps:
                raise SheetError(f"'{text}' has a frame that does not exist at {float(fps):g} fps")
            return TimeReader(None, ()).seconds(match[2]) + int(match[3]) / fps + subframe_s
        if self.is_timecode and self.rate and re.fullmatch(r"\d\d:\d\d:\d\d", text):
            return self.seconds(f"{text}:00")
        return TimeReader(None, ()).seconds(text)

    def _needed_fps(self, text: str) -> Fraction:
        if self._fps is None:
            raise SheetError(f"'{text}' counts frames, but no frame rate is known; give --fps")
        return self._fps


def _usual_rate(fps: Fraction) -> FrameRate | None:
    try:
        return parse_frame_rate(f"{float(fps):.4f}")
    except InputError:
        return None


def _positive(parameters: Mapping[str, str], name: str) -> Fraction | None:
    """A number, or a ratio written as "1000 1001"."""
    if name not in parameters:
        return None
    match = re.fullmatch(r"([1-9]\d{0,11}(?:\.\d{1,9})?)(?:\s+([1-9]\d{0,8}))?", parameters[name])
    if match is None:
        raise SheetError(f"{name} '{parameters[name][:40]}' is not a positive number")
    return Fraction(match[1]) / int(match[2] or 1)
