"""Rules that excuse, raise or gather the judge's findings, and report what it could not judge."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import median

from dubjudge.core.findings import SEVERITIES, Finding, Severity
from dubjudge.core.kinds import KINDS, kind_of
from dubjudge.core.spans import Span
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.text.directions import strip_directions
from dubjudge.evidence.text.matching import match_words
from dubjudge.evidence.text.words import split_words
from dubjudge.judges.acoustic.wording import quote
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.judges.profiles import Profile
from dubjudge.judges.translation import LOG_ODDS, is_moved
from dubjudge.models.whisper.scale import QUOTABLE_NLL
from dubjudge.programme.findings import eased, new_finding, not_judged, regraded, span_of
from dubjudge.programme.lines import Found, JudgedLine

# No note of the usual tuning is this near the mains' frequency.
MAINS_HZ = (50, 60, 100, 120)
MAINS_TOLERANCE_HZ = 0.5
# The survey gives the level of the loud vowels; a mixer speaks of the mean.
PEAK_OVER_MEAN_DB = 4.0


def account_for_gaps(line: JudgedLine, profile: Profile) -> JudgedLine:
    """Say what could not be assessed. No profile may silence that, so none is applied to it."""
    if line.assessment is None:
        cause = line.dub.problem or line.reference.problem or line.error
        return line.with_findings([] if line.dub.is_absent else [not_judged(_span(line), cause)])
    findings = list(line.findings)
    is_explained = any(finding.kind == "unassessed" for finding in findings)
    if not line.reference.facts.speech and not line.dub.facts.speech:
        why = "The source has none here either, so this may be a caption."
        findings = [eased(finding, why, profile, "major") for finding in findings]
    elif not line.reference.facts.speech and not is_explained:
        text = "The source has no speech here, so its meaning, voice and timing were not assessed."
        findings.append(new_finding("unassessed", line.dub.extent, "major", 1.0, text))
    if line.reference.is_shared and not line.cue.text:
        why = "With no script here, it may be a song or a voice in the music and effects."
        findings = [eased(finding, why, profile, "major") for finding in findings]
    if not line.is_crowded:
        return line.with_findings(findings)
    note = "It overlaps another cue, so its words, voice and timing were not assessed."
    return line.with_findings((f for f in findings if kind_of(f.kind).holds_under_overlap), note)


def find_missing(lines: Iterable[JudgedLine]) -> Iterator[Found]:
    for line in lines:
        if line.dub.is_absent and line.dub.problem:
            # A cue past the end of both tracks is more likely the sheet's fault than the dub's.
            severity: Severity = "major" if line.reference.is_absent else "critical"
            yield line, new_finding("silent", _span(line), severity, 1.0, line.dub.problem)


def _span(line: JudgedLine) -> Span:
    return line.dub.extent if line.dub.digest else line.cue.span


def find_uncued(lines: Iterable[JudgedLine]) -> Iterator[Found]:
    """Of sounds outside every cue, those that still prove to be speech when heard alone."""
    for line in lines:
        facts = line.dub.facts
        if line.cue.id:
            message = f"The file for {line.cue.id} has no source file of that name."
        elif facts.speech or line.error:
            source = "speaks too" if line.reference.facts.speech else "is silent"
            message = f"Speech outside every cue, where the source {source}."
        else:
            continue
        if facts.text:
            verb = "It says" if facts.surprise <= QUOTABLE_NLL else "It sounds like"
            message += f" {verb} {quote(facts.text)}."
        evidence = {"speech_s": line.dub.speaking_s}
        yield line, new_finding("uncued_speech", line.dub.extent, "major", 0.9, message, evidence)


def excuse_moved_words(lines: Sequence[JudgedLine], cache: EvidenceCache) -> list[JudgedLine]:
    """An adapter may move a clause to the next line. Then neither line is mistranslated."""
    texts = [(line.reference.facts.text, line.dub.facts.text) for line in lines]

    def excused(index: int, line: JudgedLine) -> JudgedLine:
        kept = [finding for finding in line.findings if LOG_ODDS not in finding.evidence]
        beside = [*texts[max(0, index - 1) : index], *texts[index + 1 : index + 2]]
        if len(kept) == len(line.findings) or not is_moved(*texts[index], beside, cache):
            return line
        return line.with_findings(kept, "Some of its meaning is carried by the line beside it.")

    return [excused(index, line) for index, line in enumerate(lines)]


def excuse_background(lines: Sequence[JudgedLine], profile: Profile) -> list[JudgedLine]:
    """Drop the findings that music or effects explain, and ease those that they may have caused."""
    mixed = [line for line in lines if line.dub.background_db is not None]
    rare = max(1, CUT_POINTS["common_under_music"].minor * len(mixed))
    common = {kind for kind, count in _lines_by_kind(mixed).items() if count > rare}

    def excused(line: JudgedLine) -> JudgedLine:
        if line.dub.background_db is not None:
            under = "noise" if line.has_own_noise else "music or effects"
            line = line.with_findings(
                (f for f in line.findings if not _is_the_background(f, line, common)),
                f"Under its {under}, faint defects were not assessed.",
            )
        why = "The sound under the speech may be the cause."
        return line.with_findings(
            eased(f, why, profile) if _is_blurred(f, line) else f for f in line.findings
        )

    return [excused(line) for line in lines]


def describe_background(lines: Sequence[JudgedLine]) -> Iterator[str]:
    sides = {"dub": [line.dub for line in lines], "source": [line.reference for line in lines]}
    for name, cuts in sides.items():
        if levels_db := [cut.background_db for cut in cuts if cut.background_db is not None]:
            under_db = max(0.0, median(levels_db) - PEAK_OVER_MEAN_DB)
            yield (
                f"Music, effects or noise lie under {len(levels_db)} of the {name}'s "
                f"{len(lines)} lines, about {under_db:.0f} dB below the speech."
            )


def _lines_by_kind(lines: Iterable[JudgedLine]) -> Counter[str]:
    return Counter(kind for line in lines for kind in {f.kind for f in line.findings})


def _is_the_background(finding: Finding, line: JudgedLine, common: Collection[str]) -> bool:
    kind, hertz = kind_of(finding.kind), finding.evidence.get("frequency_hz", 0.0)
    is_mains = kind.name == "hum" and any(abs(hertz - hz) <= MAINS_TOLERANCE_HZ for hz in MAINS_HZ)
    if is_mains or (line.has_own_noise and kind.is_steady_background):
        return False
    if kind.under_music == "sometimes_mimicked":
        return kind.name in common or finding.severity == "minor"
    return kind.under_music == "mimicked"


def _is_blurred(finding: Finding, line: JudgedLine) -> bool:
    has_background = any(cut.background_db is not None for cut in (line.reference, line.dub))
    return has_background and kind_of(finding.kind).under_music == "blurred"


def raise_suspicions(lines: Sequence[JudgedLine], profile: Profile) -> list[JudgedLine]:
    """Raise a minor finding that the line's length bears out, or that few other lines have."""
    counts = _lines_by_kind(lines)

    def raised(finding: Finding, line: JudgedLine) -> Finding:
        kind = kind_of(finding.kind)
        if finding.severity != "minor" or profile.severity(kind.name, "major") != "major":
            return finding
        if any(other.kind == kind.borne_out_by for other in line.findings):
            return regraded(finding, "major", "The line's length bears that out.")
        if kind.is_steady_background and _is_rare(counts[kind.name], lines):
            return regraded(finding, "major", "Few other lines have any.")
        return finding

    return [line.with_findings(raised(f, line) for f in line.findings) for line in lines]


