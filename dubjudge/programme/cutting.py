"""Cut each line's clips out of the tracks, in one pass over each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.recording import Recording
from dubjudge.core.audit import Cue
from dubjudge.core.spans import Decibels, Seconds, Span, extent_of, to_samples
from dubjudge.evidence.survey import Survey
from dubjudge.programme.alignment import Alignment
from dubjudge.programme.material import Cut, CutLine, Place, Unusable
from dubjudge.programme.segmentation import CUT_GRID_S, Share, speech_within

# Before and after a line. A stem keeps the room's ring; under music there is only music to add.
STEM_MARGINS_S = (0.3, 1.2)
MIX_MARGINS_S = (0.25, 0.35)
FADE_S = 0.03
# A background further under the speech than this misleads no measure.
BACKGROUND_WITHIN_DB = 33.0
# Hiss and hum seldom rise further than this over their usual level. Music does.
STEADY_WITHIN_DB = 1.5
# A smaller drift moves nothing within a line, so it is not worth resampling for.
MIN_RESAMPLED_STRETCH = 0.005
MAX_LINE_S = 120.0


@dataclass(frozen=True)
class SurveyedTrack:
    """Its methods take and give times on the source's clock."""

    recording: Recording
    survey: Survey
    alignment: Alignment

    def speech(self) -> list[Span]:
        return [self.alignment.in_source(burst) for burst in self.survey.speech]

    def quietest_s(self, span: Span) -> Seconds:
        found_s = self.survey.quietest_s(self.alignment.in_dub(span))
        return self.alignment.in_source(Span(found_s, found_s)).start_s

    def is_quiet(self, span: Span) -> bool:
        return self.survey.is_quiet(self.alignment.in_dub(span))

    def backgrounds_db(self, span: Span) -> list[Decibels]:
        """How far under the track's speech the sound is before the span, and after it."""
        sides = self.survey.backgrounds(self.alignment.in_dub(span))
        speech_dbfs = self.survey.speech_level_dbfs if self.survey.speech else math.inf
        return [speech_dbfs - side.level_dbfs for side in sides]

    def has_steady_background(self, span: Span) -> bool:
        sides = self.survey.backgrounds(self.alignment.in_dub(span))
        return all(side.ceiling_dbfs - side.level_dbfs <= STEADY_WITHIN_DB for side in sides)


@dataclass(frozen=True)
class Slot:
    """A cue and each track's share of it, the source's first."""

    cue: Cue
    shares: tuple[Share, ...]
    uncued_in: int | None = None


@dataclass(frozen=True)
class _Plan:
    kept: Span
    speech: tuple[Span, ...] | None  # None leaves it to the judge, which is exact on a stem
    background_db: Decibels | None


def cut_lines(tracks: Sequence[SurveyedTrack], slots: Sequence[Slot]) -> Iterator[CutLine]:
    """The source's track comes first."""
    planned = [(slot, _plan_slot(slot, tracks)) for slot in slots]
    planned.sort(key=lambda pair: _origin_s(pair[1]))
    windows = [
        track.recording.windows(
            [track.alignment.in_dub(_window(plans, plans[index])) for _, plans in planned]
        )
        for index, track in enumerate(tracks)
    ]
    for (slot, plans), *clips in zip(planned, *windows, strict=True):
        reference, *dubs = (
            _cut(clip, plan, _origin_s(plans), track, slot.cue)
            for clip, plan, track in zip(clips, plans, tracks, strict=True)
        )
        is_crowded = any(share.is_crowded for share in slot.shares)
        yield CutLine(slot.cue, reference, tuple(dubs), is_crowded, slot.uncued_in)
    for track in tracks:
        # A compressed track stays open for its pass, so only opening it anew shows an overwrite.
        next(track.recording.windows([Span(0.0, FADE_S)]))


def _origin_s(plans: Sequence[_Plan]) -> Seconds:
    return min(plan.kept.start_s for plan in plans)


def _window(plans: Sequence[_Plan], plan: _Plan) -> Span:
    origin_s = _origin_s(plans)
    return Span(origin_s, min(plan.kept.end_s, origin_s + MAX_LINE_S))


