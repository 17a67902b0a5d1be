"""A line's timing, level and voice against what is usual in its programme."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from statistics import mean, median

import numpy as np

from dubjudge.core.findings import Finding
from dubjudge.core.kinds import kind_of
from dubjudge.core.spans import Decibels
from dubjudge.judges.acoustic.timing import UNNATURAL_PACE
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.judges.profiles import Profile, ProgrammeLimits
from dubjudge.models import voice
from dubjudge.programme.findings import eased, new_finding
from dubjudge.programme.lines import Cut, Found, JudgedLine
from dubjudge.programme.usual import UsualRange

SHIFTED_LINES = 5
# How many lines a level is set against.
NEIGHBOURS = 8
# Any line of the source differs from its neighbours by about this much, which explains nothing.
SOURCE_SLACK_DB = 2.0
# One word has the level of its one vowel, where a phrase averages several.
ONE_WORD_SLACK_DB = 4.0
ONE_WORD_TO_PHRASE_S = (0.5, 1.0)
# With no character named, a line's peers are the lines whose source voice is most like its own.
NEAREST_PEERS = 10
MAX_PEERS = 200
# One actor's pitch moves this far from line to line.
PITCH_SLACK_SEMITONES = 3.0
MAX_COUNTED_SEMITONES = 6.0
DISTANCE_PER_SEMITONE = 0.02


def _late_s(line: JudgedLine) -> float:
    return line.dub.extent.start_s - line.reference.extent.start_s


def _longer(line: JudgedLine) -> float:
    return math.log(line.dub.extent.duration_s / line.reference.extent.duration_s)


def _longer_s(line: JudgedLine) -> float:
    return line.dub.extent.duration_s - line.reference.extent.duration_s


def _speaks_longer(line: JudgedLine) -> float:
    return math.log(line.dub.speaking_s / line.reference.speaking_s)


Measure = Callable[[JudgedLine], float]
# A finding is usual only if the line is usual by each of its kind's measures.
_MEASURES: dict[str, tuple[Measure, ...]] = {
    "start": (_late_s,),
    "length": (_longer,),
    "pace": (_longer, _speaks_longer),
    "pause": (_longer_s,),
}


def mean_overlap(lines: Iterable[JudgedLine]) -> float | None:
    overlaps = [overlap for line in lines if (overlap := line.overlap) is not None]
    return mean(overlaps) if overlaps else None


def excuse_usual_timing(
    lines: Sequence[JudgedLine], profile: Profile
) -> tuple[list[JudgedLine], list[str]]:
    """Ease the faults of timing that stray no further than this programme's lines usually do.

    Professional dubs share only about two thirds of their speaking time with the source.
    Returns the lines, and the notes for the programme.
    """
    cuts, typical = CUT_POINTS["unusual_length"], [line for line in lines if line.is_typical]
    if len(typical) < cuts.min_lines or (overlap := mean_overlap(typical)) is None:
        return list(lines), []
    if overlap < profile.programme.min_overlap:
        return list(lines), [
            f"The dub's speech overlaps the source's by {overlap:.2f}, under the profile's "
            f"{profile.programme.min_overlap:.2f}, so no line's timing was excused as usual."
        ]
    usual = {
        measure: UsualRange.of(
            [measure(line) for line in typical],
            (CUT_POINTS["unusual_start"] if measure is _late_s else cuts).major,
            max_middle=CUT_POINTS["leaning"].major,
        )
        for measure in set().union(*_MEASURES.values())
    }

    shifted = _shifted_together(typical)

    def excused(finding: Finding, line: JudgedLine) -> Finding:
        is_usual = line.is_typical and _is_usual(finding, line, usual)
        is_usual &= not (line.cue.id in shifted and kind_of(finding.kind).usual_by == "start")
        return eased(finding, "That is usual in this programme.", profile) if is_usual else finding

    return [line.with_findings(excused(f, line) for f in line.findings) for line in lines], []


def _shifted_together(lines: Sequence[JudgedLine]) -> set[str]:
    """Lines in a row that are all late, or all early. That is a fault of sync, and no habit."""
    cuts = CUT_POINTS["start"]
    directions = (np.sign(s) * bool(cuts.severity(abs(s))) for s in map(_late_s, lines))
    rows = groupby(zip(directions, lines, strict=True), key=lambda pair: pair[0])
    shifted = (list(row) for direction, row in rows if direction)
    return {line.cue.id for row in shifted if len(row) >= SHIFTED_LINES for _, line in row}


def _is_usual(finding: Finding, line: JudgedLine, usual: Mapping[Measure, UsualRange]) -> bool:
    evidence, usual_by = finding.evidence, kind_of(finding.kind).usual_by
    # No habit excuses a phrase that is broken in two, and a stretched take has a usual length.
    if usual_by is None or evidence.get("mid_phrase") or UNNATURAL_PACE in evidence:
        return False
    if "pause_s" in evidence:
        return abs(evidence["pause_s"] - evidence["reference_pause_s"]) <= usual[_longer_s].reach
    return all(usual[measure].excess(measure(line)) <= 0 for measure in _MEASURES[usual_by])


def find_level_jumps(judged: Sequence[JudgedLine], limits: ProgrammeLimits) -> Iterator[Found]:
    """Lines that are louder or quieter than those around them, where the source's are not."""
    outlier, cuts = CUT_POINTS["unusual_level"], CUT_POINTS["level_jump"]
    lines = [
        each for each in judged if each.is_typical and each.dub.speaking_s >= cuts.min_speech_s
    ]
    if len(lines) <= cuts.min_lines:
        return
    steps_db = [_steps_db(index, lines, cuts.min_lines) for index in range(len(lines))]
    jumps_db = [
        _unexplained_db(*steps, line.dub.speaking_s)
        for line, steps in zip(lines, steps_db, strict=True)
    ]
    usual = UsualRange.of(jumps_db, outlier.major, limits.max_level_jump_db, max_middle=0)
    for line, (step_db, source_db), jump_db in zip(lines, steps_db, jumps_db, strict=True):
        if (excess_db := usual.excess(jump_db)) > 0 and (severity := cuts.severity(excess_db)):
            source = _step_words(source_db) if round(source_db) else "level with them"
            message = (
                f"Is {_step_words(step_db)} than the lines around it; in the source it is {source}."
            )
            evidence = {"step_db": round(step_db, 1), "source_step_db": round(source_db, 1)}
            span, confidence = line.dub.extent, cuts.confidence(excess_db)
            yield line, new_finding("level_jump", span, severity, confidence, message, evidence)


