"""From a source track and its dubs to lines that are ready to judge."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, replace

from dubjudge.audio.recording import Recording
from dubjudge.core.audit import Cue
from dubjudge.core.errors import InputError
from dubjudge.core.spans import Span, extent_of, total_s
from dubjudge.evidence.survey import Survey
from dubjudge.evidence.track_frames import measure_frames
from dubjudge.judges.profiles import ProgrammeLimits
from dubjudge.programme.alignment import (
    MIN_OFFSET_S,
    MIN_PHRASES,
    Alignment,
    align,
    steadied,
    sync_findings,
)
from dubjudge.programme.cutting import Slot, SurveyedTrack, cut_lines
from dubjudge.programme.delivery import Spec, check_delivery
from dubjudge.programme.lines import AuditProgress, Dub, Material
from dubjudge.programme.segmentation import Share, find_lines, share_speech, speech_within

# The run's setting that holds each dub's offset and stretch.
ALIGNMENTS = "alignments"
Alignments = Sequence[Sequence[float]]
# Of the cues that lie within the source. Under this, the sheet is not of this track.
MIN_SPOKEN_CUE_SHARE = 0.6


def material_of_tracks(
    source: Recording,
    dubs: Sequence[Recording],
    cues: Sequence[Cue] | None,
    limits: ProgrammeLimits,
    spec: Spec | None,
    earlier_alignments: Alignments,
    report: Callable[[AuditProgress], None],
) -> Material:
    def survey(recording: Recording, position: int) -> Survey:
        report(AuditProgress("surveying", position, 1 + len(dubs), recording.name))
        return Survey(measure_frames(recording.blocks(), recording.rate_hz))

    original = SurveyedTrack(source, survey(source, 0), Alignment())
    if cues is None and not find_lines(original.speech(), []):
        raise InputError(f"{source.name}: no speech was found in it, so it has no lines to check.")
    earlier = [Alignment(*each) for each in earlier_alignments]
    tracks, described = [original], []
    for position, recording in enumerate(dubs, 1):
        own = survey(recording, position)
        found = align(original.survey.speech, own.speech)
        alignment = steadied(found or Alignment(), earlier, source.duration_s)
        tracks.append(SurveyedTrack(recording, own, alignment))
        dub = check_delivery(recording, spec, own.speech)
        dub = _with_sync(dub, found and alignment, original.survey, limits)
        described.append(dub.noting(*_start_doubts(source, recording)))
    notes = [f"Source: {note}" for note in source.notes]
    if cues is None:
        cues = find_lines(original.speech(), [track.speech() for track in tracks[1:]])
        notes.append("With no cues, the lines were found from the source's speech.")
    slots = _slots(cues, tracks, limits)
    noted = tuple(dub.noting(*notes, *_cue_doubts(slots, source)) for dub in described)
    settings = {ALIGNMENTS: [astuple(track.alignment) for track in tracks[1:]]}
    return Material(str(source.path), noted, len(cues), cut_lines(tracks, slots), settings)


def _with_sync(
    dub: Dub, alignment: Alignment | None, source: Survey, limits: ProgrammeLimits
) -> Dub:
    if alignment is None:
        return dub.noting(
            f"Offset and drift were not measured: that takes {MIN_PHRASES} phrases or more, and "
            "tracks that speak in the same pattern."
        )
    measured = {"offset_s": alignment.offset_s, "speed_ratio": round(1 / alignment.stretch, 6)}
    findings = (*dub.findings, *sync_findings(alignment, source.speech, limits))
    return replace(dub, findings=findings, measurements={**dub.measurements, **measured})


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
    cues: Sequence[Cue], tracks: Sequence[SurveyedTrack], limits: ProgrammeLimits
) -> list[Slot]:
    speech = [track.speech() for track in tracks]
    sharings = [share_speech(cues, speech[0], tracks[0].quietest_s)]
    expected_s = [total_s(share.speech) for share in sharings[0].shares]
    sharings += [
        share_speech(cues, own, track.quietest_s, expected_s)
        for own, track in zip(speech[1:], tracks[1:], strict=True)
    ]
    slots = [
        Slot(cue, tuple(sharing.shares[index] for sharing in sharings))
        for index, cue in enumerate(cues)
    ]
    for dub, sharing in enumerate(sharings[1:]):
        for stray in sharing.uncued:
            is_long = total_s(stray.speech) >= limits.min_uncued_s
            if is_long and not tracks[1 + dub].is_quiet(extent_of(stray.speech)):
                shares = (replace(stray, speech=speech_within(s, stray.room)) for s in speech)
                slots.append(Slot(Cue("", _from_zero(stray)), tuple(shares), uncued_in=dub))
    return slots


def _from_zero(share: Share) -> Span:
    return Span(*(max(0.0, edge_s) for edge_s in extent_of(share.speech)))


def _is_spoken(cue: Span, speech: Sequence[Span]) -> bool:
    """A cue of no length only marks where its line starts."""
    return any(burst.overlap_s(cue) or not cue.duration_s for burst in speech)


def _cue_doubts(slots: Sequence[Slot], source: Recording) -> list[str]:
    cued = [slot for slot in slots if slot.uncued_in is None]
    cued = [slot for slot in cued if slot.cue.text or slot.cue.source_text] or cued
    inside = [slot for slot in cued if slot.cue.span.start_s < source.duration_s]
    spoken = sum(_is_spoken(slot.cue.span, slot.shares[0].speech) for slot in inside)
    if spoken >= MIN_SPOKEN_CUE_SHARE * len(inside):
        return []
    return [
        f"The source speaks in only {spoken} of {len(inside)} cues. Check that the cues are this "
        "programme's, and their frame rate and start."
    ]