def _plan_slot(slot: Slot, tracks: Sequence[SurveyedTrack]) -> list[_Plan]:
    spans = [extent_of([slot.cue.span, *share.speech]) for share in slot.shares]
    sides_db = [track.backgrounds_db(span) for track, span in zip(tracks, spans, strict=True)]
    plans = []
    for index, (track, share) in enumerate(zip(tracks, slot.shares, strict=True)):
        background_db = _background_db(sides_db[index], sides_db[0 if index else 1])
        plans.append(_plan(slot.cue.span, share, track, background_db))
    return plans


def _background_db(own: list[Decibels], other: list[Decibels]) -> Decibels | None:
    """On one side alone it may be the noise of the line before, unless both tracks have it."""
    present = [db for db in own if db < BACKGROUND_WITHIN_DB]
    shared = any(max(pair) < BACKGROUND_WITHIN_DB for pair in zip(own, other, strict=True))
    return round(min(present)) if shared or len(present) == len(own) else None


def _plan(cue: Span, share: Share, track: SurveyedTrack, background_db: Decibels | None) -> _Plan:
    is_mix = background_db is not None
    wanted = extent_of(share.speech if is_mix and share.speech else [cue, *share.speech])
    wanted = wanted.padded(*(MIX_MARGINS_S if is_mix else STEM_MARGINS_S))
    # On a grid, so that the least change in where speech was found does not change the clip.
    kept = Span(
        math.floor(wanted.start_s / CUT_GRID_S + 1e-6) * CUT_GRID_S,
        math.ceil(wanted.end_s / CUT_GRID_S - 1e-6) * CUT_GRID_S,
    ).clipped_to(share.room)
    kept = Span(*(max(0.0, round(edge_s, 3)) for edge_s in kept))
    if share.speech:
        return _Plan(kept, speech_within(share.speech, kept) if is_mix else None, background_db)
    return _Plan(kept, () if track.is_quiet(cue.clipped_to(kept)) else None, background_db)


def _cut(
    window: Clip, plan: _Plan, origin_s: Seconds, track: SurveyedTrack, cue: Cue
) -> Cut | Unusable:
    in_file = track.alignment.in_dub(Span(origin_s, cue.span.start_s))
    if not plan.speech and in_file.end_s >= track.recording.duration_s:
        ends_s = track.recording.duration_s
        return Unusable(f"{window.name} ends at {ends_s:.1f} s, before this cue.", is_absent=True)
    if plan.kept.end_s - origin_s > MAX_LINE_S:
        return Unusable(f"The line is over the limit of {MAX_LINE_S:.0f} s; split its cue.")
    samples, stretch = window.samples, track.alignment.stretch
    if abs(stretch - 1) >= MIN_RESAMPLED_STRETCH:
        import soxr

        samples = soxr.resample(samples, window.rate_hz * stretch, window.rate_hz)
    else:
        stretch = 1.0
    samples = _faded(samples, window.rate_hz, plan.kept.start_s - origin_s)
    speech = plan.speech and tuple(
        Span(*(round(edge_s - origin_s, 2) for edge_s in burst)) for burst in plan.speech
    )
    clip = replace(window, samples=samples, speech=speech)
    is_steady = plan.background_db is not None and track.has_steady_background(plan.kept)
    return Cut(clip, Place(in_file.start_s, stretch, plan.background_db, is_steady))


def _faded(samples: Samples, rate_hz: int, start_s: Seconds) -> Samples:
    """Silent until `start_s`, and with soft ends: a hard one would be found as a fault."""
    faded = np.zeros(max(len(samples), 1), np.float32)
    start = to_samples(start_s, rate_hz)
    faded[start : len(samples)] = samples[start:]
    kept = faded[start:]
    ramp = np.linspace(0, 1, min(to_samples(FADE_S, rate_hz), len(kept) // 2), dtype=np.float32)
    kept[: len(ramp)] *= ramp
    kept[len(kept) - len(ramp) :] *= ramp[::-1]
    return faded
