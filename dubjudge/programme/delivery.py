"""A whole track against a delivery spec: loudness, true peak and phase."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dubjudge.audio.metering import Metering
from dubjudge.audio.recording import Recording
from dubjudge.core.errors import InputError
from dubjudge.core.files import printable
from dubjudge.core.findings import Finding
from dubjudge.core.spans import Span, merge_spans, total_s
from dubjudge.programme.findings import new_finding
from dubjudge.programme.lines import Dub


@dataclass(frozen=True)
class Spec:
    name: str
    title: str
    target_lufs: float
    tolerance_lu: float
    max_true_peak_dbtp: float
    # Where there is enough dialogue, this replaces the target and only the dialogue is measured.
    dialogue_lufs: float | None = None
    # Whether quiet dialogue is left out of that measure, as it is from BS.1770-2 on.
    gates_dialogue: bool = True


SPECS = {
    spec.name: spec
    for spec in (
        Spec("ebu-r128", "EBU R128", -23.0, 0.2, -1.0),
        Spec("atsc-a85", "ATSC A/85", -24.0, 2.0, -2.0, dialogue_lufs=-24.0),
        Spec("netflix", "Netflix", -24.0, 2.0, -2.0, dialogue_lufs=-27.0, gates_dialogue=False),
        Spec("ebu-r128-live", "EBU R128", -23.0, 1.0, -1.0),
        Spec("ebu-r128-2014", "EBU R128 (2014)", -23.0, 0.5, -1.0),
    )
}
# Netflix's figure. ATSC A/85 leaves it to a listener to say whether dialogue anchors the mix.
_MIN_DIALOGUE_SHARE = 0.15
_STEM_SILENT_SHARE = 0.1
# Below this, a few opposed moments are more likely an effect in the mix than a wiring fault.
_MAJOR_PHASE_SHARE = 0.05
_MAJOR_PHASE_SPEECH_S = 0.5


def find_spec(name: str) -> Spec:
    """The spec called "ebu-r128", "EBU R 128", "r128", "ebu" or the like."""
    key = re.sub(r"[\W_]", "", name.casefold())
    for spec in SPECS.values():
        if key in (spec.name.replace("-", ""), *spec.name.split("-")):
            return spec
    raise InputError(f"Unknown loudness spec '{printable(name)}'; choose from {', '.join(SPECS)}.")


def check_delivery(recording: Recording, spec: Spec | None, speech: Sequence[Span]) -> Dub:
    """`speech` is where this track speaks, on its own clock."""
    dub = Dub(str(recording.path), round(recording.duration_s, 3), notes=tuple(recording.notes))
    if spec is None and recording.channels == 1:
        return dub
    metering, speech = recording.metering, merge_spans(speech)
    gates_dialogue = spec is None or spec.gates_dialogue
    measured = {
        "loudness_lufs": metering.integrated_lufs(),
        "dialogue_loudness_lufs": metering.integrated_lufs(speech, relative_gate=gates_dialogue),
        "true_peak_dbtp": metering.true_peak_dbtp,
    }
    # Meters read to a tenth, so a figure that shows as within a limit is within it.
    measurements = {name: round(value, 1) for name, value in measured.items() if value is not None}
    if metering.out_of_phase_share is not None:
        measurements["out_of_phase_share"] = round(metering.out_of_phase_share, 4)
    findings: list[Finding | None] = []
    notes: list[str] = []
    if spec is not None:
        whole = Span(0.0, recording.duration_s)
        share = sum(span.overlap_s(whole) for span in speech) / whole.end_s
        loudness, notes = _loudness(spec, measurements, share, whole)
        findings = [loudness, _true_peak(spec, measurements, metering.true_peak_at_s)]
        notes += _caveats(recording, spec)
    findings.append(_phase(metering, speech))
    return replace(
        dub.noting(*notes), findings=tuple(filter(None, findings)), measurements=measurements
    )


def _loudness(
    spec: Spec, measurements: dict[str, float], speech_share: float, whole: Span
) -> tuple[Finding | None, list[str]]:
    what, key, target_lufs, notes = "programme", "loudness_lufs", spec.target_lufs, []
    if spec.dialogue_lufs is not None:
        if speech_share >= _MIN_DIALOGUE_SHARE:
            what, key, target_lufs = "dialogue", "dialogue_loudness_lufs", spec.dialogue_lufs
            notes.append(
                "Dialogue loudness was gated by dubjudge's own speech detector, not a meter "
                f"approved for {spec.title}, so it certifies nothing."
            )
        else:
            notes.append(
                f"Speech fills {speech_share:.1%} of the track, under {_MIN_DIALOGUE_SHARE:.0%}, "
                f"so {spec.title}'s programme loudness applies instead of its dialogue loudness."
            )
    if key not in measurements:
        return None, [f"Loudness was not assessed: no 400 ms of the {what} reach -70 LUFS."]
    excess_lu = round(measurements[key] - target_lufs, 1)
    if abs(excess_lu) <= spec.tolerance_lu:
        return None, notes
    message = (
        f"The {what} measures {measurements[key]:.1f} LUFS, {abs(excess_lu):.1f} LU "
        f"{'above' if excess_lu > 0 else 'below'} {spec.title}'s {target_lufs:g} "
        f"±{spec.tolerance_lu:g}."
    )
    evidence = {
        key: measurements[key],
        "target_lufs": target_lufs,
        "tolerance_lu": spec.tolerance_lu,
    }
    return new_finding("loudness", whole, "major", 1.0, message, evidence), notes


def _true_peak(spec: Spec, measurements: dict[str, float], at_s: float) -> Finding | None:
    peak_dbtp, limit_dbtp = measurements.get("true_peak_dbtp"), spec.max_true_peak_dbtp
    if peak_dbtp is None or peak_dbtp <= limit_dbtp:
        return None
    message = (
        f"The true peak is {peak_dbtp:+.1f} dBTP, over {spec.title}'s limit of {limit_dbtp:g}."
    )
    evidence = {"true_peak_dbtp": peak_dbtp, "limit_dbtp": limit_dbtp}
    return new_finding("true_peak", Span(at_s, at_s), "major", 1.0, message, evidence)


def _phase(metering: Metering, speech: Sequence[Span]) -> Finding | None:
    spans, share = metering.out_of_phase, metering.out_of_phase_share
    if not spans or share is None:
        return None
    both = [*spans, *speech]
    speech_s = max(0.0, total_s(both) - total_s(merge_spans(both)))
    is_major = share >= _MAJOR_PHASE_SHARE or speech_s >= _MAJOR_PHASE_SPEECH_S
    longest = max(spans, key=lambda span: span.duration_s)
    amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
    message = (
        f"Left and right are out of phase for {amount} of the time that they sound, "
        "and would cancel there in mono."
    )
    if len(spans) > 1:
        message += f" This is the longest of {len(spans)} stretches."
    evidence = {"out_of_phase_share": round(share, 4), "speech_s": round(speech_s, 1)}
    return new_finding("phase", longest, "major" if is_major else "minor", 1.0, message, evidence)


def _caveats(recording: Recording, spec: Spec) -> list[str]:
    notes = []
    if (silent_share := recording.metering.silent_share()) >= _STEM_SILENT_SHARE:
        notes.append(
            f"The track is silent {silent_share:.0%} of the time, like a dialogue stem; "
            f"{spec.title} governs whole mixes."
        )
    if recording.channels == 1:
        notes.append("The track was metered as one channel; on two it would read 3 LU louder.")
    elif not all(recording.speakers):
        notes.append(
            "Channels with no loudspeaker label were metered at full weight, "
            "which is wrong for an LFE or a surround."
        )
    return notes
