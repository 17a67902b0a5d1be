"""Who speaks each line, where no cue says; and characters whom the dub gives one voice."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import median
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dubjudge.core.kinds import kind_of
from dubjudge.judges.cut_points import CUT_POINTS
from dubjudge.models import voice
from dubjudge.programme.findings import new_finding, regraded
from dubjudge.programme.lines import Cut, Found, JudgedLine

Voiceprints = NDArray[np.float32]  # a row per line

# One or two odd lines are more often a shout or a whisper than another speaker.
MIN_LINES_OF_A_VOICE = 3
# One actor's two registers can pass for two speakers. So voices that no cue names count as two
# only if their pitches lie this far apart, and since a shout does that too, the finding is minor.
UNNAMED_APART_SEMITONES = 7.0
# Grouping takes memory by the square of this. The other lines then join the groups.
MAX_GROUPED_LINES = 1500


def name_by_voice(lines: Sequence[JudgedLine]) -> tuple[list[JudgedLine], list[str]]:
    """Unless a cue names somebody. Returns the lines, and the notes for the programme."""
    heard = [n for n, line in enumerate(lines) if not line.is_crowded and _tells(line.reference)]
    if any(line.cue.character for line in lines) or len(heard) < MIN_LINES_OF_A_VOICE:
        return list(lines), []
    speakers = _speakers(np.array([lines[n].reference.voice for n in heard]))
    named, names = list(lines), dict[int, str]()
    for n, speaker in zip(heard, speakers, strict=True):
        if speaker is not None:
            name = names.setdefault(speaker, f"Voice {len(names) + 1}")
            named[n] = replace(lines[n], cue=replace(lines[n].cue, character=name))
    if not names:
        return named, []
    count = sum(speaker is not None for speaker in speakers)
    return named, [
        f"No cue names a character, so {count} of the {len(lines)} lines were named by the "
        "source's voice. Similar voices may share a name, and one voice may have two."
    ]


def _tells(cut: Cut) -> bool:
    return bool(cut.facts.voice) and cut.speaking_s >= CUT_POINTS["shared_voice"].min_speech_s


def _speakers(voices: Voiceprints) -> list[int | None]:
    """A number for each line's speaker, or None where that is unsure."""
    from scipy.cluster import hierarchy

    sample = voices[:: 1 + len(voices) // MAX_GROUPED_LINES]
    tree = hierarchy.linkage(sample, "average", "cosine")
    labels = hierarchy.fcluster(tree, 1 - voice.GROUP_SIMILARITY, "distance")
    groups = (sample[labels == label] for label in np.unique(labels))
    means = [group.mean(axis=0) for group in groups if len(group) >= MIN_LINES_OF_A_VOICE]
    if not means:
        return [None] * len(voices)
    # The last column stands for a rival, where there is but one group.
    likeness = np.column_stack([voices @ np.array(means).T, np.zeros(len(voices))])
    second, best = np.sort(likeness, axis=1)[:, -2:].T
    is_sure = (best >= voice.GROUP_SIMILARITY) & (best - second >= voice.GROUP_MARGIN)
    return [int(n) if ok else None for n, ok in zip(likeness.argmax(axis=1), is_sure, strict=True)]


class _Voice(NamedTuple):
    """A character's voiceprints in one track."""

    mean: NDArray[np.float32]
    likeness: float  # the mean cosine between two of them
    pitch_semitones: float  # NaN for a whisper

    @classmethod
    def of(cls, cuts: Sequence[Cut]) -> Self:
        mean, count = np.mean([cut.voice for cut in cuts], axis=0), len(cuts)
        pitches = [12 * math.log2(cut.facts.pitch_hz) for cut in cuts if cut.facts.pitch_hz]
        likeness = (count * float(mean @ mean) - 1) / (count - 1)
        return cls(mean, likeness, median(pitches or [math.nan]))

    def similarity(self, other: "_Voice") -> float:
        return float(self.mean @ other.mean)

    def separation(self, other: "_Voice") -> float:
        """About 0 for one speaker, however few the lines and however much the voice varies."""
        return (self.likeness + other.likeness) / 2 - self.similarity(other)


class _Character(NamedTuple):
    name: str
    first_line: JudgedLine
    source: _Voice
    dub: _Voice


def find_shared_voices(lines: Sequence[JudgedLine], *, is_named_by_voice: bool) -> Iterator[Found]:
    """One finding for each voice, on a line in which it can be heard as its second character."""

    def are_doubled(one: _Character, other: _Character) -> bool:
        apart_semitones = abs(one.source.pitch_semitones - other.source.pitch_semitones)
        are_two = apart_semitones >= UNNAMED_APART_SEMITONES or not is_named_by_voice
        return are_two and _differ(one.source, other.source) and _match(one.dub, other.dub)

    groups: list[list[_Character]] = []
    for character in _characters(lines):
        group = next((g for g in groups if all(are_doubled(character, c) for c in g)), None)
        if group:
            group.append(character)
        else:
            groups.append([character])
    for group in (group for group in groups if len(group) > 1):
        pairs = list(combinations(group, 2))
        in_dub = min(one.dub.similarity(other.dub) for one, other in pairs)
        in_source = max(one.source.similarity(other.source) for one, other in pairs)
        *others, last = (character.name for character in group)
        message = (
            f"{', '.join(others)} and {last} sound like one voice in the dub (similarity "
            f"{in_dub:.2f}), and like different voices in the source ({in_source:.2f})."
        )
        evidence = {"voice_similarity": in_dub, "source_voice_similarity": in_source}
        confidence = CUT_POINTS["shared_voice"].confidence(
            max(a.dub.separation(b.dub) for a, b in pairs)
        )
        line = group[1].first_line
        found = new_finding("shared_voice", line.dub.extent, "major", confidence, message, evidence)
        doubt = "No cue names them, so they may be one character in two moods."
        yield line, regraded(found, "minor", doubt) if is_named_by_voice else found


def _characters(lines: Sequence[JudgedLine]) -> Iterator[_Character]:
    parts: dict[str, list[JudgedLine]] = defaultdict(list)
    for line in lines:
        if line.cue.character and _shows_both_voices(line):
            parts[line.cue.character.casefold()].append(line)
    for part in parts.values():
        if len(part) >= CUT_POINTS["shared_voice"].min_lines:
            source, dub = [line.reference for line in part], [line.dub for line in part]
            yield _Character(
                part[0].cue.character or "", part[0], _Voice.of(source), _Voice.of(dub)
            )


def _shows_both_voices(line: JudgedLine) -> bool:
    faults = (finding for finding in line.findings if finding.severity != "minor")
    is_disguised = any(kind_of(finding.kind).disguises_voice for finding in faults)
    return line.is_typical and _tells(line.reference) and _tells(line.dub) and not is_disguised


def _differ(one: _Voice, other: _Voice) -> bool:
    is_far = one.similarity(other) <= voice.TWO_VOICES_SIMILARITY
    return is_far and one.separation(other) >= voice.TWO_VOICES_SEPARATION


def _match(one: _Voice, other: _Voice) -> bool:
    is_near = one.similarity(other) >= voice.ONE_VOICE_SIMILARITY
    return is_near and CUT_POINTS["shared_voice"].severity(one.separation(other)) is not None
