"""From a source track and its dubs to lines: survey, align, share out the speech, and cut."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dubjudge.audio.clip import Clip, Samples
from dubjudge.audio.recording import Recording
from dubjudge.core.audit import Cue
from dubjudge.core.errors import InputError
from dubjudge.core.spans import (
    Decibels,
    Seconds,
    Span,
    extent_of,
    merge_spans,
    to_samples,
    total_s,
)
from dubjudge.evidence.text.directions import strip_directions
from dubjudge.judges.acoustic.wording import listing
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.alignment import (
    MIN_OFFSET_S,
    MIN_PHRASES,
    PHRASE_GAP_S,
    Alignment,
    align,
    steadied,
    sync_findings,
)
from dubjudge.programme.delivery import Spec, check_delivery
from dubjudge.programme.dialogue import Mixes, in_any_order
from dubjudge.programme.findings import new_finding
from dubjudge.programme.line_finder import find_lines
from dubjudge.programme.lines import AuditProgress, Cut, CutLine, Dub, Material, Report
from dubjudge.programme.segmentation import (
    CUT_GRID_S,
    Share,
    bursts_within,
    share_speech,
    speech_within,
)
from dubjudge.programme.surveyed import SurveyedTrack, surveying

# Before and after a line. A stem keeps the room's ring; under music there is only music to add.
STEM_MARGINS_S = (0.3, 1.2)
MIX_MARGINS_S = (0.25, 0.35)
FADE_S = 0.03
# A background further under the speech than this misleads no measure.
BACKGROUND_WITHIN_DB = 33.0
# A smaller drift moves nothing within a line, so it is not worth resampling for.
MIN_RESAMPLED_STRETCH = 0.005
MAX_LINE_S = 120.0
# With less speech than this, in too few phrases, a track has no sync apart from its lines.
MIN_SYNC_SPEECH_S = 20.0
# The run's setting that holds each dub's offset, stretch and breaks.
ALIGNMENTS = "alignments"
Alignments = Sequence[Sequence[Any]]
# Of the cues that lie within the source. Under this, the sheet is not of this track.
MIN_SPOKEN_CUE_SHARE = 0.6


@dataclass(frozen=True)
class _Slot:
    """A cue and each track's share of it, the source's first."""

    cue: Cue
    shares: tuple[Share, ...]
    uncued_in: int | None = None
    # Its speech is in both mixes, and so was taken out with their bed.
    is_shared: bool = False


@dataclass(frozen=True)
class _Plan:
    kept: Span
    speech: tuple[Span, ...] | None  # None leaves it to the judge, which is exact on a stem
    background_db: Decibels | None
    overrun: Span | None = None
    is_separated: bool = False


def material_of_tracks(
    source: Recording,
    dubs: Sequence[Recording],
    cues: Sequence[Cue] | None,
    limits: ProgrammeLimits,
    spec: Spec | None,
    earlier_alignments: Alignments,
    report: Report,
    me: Recording | None = None,
) -> Material:
    report(AuditProgress("surveying", 0, 1 + len(dubs), source.name))
    earlier = [Alignment.from_json(each) for each in earlier_alignments]
    mixes = Mixes.of(source, dubs, me)
    no_lines = InputError(f"{source.name}: no speech was found in it, so it has no lines to check.")
    dialogues = [mixes.source_dialogue(), *map(mixes.dub_dialogue, range(len(dubs)))]
    with surveying(list(zip((source, *dubs), dialogues, strict=True))) as surveyed:
        original, others = next(surveyed), []
        if cues is None and not original.as_delivered.speech:
            raise no_lines
        for index, recording in enumerate(dubs):
            report(AuditProgress("surveying", 1 + index, 1 + len(dubs), recording.name))
            others.append(next(surveyed))
    tracks, described = [original], []
    for index, (recording, track, bed) in enumerate(zip(dubs, others, mixes.beds, strict=True)):
        found = align(original.own_speech, track.own_speech, bed.alignment if bed else None)
        alignment = steadied(found or Alignment(), earlier, source.duration_s)
        tracks.append(replace(track, alignment=alignment))
        dub = check_delivery(recording, spec, (track.own_speech or track.as_delivered.speech))
        dub = _with_sync(dub, found and alignment, original, limits)
        dub = mixes.described(dub, index)
        described.append(dub.noting(*_start_doubts(source, recording)))
    notes = [f"Source: {note}" for note in source.notes]
    shared = original.shared_speech(cues)
    speech = [track.speech_with(shared) for track in tracks]
    if cues is None:
        cues = find_lines(speech[0], speech[1:], original.windows)
        if not cues:
            raise no_lines
        notes.append("With no cues, the lines were found from the source's speech.")
        if voices := original.voices_in_bed():
            times = listing([f"{span.start_s:.1f} s" for span in voices])
            notes.append(
                f"What may be a soft voice is in both mixes, and was not judged: at {times}."
            )
    slots = [
        replace(slot, is_shared=_is_mostly(speech_within(shared, slot.cue.span), slot.shares[0]))
        for slot in _slots(cues, tracks, speech, limits)
    ]
    noted = tuple(dub.noting(*notes, *_cue_doubts(slots, source)) for dub in described)
    settings = {ALIGNMENTS: [track.alignment.to_json() for track in tracks[1:]]}
    return Material(str(source.path), noted, len(cues), _cut_lines(tracks, slots), settings)


def _with_sync(
    dub: Dub, alignment: Alignment | None, source: SurveyedTrack, limits: ProgrammeLimits
) -> Dub:
    speech = source.own_speech or source.as_delivered.speech
    if (
        alignment is None
        and len(merge_spans(speech, PHRASE_GAP_S)) < MIN_PHRASES
        and (total_s(speech) < MIN_SYNC_SPEECH_S)
    ):
        return dub.noting(
            f"With under {MIN_PHRASES} phrases, a late track cannot be told from late lines, so "
            "each line's start was judged alone."
        )
    if alignment is None:
        message = (
            "Offset and drift were not measured: the two tracks do not speak in the same pattern."
            " Check that this dub is of this programme, and in sync."
        )
        unmeasured = new_finding("unassessed", speech[0], "major", 1.0, message)
        return replace(dub, findings=(*dub.findings, unmeasured))
    measured = {
        "offset_s": round(alignment.offset_s, 3),
        "speed_ratio": round(1 / alignment.stretch, 6),
    }
    whole = (Span(0.0, source.recording.duration_s),)
    findings = (*dub.findings, *sync_findings(alignment, speech or whole, limits))
    return replace(dub, findings=findings, measurements={**dub.measurements, **measured})


def _is_mostly(part: Sequence[Span], share: Share) -> bool:
    return total_s(part) > total_s(share.speech) / 2


def _start_doubts(source: Recording, dub: Recording) -> list[str]:
    """A recorder with no timecode writes zero."""
    if not source.start_s or not dub.start_s:
        return []
    if abs(late_s := float(dub.start_s - source.start_s)) < MIN_OFFSET_S:
        return []
    return [
        f"By its timecode it starts {abs(late_s):.2f} s {'after' if late_s > 0 else 'before'} the "
        "source. The tracks were compared from their first samples, so an offset includes that."
    ]


def _slots(
    cues: Sequence[Cue],
    tracks: Sequence[SurveyedTrack],
    speech: Sequence[Sequence[Span]],
    limits: ProgrammeLimits,
) -> list[_Slot]:
    sharings = [share_speech(cues, speech[0], tracks[0].quietest_s)]
    expected_s = [total_s(share.speech) for share in sharings[0].shares]
    sharings += [
        share_speech(cues, own, track.quietest_s, expected_s)
        for own, track in zip(speech[1:], tracks[1:], strict=True)
    ]
    slots = [
        _Slot(cue, tuple(sharing.shares[index] for sharing in sharings))
        for index, cue in enumerate(cues)
    ]
    for dub, sharing in enumerate(sharings[1:]):
        for stray in sharing.uncued:
            is_long = total_s(stray.speech) >= limits.min_uncued_s
            if is_long and not tracks[1 + dub].is_quiet(extent_of(stray.speech)):
                shares = (replace(stray, speech=bursts_within(s, stray.room)) for s in speech)
                slots.append(_Slot(Cue("", _from_zero(stray)), tuple(shares), uncued_in=dub))
    return slots


def _from_zero(share: Share) -> Span:
    return Span(*(max(0.0, edge_s) for edge_s in extent_of(share.speech)))


def _is_spoken(cue: Span, speech: Sequence[Span]) -> bool:
    """A cue of no length only marks where its line starts."""
    return any(burst.overlap_s(cue) or not cue.duration_s for burst in speech)


def _cue_doubts(slots: Sequence[_Slot], source: Recording) -> list[str]:
    cued = [slot for slot in slots if slot.uncued_in is None]
    cued = [s for s in cued if strip_directions(s.cue.text or s.cue.source_text or "")] or cued
    inside = [slot for slot in cued if slot.cue.span.start_s < source.duration_s]
    spoken = sum(_is_spoken(slot.cue.span, slot.shares[0].speech) for slot in inside)
    if spoken >= MIN_SPOKEN_CUE_SHARE * len(inside):
        return []
    return [
        f"The source speaks in only {spoken} of {len(inside)} cues. Check that the cues are this "
        "programme's, and their frame rate and start."
    ]


def _cut_lines(tracks: Sequence[SurveyedTrack], slots: Sequence[_Slot]) -> Iterator[CutLine]:
    """In one pass over each track. The source's comes first."""
    planned = [(slot, _plan_slot(slot, tracks)) for slot in slots]
    planned.sort(key=lambda pair: _origin_s(pair[1]))
    windows = [_windows(track, index, planned) for index, track in enumerate(tracks)]
    for (slot, plans), *clips in zip(planned, *windows, strict=True):
        reference, *dubs = (
            _cut(clip, plan, _origin_s(plans), track, slot.cue)
            for clip, plan, track in zip(clips, plans, tracks, strict=True)
        )
        is_crowded = any(share.is_crowded for share in slot.shares)
        reference = replace(reference, is_shared=slot.is_shared)
        yield CutLine(slot.cue, reference, tuple(dubs), is_crowded, slot.uncued_in)
    for track in tracks:
        # A compressed track stays open for its pass, so only opening it anew shows an overwrite.
        next(track.recording.windows([Span(0.0, FADE_S)]))


