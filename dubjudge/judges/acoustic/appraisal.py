"""One dub against the reference, in every dimension. It never sees the other dub."""

from collections import Counter
from dataclasses import dataclass, replace

from dubjudge.core.findings import SEVERITIES, Finding, finding_id
from dubjudge.core.kinds import DIMENSIONS, KINDS, Dimension
from dubjudge.core.spans import Span
from dubjudge.core.verdict import Candidate, Scores
from dubjudge.judges.acoustic.artifacts import assess_artifacts, masking
from dubjudge.judges.acoustic.calibration import Calibration
from dubjudge.judges.acoustic.content import assess_content
from dubjudge.judges.acoustic.content.words import says_its_label
from dubjudge.judges.acoustic.effort import assess_effort, is_effort_line
from dubjudge.judges.acoustic.emotion import assess_emotion
from dubjudge.judges.acoustic.opinion import Fault, Opinion, cannot_assess
from dubjudge.judges.acoustic.pronunciation import assess_pronunciation
from dubjudge.judges.acoustic.speaker import assess_speaker
from dubjudge.judges.acoustic.timing import Slot, assess_timing, is_hidden
from dubjudge.judges.acoustic.utterance import Utterance
from dubjudge.judges.base import Line

MAX_INTERJECTION_S = 1.2

Opinions = dict[Dimension, Opinion]


@dataclass(frozen=True)
class Appraisal:
    opinions: Opinions
    candidate: Candidate


def form_opinions(
    reference: Utterance,
    dub: Utterance,
    *,
    synced: bool,
    to_picture: bool = True,
    is_screening: bool = False,
) -> Opinions:
    if not dub.evidence.has_speech:
        nothing = dict.fromkeys(DIMENSIONS, cannot_assess("It holds no speech to judge."))
        return nothing | {"content": assess_content(reference, dub, 0.0)}
    slot = Slot(synced, to_picture)
    if is_effort_line(reference, dub):
        return assess_effort(reference, dub, slot)
    masked = masking(reference, dub)
    content = assess_content(reference, dub, masking(reference, dub, counts_breaks=False))
    if dub.language == "yue":
        content = replace(content, faults=tuple(map(_left_to_a_listener, content.faults)))
    artifacts = assess_artifacts(reference, dub, is_screening=is_screening)
    opinions = dict.fromkeys(DIMENSIONS, cannot_assess("The reference holds no speech to match."))
    opinions |= {"content": content, "artifacts": artifacts}
    opinions["pronunciation"] = assess_pronunciation(dub, masked, content.faults)
    if reference.evidence.has_speech:
        faults = (*content.faults, *artifacts.faults)
        opinions["speaker"] = assess_speaker(reference, dub, masked)
        if dub.leak or any(fault.kind == "source_leak" for fault in faults):
            opinions["speaker"] = cannot_assess("The original is in it, and would match itself.")
        opinions["emotion"] = assess_emotion(reference, dub, masked)
        opinions["timing"] = assess_timing(reference, dub, masked, slot, faults)
    return opinions


def _left_to_a_listener(fault: Fault) -> Fault:
    """Whisper hears Cantonese too poorly to fail a take by its words, which scripts often give in
    standard Chinese."""
    is_measured = KINDS[fault.kind].is_other_language or fault.severity != "critical"
    return fault if is_measured else replace(fault, severity="major")


def appraise(
    line: Line,
    reference: Utterance,
    dub: Utterance,
    calibration: Calibration,
    *,
    is_screening: bool,
) -> Appraisal:
    if dub.labels and reference.evidence.has_speech and says_its_label(reference):
        dub = dub.with_labels_as_words()
    opinions = form_opinions(
        reference,
        dub,
        synced=line.synced,
        to_picture=line.profile.to_picture,
        is_screening=is_screening,
    )
    faults = [fault for opinion in opinions.values() for fault in opinion.faults]
    if any(line.profile.severity(f.kind, f.severity) == f.severity == "critical" for f in faults):
        faults = [fault for fault in faults if fault.severity != "minor"]  # it will be replaced
    is_replaced = any(KINDS[f.kind].is_gate and f.severity == "critical" for f in faults)
    if not (is_replaced or is_effort_line(reference, dub)) and (
        unheard := _unheard(reference, dub)
    ):
        faults.append(unheard)
    findings = findings_from(line, dub, faults)
    scores = {
        name: None
        if opinion.penalties is None
        else round(calibration.dimensions[name].score(opinion.penalties), 3)
        for name, opinion in opinions.items()
    }
    candidate = Candidate(
        status=line.profile.status(findings),
        scores=Scores(**scores),
        transcript=_transcript(dub, faults),
        findings=findings,
    )
    return Appraisal(opinions, candidate)


