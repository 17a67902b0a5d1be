"""SMPTE timecode in exact fractions, and the clock that ties it to a track."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from dubjudge.core.errors import InputError
from dubjudge.core.files import printable

_WHOLE_RATES = (12, 15, 16, 18, 24, 25, 30, 48, 50, 60, 72, 90, 96, 100, 120)
_NTSC_RATES = tuple(Fraction(whole * 1000, 1001) for whole in (24, 30, 48, 60, 120))
# "23.98" is 23.976 rounded, and 24 is 0.024 away.
_RATE_TOLERANCE_FPS = Fraction(7, 1000)
# A start counted in samples can fall one sample short of its frame.
_FRAME_TOLERANCE_S = Fraction(1, 20_000)
_RATE = re.compile(
    r"(\d{1,6}/[1-9]\d{0,4}|\d{1,3}(?:\.\d{1,20})?)(?:fps|p)?"
    r"(?:(df|d|drop|dropframe)|ndf|nd|nondrop|nondropframe)?(?:fps)?"
)
_LABEL = re.compile(r"(\d{1,2})[:;.](\d\d)[:;.](\d\d)[:;](\d{1,3})")
_DOTTED_LABEL = re.compile(r"(\d{1,2})\.(\d\d)\.(\d\d)\.(\d\d)")
_CLOCK_START = re.compile(r"(\d{1,2}):([0-5]\d):([0-5]\d)([.,]\d{1,9})?")
_SECONDS_START = re.compile(r"\d{1,5}(\.\d{1,12})?")


@dataclass(frozen=True)
class FrameRate:
    """Frames per real second, and whether its labels skip numbers to keep up with the clock."""

    fps: Fraction
    drop: bool = False

    def __str__(self) -> str:
        number = f"{float(self.fps):.3f}".rstrip("0").rstrip(".")
        return f"{number}df" if self.drop else number

    @property
    def nominal_fps(self) -> int:
        """Frame numbers in a labelled second: 30 at 29.97."""
        return round(self.fps)

    @property
    def can_drop(self) -> bool:
        return self.fps.denominator == 1001 and self.nominal_fps % 30 == 0

    @property
    def skipped_per_minute(self) -> int:
        """Labels left out at the start of each minute but every tenth."""
        return self.nominal_fps // 15 if self.drop else 0

    @property
    def frames_per_day(self) -> int:
        return 144 * (600 * self.nominal_fps - 9 * self.skipped_per_minute)


def parse_frame_rate(text: str) -> FrameRate:
    """From "25", "23.976", "24000/1001", "29.97df" and the like. Plain 29.97 is non-drop."""
    if match := _RATE.fullmatch(re.sub(r"[\s_()]|(?<=.)-", "", text.casefold()).replace(",", ".")):
        for fps in (*map(Fraction, _WHOLE_RATES), *_NTSC_RATES):
            if abs(fps - Fraction(match[1])) <= _RATE_TOLERANCE_FPS:
                rate = FrameRate(fps, drop=match[2] is not None)
                if rate.drop and not rate.can_drop:
                    raise InputError(
                        f"Frame rate '{printable(text)}': drop-frame is for 29.97 and 59.94."
                    )
                return rate
    raise InputError(
        f"Unknown frame rate '{printable(text)}'; give one such as "
        "23.976, 24, 25, 29.97, 29.97df, 30, 50, 59.94 or 60."
    )


def label_fields(text: str) -> tuple[int, int, int, int] | None:
    """Hours, minutes, seconds and frames, or None for text that is not shaped like a label."""
    match = _LABEL.fullmatch(text.strip()) or _DOTTED_LABEL.fullmatch(text.strip())
    return (int(match[1]), int(match[2]), int(match[3]), int(match[4])) if match else None


def rate_of_label(label: str, rate: FrameRate) -> FrameRate:
    """A semicolon says drop-frame, at the rates that have it."""
    return replace(rate, drop=True) if ";" in label and rate.can_drop else rate


def label_to_frame(label: str, rate: FrameRate) -> int:
    """Frames since 00:00:00:00."""
    fields = label_fields(label)
    if fields is None or max(fields[1:3]) > 59:
        raise InputError(f"'{printable(label)}' is not a timecode such as 10:00:12:05.")
    hours, minutes, seconds, frames = fields
    rate = rate_of_label(label, rate)
    if ";" in label and rate.nominal_fps % 30 == 0 and not rate.drop:
        raise InputError(f"Timecode {label} is drop-frame, which {rate} fps is not; check --fps.")
    skipped = seconds == 0 and minutes % 10 != 0 and frames < rate.skipped_per_minute
    if skipped or frames >= rate.nominal_fps:
        raise InputError(f"Timecode {label} does not exist at {rate} fps; check it and --fps.")
    minutes += 60 * hours
    labels = (60 * minutes + seconds) * rate.nominal_fps + frames
    return labels - rate.skipped_per_minute * (minutes - minutes // 10)


def frame_to_label(frame: int, rate: FrameRate) -> str:
    """The label of a frame counted from 00:00:00:00. It wraps at midnight."""
    frame %= rate.frames_per_day
    per_minute, skipped = 60 * rate.nominal_fps, rate.skipped_per_minute
    tens, within = divmod(frame, 10 * per_minute - 9 * skipped)
    frame += skipped * (9 * tens + max(0, within - skipped) // (per_minute - skipped))
    seconds, frames = divmod(frame, rate.nominal_fps)
    mark = ";" if rate.drop else ":"
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{mark}{frames:02}"


def since(start_s: Fraction, time_s: Fraction, day_s: Fraction) -> Fraction:
    """From one time of day to another, the short way round midnight."""
    return (time_s - start_s + day_s / 2) % day_s - day_s / 2


@dataclass(frozen=True)
class Clock:
    """A track's timecode. Either part may be unknown."""

    rate: FrameRate | None = None
    start_s: Fraction | None = None  # real seconds from 00:00:00:00 to the first sample
    # `--start` as typed: what it comes to depends on a rate that may be learnt later.
    given_start: str | None = field(default=None, compare=False)

    def label(self, seconds_into_track: float) -> str:
        """The label of the frame that is showing at that moment."""
        rate, start_s = self._needed_rate(), self._needed_start_s()
        time_s = start_s + Fraction(seconds_into_track) + _FRAME_TOLERANCE_S
        return frame_to_label(math.floor(time_s * rate.fps), rate)

    def seconds(self, label: str) -> float:
        """Seconds into the track; negative before its start."""
        rate = rate_of_label(label, self._needed_rate())
        start_s = self.at_rate(rate)._needed_start_s()
        time_s = label_to_frame(label, rate) / rate.fps
        return float(since(start_s, time_s, rate.frames_per_day / rate.fps))

    def frames(self, duration_s: float) -> int:
        """A duration as the nearest whole number of frames."""
        return round(Fraction(duration_s) * self._needed_rate().fps)

    def at_rate(self, rate: FrameRate | None) -> "Clock":
        """The same clock at that rate, with a typed start read again."""
        if self.given_start is None:
            return Clock(rate, self.start_s)
        rate = rate and rate_of_label(self.given_start, rate)
        return Clock(rate, _parse_start_s(self.given_start, rate), self.given_start)

    def to_json(self) -> dict[str, str]:
        """What is unknown is left out."""
        parts = {"rate": self.rate, "start_s": self.start_s, "given_start": self.given_start}
        return {name: str(value) for name, value in parts.items() if value is not None}

    @classmethod
    def from_json(cls, stored: Mapping[str, str]) -> "Clock":
        return cls(
            parse_frame_rate(stored["rate"]) if "rate" in stored else None,
            Fraction(stored["start_s"]) if "start_s" in stored else None,
            stored.get("given_start"),
        )

    def _needed_rate(self) -> FrameRate:
        if self.rate is None:
            also = " and --start" if self.start_s is None and self.given_start is None else ""
            raise InputError(f"Timecode needs a frame rate, and none is known; give --fps{also}.")
        return self.rate

    def _needed_start_s(self) -> Fraction:
        if self.start_s is None:
            raise InputError(
                "The timecode at which the track starts is not known; "
                "give --start, such as 10:00:00:00 or 0."
            )
        return self.start_s