def find_unheard(lines: Sequence[JudgedLine], profile: Profile) -> Iterator[Found]:
    """Lines that pass though their script was hardly heard, if the programme has few of them."""
    passing = (line for line in lines if profile.status(line.findings) == "pass")
    unheard = [(line, severity) for line in passing if (severity := _unheard_severity(line))]
    for line, severity in unheard if _is_rare(len(unheard), lines) else ():
        message = (
            "Too little of the script could be made out to check it: it was heard as "
            f"{quote(line.transcript)}."
        )
        yield line, new_finding("unassessed", line.dub.extent, severity, 0.5, message)


def _is_rare(count: int, lines: Sequence[JudgedLine]) -> bool:
    cuts = CUT_POINTS["rare_sign"]
    return len(lines) >= cuts.min_lines and count <= cuts.major * len(lines) + 1


def _unheard_severity(line: JudgedLine) -> Severity | None:
    # Under music, Whisper mishears too many good lines.
    if not (line.assessment and line.is_typical) or line.dub.background_db is not None:
        return None
    cuts, language = CUT_POINTS["unheard_script"], line.dub.facts.language
    script = split_words(strip_directions(line.cue.script or ""), language)
    if sum(len(word.spoken) for word in script) < cuts.min_letters:
        return None
    return cuts.severity(match_words(script, split_words(line.transcript, language)).error_rate)


def gather_habits(lines: Sequence[JudgedLine]) -> tuple[list[JudgedLine], list[Found]]:
    """A fault of the recording chain that most lines share is the track's, and is reported once.

    Returns the lines, which keep it only where it is worse than usual, and a typical example.
    """
    cuts = CUT_POINTS["track_wide_fault"]
    spoken = sum(bool(line.dub.facts.speech) for line in lines)
    usual_of, gathered = {}, []
    for kind in (name for name, each in KINDS.items() if each.is_of_recording_chain):
        found = [
            (line, max(own, key=_gravity))
            for line in lines
            if (own := [finding for finding in line.findings if finding.kind == kind])
        ]
        if len(found) >= max(cuts.min_lines, cuts.major * spoken):
            example, usual = sorted(found, key=lambda pair: _gravity(pair[1]))[len(found) // 2]
            message = f"On {len(found)} of {spoken} lines. On line {example.cue.id}: "
            gathered.append(
                (example, usual.model_copy(update={"message": message + usual.message}))
            )
            usual_of[kind] = usual

    def is_kept(finding: Finding, line: JudgedLine) -> bool:
        return finding.kind not in usual_of or _is_worse(finding, usual_of[finding.kind], line)

    kept = [line.with_findings(f for f in line.findings if is_kept(f, line)) for line in lines]
    return kept, gathered


def _is_worse(finding: Finding, usual: Finding, line: JudgedLine) -> bool:
    """The track's one steady noise rates worse under a softer line, and is still that noise."""
    speech, share = line.dub.extent, CUT_POINTS["noise_throughout"].minor
    is_throughout = span_of(finding).overlap_s(speech) >= share * speech.duration_s
    if line.has_own_noise and kind_of(finding.kind).is_steady_background and is_throughout:
        return False
    return _gravity(finding)[0] > _gravity(usual)[0]


def _gravity(finding: Finding) -> tuple[int, float]:
    return SEVERITIES.index(finding.severity), finding.confidence
