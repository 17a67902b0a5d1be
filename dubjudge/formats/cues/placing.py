"""Find what a sheet's times count from: the start of the track, or the programme's timecode."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import median

from dubjudge.core.spans import Span
from dubjudge.formats.cues.draft import Draft, SheetError, at, listed
from dubjudge.formats.cues.times import DAY_S
from dubjudge.formats.timecode import Clock, label_fields, settle_clock, since

# Programmes start on a whole hour, and their leaders up to two minutes before it.
_EARLIEST_PROGRAMME_S = 58 * 60
_LATE_EVENING_S = 23 * 3600
_SLACK_S = 1  # the track's length may be approximate
_NEARLY_ALL = 0.9
_LONG_CUE_S = 30


def place_cues(draft: Draft, clock: Clock, duration_s: float) -> tuple[list[Span], Clock]:
    """Each cue's span on the track, and the clock with what the sheet adds to it."""
    same_speed = clock.rate and draft.rate and clock.rate.fps == draft.rate.fps
    if clock.rate is None or (same_speed and draft.is_timecode):
        with at(None):
            clock = clock.at_rate(draft.rate)
    elif draft.rate and not same_speed:
        draft.notes.append(f"Its times were read at its own {draft.rate} fps, not {clock.rate}.")
    _check_units(draft, duration_s)
    origin_s, clock = _find_origin(draft, clock, duration_s)
    spans = []
    for cue in draft.cues:
        start_s, end_s = (_after(origin_s, time_s, draft) for time_s in (cue.start_s, cue.end_s))
        if end_s < start_s:
            raise SheetError("the cue ends before it starts", cue.place)
        spans.append(Span(round(float(start_s), 6), round(float(end_s), 6)))
    placed = list(zip(draft.cues, spans, strict=True))
    if early := [cue.place for cue, span in placed if span.start_s < 0]:
        draft.notes.append(f"Cues that start before the track were cut to it: {listed(early)}.")
    if late := [cue.place for cue, span in placed if span.start_s > duration_s]:
        draft.notes.append(f"Cues start after the end of the track: {listed(late)}.")
    return [Span(max(0.0, span.start_s), max(0.0, span.end_s)) for span in spans], clock


def _check_units(draft: Draft, duration_s: float) -> None:
    """Milliseconds, frames or minutes taken for seconds make cues far too long."""
    typical_s = median(cue.end_s - cue.start_s for cue in draft.cues)
    starts_s, ends_s = zip(*((cue.start_s, cue.end_s) for cue in draft.cues), strict=True)
    whole = all(time_s.denominator == 1 for time_s in starts_s + ends_s)
    if whole and typical_s > _LONG_CUE_S and max(ends_s) - min(starts_s) > 2 * duration_s:
        raise SheetError(
            f"a typical cue would last {float(typical_s):,.0f} s, so its times are in some other "
            "unit; write them as H:MM:SS.mmm, or name the columns start_ms or start_frame"
        )


def _find_origin(draft: Draft, clock: Clock, duration_s: float) -> tuple[Fraction, Clock]:
    def inside(origin_s: Fraction) -> int:
        times_s = (_after(origin_s, cue.start_s, draft) for cue in draft.cues)
        return sum(-_SLACK_S <= time_s <= duration_s + _SLACK_S for time_s in times_s)

    from_zero = inside(Fraction(0))
    is_given = clock.given_start is not None
    clocks = [clock]
    if draft.start and not is_given:
        with at("its stated start"):
            clocks.append(settle_clock(clock, None, draft.start))
    may_be_zero = from_zero > 0 and not _counts_from_an_hour(draft, from_zero)
    for each in clocks:
        origin_s = _origin_s(each, draft)
        if origin_s is None or not (fitting := inside(origin_s)):
            continue
        before = sum(_after(origin_s, cue.end_s, draft) < 0 for cue in draft.cues)
        if not is_given and before > max(1, (1 - _NEARLY_ALL) * len(draft.cues)):
            continue  # a time of day that merely falls within the programme
        # When both fit, timecode counts from the start, and other times only if the user says so.
        trusted = is_given or draft.is_timecode or not may_be_zero
        if origin_s == 0 and not (is_given or may_be_zero):
            continue  # a recorder with no timecode writes zero
        if fitting >= _NEARLY_ALL * from_zero if trusted else _NEARLY_ALL * fitting > from_zero:
            if origin_s:
                draft.notes.append(f"Its times were counted from a start at {_shown(each)}.")
            return origin_s, each
    if not may_be_zero:
        first_s = min(cue.start_s for cue in draft.cues)
        known = clock.start_s is not None or is_given
        raise SheetError(
            f"its cues lie between {_hms(first_s)} and "
            f"{_hms(max(cue.end_s for cue in draft.cues))}, and the track lasts {_hms(duration_s)}"
            + (f" from {_shown(clock)}" if known else "")
            + "; give the timecode of the track's first sample as --start, such as 10:00:00:00 or 0"
        )
    if clock.start_s or (is_given and clock.start_s is None):
        draft.notes.append(f"Its times were counted from zero, not from {_shown(clock)}.")
    if draft.is_timecode and not is_given:
        return Fraction(0), Clock(clock.rate, Fraction(0))
    return Fraction(0), clock if clock.start_s is not None else clocks[-1]


def _counts_from_an_hour(draft: Draft, from_zero: int) -> bool:
    """Whether it may. A title cue or two at zero do not show that the others count from there."""
    starts_s = [cue.start_s for cue in draft.cues]
    early = sum(start_s < _EARLIEST_PROGRAMME_S for start_s in starts_s)
    strays = max(len(starts_s) // 20, min(2, (len(starts_s) - 1) // 3))
    crosses_midnight = _LATE_EVENING_S <= starts_s[0] < DAY_S
    overflows = from_zero < _NEARLY_ALL * len(starts_s)
    return early == 0 or (early <= strays and overflows) or crosses_midnight


def _origin_s(clock: Clock, draft: Draft) -> Fraction | None:
    """The track's start, as the sheet would write it."""
    if draft.is_timecode:
        with at(None):
            return clock.at_rate(draft.rate).start_s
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
    if _any_near(whole_s, [cue.start_s for cue in draft.cues]):
        raise SheetError(f"a start at {typed} needs a frame rate, and none is known; give --fps")
    return None


def _any_near(origin_s: Fraction, times_s: Sequence[Fraction]) -> bool:
    return any(0 <= time_s - origin_s < _EARLIEST_PROGRAMME_S for time_s in times_s)


def _after(origin_s: Fraction, time_s: Fraction, draft: Draft) -> Fraction:
    if origin_s == 0:
        return time_s
    rate = draft.rate if draft.is_timecode else None
    return since(origin_s, time_s, rate.frames_per_day / rate.fps if rate else DAY_S)


def _shown(clock: Clock) -> str:
    return clock.given_start or (clock.label(0) if clock.rate else _hms(clock.start_s or 0))


def _hms(time_s: Fraction | float) -> str:
    minutes, seconds = divmod(int(min(time_s, 10**12)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