def settle_clock(known: Clock, fps: str | None, start: str | None) -> Clock:
    """The known clock, with the frame rate and the start replaced by those that the user gave."""
    if start is not None:
        known = replace(known, given_start=start.strip())
    return known.at_rate(known.rate if fps is None else parse_frame_rate(fps))


def _parse_start_s(text: str, rate: FrameRate | None) -> Fraction | None:
    """None for a timecode whose rate is still unknown."""
    if _SECONDS_START.fullmatch(text):
        return Fraction(text)
    if match := _CLOCK_START.fullmatch(text):
        # At 23.976, "10:00:00" means the label 10:00:00:00, which comes 36 s after ten hours.
        if rate and not match[4]:
            return label_to_frame(f"{text}:00", rate) / rate.fps
        whole_s = 3600 * int(match[1]) + 60 * int(match[2]) + int(match[3])
        return whole_s + Fraction(f"0{match[4] or ''}".replace(",", "."))
    fields = label_fields(text)
    if fields is None or max(fields[1:3]) > 59:
        raise InputError(
            f"--start '{printable(text)}' is not a timecode (10:00:00:00), "
            "a time (1:00:00.000) or a number of seconds."
        )
    if rate is None:
        return None if any(fields) else Fraction(0)
    return label_to_frame(text, rate) / rate.fps