def _windows(
    track: SurveyedTrack, index: int, planned: Sequence[tuple[_Slot, Sequence[_Plan]]]
) -> Iterator[Clip]:
    spans = [
        track.alignment.at(slot.cue.span.middle_s).in_dub(_window(plans, plans[index]))
        for slot, plans in planned
    ]
    if track.dialogue is None:
        return in_any_order(track.recording, spans)
    return track.dialogue.windows(spans, [plans[index].is_separated for _, plans in planned])


def _origin_s(plans: Sequence[_Plan]) -> Seconds:
    return min(plan.kept.start_s for plan in plans)


def _window(plans: Sequence[_Plan], plan: _Plan) -> Span:
    origin_s = _origin_s(plans)
    return Span(origin_s, min(plan.kept.end_s, origin_s + MAX_LINE_S))


def _plan_slot(slot: _Slot, tracks: Sequence[SurveyedTrack]) -> list[_Plan]:
    spans = [extent_of([slot.cue.span, *share.speech]) for share in slot.shares]
    sides_db = [track.backgrounds_db(span) for track, span in zip(tracks, spans, strict=True)]
    plans = []
    for index, (track, share) in enumerate(zip(tracks, slot.shares, strict=True)):
        background_db = _background_db(sides_db[index], sides_db[0 if index else 1])
        # Separating would take out the very speech that is to be judged.
        own_s = total_s(speech_within(track.own_speech, track.alignment.in_dub(spans[index])))
        is_copy = slot.is_shared and (not index or own_s < total_s(share.speech) / 2)
        is_separated = track.is_heard_alone(spans[index]) and not is_copy
        plan = _plan(slot.cue.span, share, track, None if is_separated else background_db)
        plans.append(replace(plan, overrun=share.overrun, is_separated=is_separated))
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