def _step_words(step_db: float) -> str:
    return f"{abs(step_db):.0f} dB {'louder' if step_db > 0 else 'quieter'}"


def _steps_db(index: int, lines: Sequence[JudgedLine], min_own: int) -> tuple[Decibels, Decibels]:
    """The dub's and the source's. A character's own lines, if near, are the better guide."""
    line = lines[index]
    around = range(max(0, index - 2 * NEIGHBOURS), min(len(lines), index + 2 * NEIGHBOURS + 1))
    near = [lines[i] for i in sorted(around, key=lambda i: abs(i - index))[1:]]
    own = [other for other in near if other.cue.character == line.cue.character]
    compared = [line, *(own if len(own) >= min_own else near)[:NEIGHBOURS]]

    def step_db(cuts: Iterable[Cut]) -> Decibels:
        first, *others = (cut.facts.level_dbfs or 0.0 for cut in cuts)
        return first - median(others)

    return step_db(each.dub for each in compared), step_db(each.reference for each in compared)


def _unexplained_db(step_db: Decibels, source_db: Decibels, speaking_s: float) -> Decibels:
    sign = 1 if step_db > 0 else -1
    explained_db = sign * source_db - SOURCE_SLACK_DB
    brief_db = float(np.interp(speaking_s, ONE_WORD_TO_PHRASE_S, (ONE_WORD_SLACK_DB, 0.0)))
    # A source that plainly shouts or whispers leaves it to the actor how far to go.
    return sign * max(0.0, abs(step_db) - brief_db - 2 * max(0.0, explained_db))


