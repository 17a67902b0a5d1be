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
from dubjudge.programme.alignment import MIN_OFFSET_S, MIN_PHRASES, Alignment, align
from dubjudge.programme.cutting import Slot, SurveyedTrack, cut_lines
from dubjudge.programme.delivery import Spec, check_delivery
from dubjudge.programme.found_lines import find_lines
from dubjudge.programme.material import DubMaterial, Material
from dubjudge.programme.segmentation import Share, share_speech, speech_within
from dubjudge.programme.sync import steadied, sync_findings

ALIGNMENTS = "alignments"
# Of the cues that lie within the source. Under this, the sheet is not of this track.
MIN_SPOKEN_CUE_SHARE = 0.6


def material_of_tracks(
    source: Recording,
    dubs: Sequence[Recording],
    cues: Sequence[Cue] | None,
    limits: ProgrammeLimits,
    spec: Spec | None,
    earlier_alignments: Sequence[Sequence[float]],
    announce: Callable[[str], None],
) -> Material:
    """`earlier_alignments` are the `ALIGNMENTS` setting of an earlier delivery."""
    original = SurveyedTrack(source, _survey(source, announce), Alignment())
    if cues is None and not find_lines(original.speech(), []):
        raise InputError(f"{source.name}: no speech was found in it, so it has no lines to check.")
    earlier = [Alignment(*each) for each in earlier_alignments]
    tracks, materials = [original], []
    for dub in dubs:
        survey = _survey(dub, announce)
        found = align(original.survey.speech, survey.speech)
        alignment = steadied(found or Alignment(), earlier, source.duration_s)
        tracks.append(SurveyedTrack(dub, survey, alignment))
        materials.append(_describe(original, tracks[-1], limits, spec, is_aligned=bool(found)))
        materials[-1].notes += _start_doubts(source, dub)
    notes = [f"Source: {note}" for note in source.notes]
    if cues is None:
        cues = find_lines(original.speech(), [track.speech() for track in tracks[1:]])
        notes.append("With no cues, the lines were found from the source's speech.")
    slots = _slots(cues, tracks, limits)
    for material in materials:
        material.notes += [*notes, *_cue_doubts(slots, source)]
    settings = {ALIGNMENTS: [astuple(track.alignment) for track in tracks[1:]]}
    return Material(str(source.path), materials, len(cues), cut_lines(tracks, slots), settings)


def _survey(recording: Recording, announce: Callable[[str], None]) -> Survey:
    announce(f"Finding the speech in {recording.name}.")
    return Survey(measure_frames(recording.blocks(), recording.rate_hz))


def _describe(
    source: SurveyedTrack,
    dub: SurveyedTrack,
    limits: ProgrammeLimits,
    spec: Spec | None,
    *,
    is_aligned: bool,
) -> DubMaterial:
    delivery = check_delivery(dub.recording, spec, dub.survey.speech)
    material = DubMaterial(
        str(dub.recording.path),
        round(dub.recording.duration_s, 3),
        list(delivery.findings),
        dict(delivery.measurements),
        [*dub.recording.notes, *delivery.notes],
    )
    if is_aligned:
        material.findings += sync_findings(dub.alignment, source.survey.speech, limits)
        speed_ratio = round(1 / dub.alignment.stretch, 6)
        material.measurements |= {"offset_s": dub.alignment.offset_s, "speed_ratio": speed_ratio}
    else:
        material.notes.append(
            f"Offset and drift were not measured: that takes {MIN_PHRASES} phrases or more, and "
            "tracks that speak in the same pattern."
        )
    return material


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