def _unheard(reference: Utterance, dub: Utterance) -> Fault | None:
    """A dub that could not be heard, or set against its source, has not earned a pass."""
    takes = {"the reference": reference, "the dub": dub}
    lacking = {
        name: take
        for name, take in takes.items()
        # A script says what to listen for, and the content's own checks then tell if it is there.
        if not take.evidence.has_speech or (not dub.script_text and take.is_wordless)
    }
    # An "aha" is too brief for the detector, and a dub that has words answers it.
    is_brief = 0 < reference.activity.speaking_s < MAX_INTERJECTION_S
    if not lacking or (is_brief and "the dub" not in lacking):
        drowned = [name for name, take in takes.items() if is_hidden(take.activity)]
        message = f"The sound under {' and '.join(drowned)} hides so much that it was not timed."
        return (
            Fault("unassessed", dub.activity.extent, "major", 1.0, message, {}) if drowned else None
        )
    what = "words" if any(take.evidence.has_speech for take in lacking.values()) else "speech"
    lost = (
        "the line was not"
        if "the dub" in lacking
        else "the dub's meaning, voice and timing were not"
    )
    message = f"No {what} could be heard in {' or '.join(lacking)}, so {lost} checked."
    for name, take in lacking.items():
        if (count := take.evidence.clip.stream_count) > 1:
            message += f" Only one of {name}'s {count} audio streams was read."
    whole = Span(0.0, dub.evidence.clip.duration_s).shifted(-dub.activity.offset_s)
    counts = [0.0 if name in lacking else len(take.heard.timed) for name, take in takes.items()]
    evidence = dict(zip(("reference_words", "words"), counts, strict=True))
    span = dub.activity.extent if dub.evidence.has_speech else whole
    return Fault("unassessed", span, "major", 1.0, message, evidence)


def _transcript(dub: Utterance, faults: list[Fault]) -> str:
    if not dub.evidence.has_speech:
        return ""
    # Told the language that a dub should be in, Whisper translates one that is in another.
    if any(KINDS[fault.kind].is_other_language for fault in faults):
        return dub.evidence.transcript(next(iter(dub.languages))).text
    return dub.heard.text


def findings_from(line: Line, dub: Utterance, faults: list[Fault]) -> tuple[Finding, ...]:
    ranks: Counter[str] = Counter()
    findings = []
    for fault in sorted(faults, key=lambda fault: fault.span):
        severity = line.profile.severity(fault.kind, fault.severity)
        if fault.kind == "unassessed":  # no profile may silence it
            severity = fault.severity
        if severity is None:
            continue
        ranks[fault.kind] += 1
        start_s, end_s = (
            min(max(0.0, round(edge_s, 3)), dub.evidence.clip.duration_s)
            for edge_s in fault.span.shifted(dub.activity.offset_s)
        )
        finding = Finding(
            id=finding_id(line.id, fault.kind, ranks[fault.kind]),
            origin="measured",
            dimension=KINDS[fault.kind].dimension,
            kind=fault.kind,
            start_s=start_s,
            end_s=end_s,
            severity=severity,
            confidence=round(fault.confidence, 2),
            message=fault.message,
            evidence={name: round(value, 3) for name, value in fault.evidence.items()},
            fix=KINDS[fault.kind].remedy(fault.evidence).fix,
        )
        findings.append(finding)
    return tuple(sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity)))