def find_voice_changes(judged: Sequence[JudgedLine]) -> Iterator[Found]:
    """Lines unlike their character's others. Dubs use other actors, so the source is no guide."""
    outlier, cuts = CUT_POINTS["unusual_voice"], CUT_POINTS["voice_change"]
    lines = [
        each
        for each in judged
        if _shows_its_voice(each) and each.dub.speaking_s >= cuts.min_speech_s
    ]
    compared = [(line, peers) for line, peers in _with_peers(lines) if len(peers) >= cuts.min_lines]
    if not compared:
        return
    dubs = [_departure(line.dub, [p.dub for p in peers]) for line, peers in compared]
    sources = [
        _departure(line.reference, [p.reference for p in peers])[0] for line, peers in compared
    ]
    usual = UsualRange.of([each[0] for each in dubs], outlier.major, voice.CHANGED_VOICE_EXCESS)
    # Where the source's voice changes too, the scene asks for it: a shout, a telephone.
    explained = 2 * np.maximum(0, np.array(sources) - median(sources) - usual.reach / 2)
    for (line, _), dub, allowed in zip(compared, dubs, explained.tolist(), strict=True):
        distance, similarity, semitones = dub
        excess = usual.excess(max(usual.middle, distance - allowed))
        if excess > 0 and (severity := cuts.severity(excess)):
            whose = f"{line.cue.character}'s" if line.cue.character else "this speaker's"
            pitch = f", {abs(semitones):.0f} semitones {'higher' if semitones > 0 else 'lower'}"
            message = (
                f"Does not sound like {whose} other lines "
                f"(similarity {similarity:.2f}{pitch if abs(semitones) >= 2 else ''})."
            )
            evidence = {
                "voice_similarity": round(similarity, 3),
                "pitch_semitones": round(semitones, 1),
            }
            span, confidence = line.dub.extent, cuts.confidence(excess)
            yield line, new_finding("voice_change", span, severity, confidence, message, evidence)


def _shows_its_voice(line: JudgedLine) -> bool:
    faults = (finding for finding in line.findings if finding.severity != "minor")
    return line.is_typical and not any(kind_of(f.kind).disguises_voice for f in faults)


def _with_peers(lines: Sequence[JudgedLine]) -> Iterator[tuple[JudgedLine, list[JudgedLine]]]:
    by_character: dict[str, list[JudgedLine]] = defaultdict(list)
    for line in lines:
        by_character[(line.cue.character or "").casefold()].append(line)
    voices = np.array([line.reference.voice for line in lines])
    for index, line in enumerate(lines):
        if line.cue.character:
            cast = by_character[line.cue.character.casefold()]
            yield line, [p for p in cast[:: 1 + len(cast) // MAX_PEERS] if p is not line]
        else:
            similarity = voices @ voices[index]
            nearest = np.argsort(-similarity, kind="stable")[: NEAREST_PEERS + 1]
            alike = nearest[similarity[nearest] >= voice.PEER_SIMILARITY]
            yield line, [lines[i] for i in alike if i != index]


def _departure(cut: Cut, peers: Sequence[Cut]) -> tuple[float, float, float]:
    """Its distance from the peers' usual voice; and the similarity and pitch that it is made of."""
    voices = np.array([peer.voice for peer in peers])
    usual = voices.mean(axis=0)
    for _ in range(3):  # settles on the larger part of a cast that changed midway
        likeness = voices @ usual
        usual = voices[likeness >= np.percentile(likeness, 35)].mean(axis=0)
    similarity = float(cut.voice @ usual / np.linalg.norm(usual))
    pitches_hz = [peer.facts.pitch_hz for peer in peers if peer.facts.pitch_hz]
    semitones = 0.0
    if cut.facts.pitch_hz and pitches_hz:
        semitones = 12 * math.log2(cut.facts.pitch_hz / np.median(pitches_hz))
    counted = min(MAX_COUNTED_SEMITONES, max(0.0, abs(semitones) - PITCH_SLACK_SEMITONES))
    brevity = voice.SHORT_LINE_PEER_DISTANCE / max(cut.speaking_s, voice.MIN_SPEECH_S)
    distance = 1 - similarity + DISTANCE_PER_SEMITONE * counted - brevity
    return distance, similarity, semitones