def _cut(window: Clip, plan: _Plan, origin_s: Seconds, track: SurveyedTrack, cue: Cue) -> Cut:
    in_file = track.alignment.at(cue.span.middle_s).in_dub(Span(origin_s, cue.span.start_s))
    if not plan.speech and in_file.end_s >= track.recording.duration_s:
        problem = f"{window.name} ends at {track.recording.duration_s:.1f} s, before this cue."
        return Cut(problem=problem, is_absent=True)
    if plan.kept.end_s - origin_s > MAX_LINE_S:
        return Cut(problem=f"The line is over the limit of {MAX_LINE_S:.0f} s; split its cue.")
    stretch = track.alignment.stretch
    stretch = stretch if abs(stretch - 1) >= MIN_RESAMPLED_STRETCH else 1.0

    def fitted(samples: Samples) -> Samples:
        import soxr

        if stretch != 1:
            samples = soxr.resample(samples, window.rate_hz * stretch, window.rate_hz)
        return _faded(samples, window.rate_hz, plan.kept.start_s - origin_s)

    samples, mix = fitted(window.samples), None if window.mix is None else fitted(window.mix)
    speech = plan.speech and tuple(
        Span(*(round(edge_s - origin_s, 2) for edge_s in burst)) for burst in plan.speech
    )
    clip = replace(window, samples=samples, mix=mix, speech=speech)
    is_steady = plan.background_db is not None and track.has_steady_background(plan.kept)
    return replace(
        Cut.of(clip),
        start_s=in_file.start_s,
        stretch=stretch,
        background_db=plan.background_db,
        has_steady_background=is_steady,
        overrun=plan.overrun and plan.overrun.shifted(-origin_s),
    )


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
