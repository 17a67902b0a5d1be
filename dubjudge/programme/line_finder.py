"""Find the lines of a programme that has no cues.

A long silence ends a line. Any shorter gap in the source's speech is weighed by its length, by
what the dubs do there, and by whether the voice changes. Only the seconds around a gap decide it,
so a retake moves no line that is far from it.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dubjudge.audio.clip import Clip
from dubjudge.audio.frames import RATE_HZ
from dubjudge.audio.resample import resample
from dubjudge.core.audit import Cue
from dubjudge.core.spans import (
    Seconds,
    Span,
    extent_of,
    gaps_between,
    merge_spans,
    to_samples,
    total_s,
)
from dubjudge.models import voice
from dubjudge.programme.segmentation import silences_within, speech_within

# A longer silence than the first ends a line, unless it is shorter than the second and a dub
# speaks right through it.
LINE_GAP_S = (0.9, 2.0)
# No line ends at a gap shorter than the first. Past the second, a sentence pauses as often.
TELLING_GAP_S = (0.065, 0.3)
# How near a dub's entry or pause lies to the source's, if it answers it.
SYNC_S = 0.1
# A dub's pause tells no more past this length, nor the entry that follows it past this one.
TELLING_PAUSE_S, ENTRY_PAUSE_S = 1.0, 0.4
# The voice is compared over this long on each side of a gap.
VOICE_S = 1.2
# A sound as brief as this and as far from others, a breath or an effect, dubs no line.
BLIP_S = 0.4
# A phrase is undubbed if this much of it lies in one silence of the dub.
UNDUBBED_SHARE = 0.7
# A dub that is merely brisker than its source leaves less than this undubbed.
SURELY_UNDUBBED_S = 1.5
# A line that is late or early, and not missing, speaks into a silence of the source this near.
MOVED_WITHIN_S = 5.0
# Undubbed speech that runs on this far into dubbed speech is parted from it, with a gap or without.
RUN_ON_S = 0.5
MIN_LINE_S = 0.25
# A shorter part is seldom a line, so it takes up to this much more in log-odds to cut it off.
SHORT_LINE_S, SHORT_LINE_COST = 1.0, 4.0
# Speech no longer than this, in one voice and between long silences, is one line.
LONE_LINE_S = 6.0
# A line this long is cut at its likeliest gap, however unlikely that is.
MAX_LINE_S = 12.0


class _Signs(NamedTuple):
    """What shows that a line ends at a gap. Each is larger where that is likelier."""

    length: float
    dub_entry: float  # a dub starts to speak as the source does
    dub_pause: float
    voice_distance: float
    undubbed: float  # the speech on one side has no dub

    @property
    def log_odds(self) -> float:
        return BIAS + float(np.dot(self, WEIGHTS))


# A logistic regression on scenes of quick exchanges, made of recorded lines and their dubs. The
# last weight is set higher than it was fitted, since a missing line is the worst fault to hide.
BIAS, WEIGHTS = 0.9, _Signs(2.9, 2.1, 0.8, 5.5, 4.0)


def find_lines(
    source: Sequence[Span],
    dubs: Sequence[Sequence[Span]],
    hear: Callable[[Iterable[Span]], Iterator[Clip]],
) -> list[Cue]:
    """From each track's speech, split at every gap and on the source's clock.

    `hear` gives the source's sound over each span. A line is named by its start.
    """
    dubs = [_without_blips(dub) for dub in dubs]
    passages = [_phrases(passage, source, dubs) for passage in _passages(source, dubs)]
    gaps = [gap for phrases in passages for gap in gaps_between(phrases)]
    clips = hear([gap.padded(VOICE_S, VOICE_S) for gap in gaps])
    distances = {g: _voice_distance(g, source, clip) for g, clip in zip(gaps, clips, strict=True)}
    return [
        Cue(_name(line), line)
        for phrases in passages
        for line in _lines(phrases, _signs(phrases, source, dubs, distances))
        if total_s(speech_within(phrases, line)) >= MIN_LINE_S
    ]


def _without_blips(dub: Sequence[Span]) -> list[Span]:
    phrases = (each for each in merge_spans(dub, BLIP_S) if each.duration_s > BLIP_S)
    return [sound for phrase in phrases for sound in speech_within(dub, phrase)]


def _passages(source: Sequence[Span], dubs: Sequence[Sequence[Span]]) -> list[Span]:
    stretches = merge_spans(source, LINE_GAP_S[0])
    bridges = [
        gap
        for gap in gaps_between(stretches)
        if gap.duration_s < LINE_GAP_S[1] and any(_speaks_through(dub, gap) for dub in dubs)
    ]
    return merge_spans([*stretches, *bridges])


def _speaks_through(dub: Sequence[Span], gap: Span) -> bool:
    silences = silences_within(dub, gap.padded(0.3, 0.3))
    return all(silence.duration_s < LINE_GAP_S[0] / 3 for silence in silences)


def _phrases(passage: Span, source: Sequence[Span], dubs: Sequence[Sequence[Span]]) -> list[Span]:
    """Split wherever a line may end. Music can fill the gap beside a line that a dub lacks."""
    phrases = merge_spans(speech_within(source, passage), TELLING_GAP_S[0])
    for silence in (each for dub in dubs for each in _unanswered(passage, source, dub)):
        if total_s(speech_within(source, silence)) >= SURELY_UNDUBBED_S:
            for edge_s in silence:
                phrases = [part for phrase in phrases for part in _parted(phrase, edge_s)]
    return phrases


def _parted(phrase: Span, at_s: Seconds) -> list[Span]:
    if not phrase.start_s + RUN_ON_S < at_s < phrase.end_s - RUN_ON_S:
        return [phrase]
    return [Span(phrase.start_s, at_s - SYNC_S / 2), Span(at_s + SYNC_S / 2, phrase.end_s)]


def _unanswered(passage: Span, source: Sequence[Span], dub: Sequence[Span]) -> Iterator[Span]:
    """The dub's silences over speech that it does not make up for nearby."""
    for silence in silences_within(dub, passage.padded(RUN_ON_S, RUN_ON_S)):
        if (lacking_s := total_s(speech_within(source, silence))) >= MIN_LINE_S:
            pauses = silences_within(source, silence.padded(MOVED_WITHIN_S, MOVED_WITHIN_S))
            spare_s = max((total_s(speech_within(dub, pause)) for pause in pauses), default=0.0)
            if spare_s < UNDUBBED_SHARE * max(lacking_s, SURELY_UNDUBBED_S):
                yield silence


def _voice_distance(gap: Span, source: Sequence[Span], clip: Clip) -> float:
    """The clip starts `VOICE_S` before the gap."""
    samples, origin_s = resample(clip.samples, clip.rate_hz, RATE_HZ), gap.start_s - VOICE_S
    voices = []
    for side in (Span(origin_s, gap.start_s), Span(gap.end_s, gap.end_s + VOICE_S)):
        sounds = (sound.shifted(-origin_s) for sound in speech_within(source, side))
        parts = [samples[to_samples(a, RATE_HZ) : to_samples(b, RATE_HZ)] for a, b in sounds]
        voices.append(voice.embed_voice(np.concatenate(parts)))
    return 1 - float(voices[0] @ voices[1])


def _signs(
    phrases: Sequence[Span],
    source: Sequence[Span],
    dubs: Sequence[Sequence[Span]],
    distances: dict[Span, float],
) -> list[_Signs]:
    """Of each gap between the phrases."""
    gaps = gaps_between(phrases)
    by_dub = np.array([list(_dub_signs(phrases, source, dub)) for dub in dubs])
    by_dub = by_dub.reshape(len(dubs), len(gaps), 3)
    # A line that one dub lacks must stand alone, whatever the others do.
    of_dubs = np.column_stack([by_dub[..., :2].mean(axis=0), by_dub[..., 2].max(axis=0)])
    return [
        _Signs(math.log(min(gap.duration_s, TELLING_GAP_S[1])), entry, pause, distances[gap], lack)
        for gap, (entry, pause, lack) in zip(gaps, of_dubs.tolist(), strict=True)
    ]


def _dub_signs(
    phrases: Sequence[Span], source: Sequence[Span], dub: Sequence[Span]
) -> Iterator[tuple[float, float, float]]:
    """At each gap: `dub_entry`, `dub_pause` and `undubbed`."""
    unanswered = list(_unanswered(extent_of(phrases), source, dub))
    undubbed = [_undubbed_with(phrase, phrases, unanswered) for phrase in phrases]
    for gap, (before, after) in zip(gaps_between(phrases), pairwise(undubbed), strict=True):
        if before and before == after:
            # The dub's silence is no pause here, and shows nothing.
            yield 0.0, _worth(gap.duration_s), 0.0
            continue
        near = silences_within(dub, gap.padded(TELLING_PAUSE_S, TELLING_PAUSE_S))
        entries = (
            _worth(min(each.duration_s, ENTRY_PAUSE_S))
            * math.exp(-0.5 * ((each.end_s - gap.end_s) / SYNC_S) ** 2)
            for each in near
        )
        pauses_s = (each.duration_s for each in near if each.overlap_s(gap.padded(SYNC_S, SYNC_S)))
        lack = min(1.0, max(total_s(before), total_s(after)) / SURELY_UNDUBBED_S)
        yield max(entries, default=0.0), _worth(max(pauses_s, default=0.0)), lack


def _worth(silence_s: Seconds) -> float:
    """Grows quickly past the length of a stop's closure, and then slowly."""
    return math.log1p(min(silence_s, TELLING_PAUSE_S) / 0.05)


def _undubbed_with(phrase: Span, phrases: Sequence[Span], silences: Sequence[Span]) -> list[Span]:
    """The phrases that lie in the same silence of the dub as this one; none if it is dubbed."""

    def lies_in(one: Span, silence: Span) -> bool:
        return one.overlap_s(silence) >= UNDUBBED_SHARE * one.duration_s

    silence = next((each for each in silences if lies_in(phrase, each)), None)
    return [each for each in phrases if lies_in(each, silence)] if silence else []


def _lines(phrases: Sequence[Span], signs: Sequence[_Signs]) -> Iterator[Span]:
    """Cut at the likeliest gap, and then each part in the same way."""
    odds = [each.log_odds for each in signs]
    if extent_of(phrases).duration_s <= LONE_LINE_S:
        odds = [each.log_odds if _is_a_change(each) else -math.inf for each in signs]
    parts = [(0, len(phrases) - 1)]
    while parts:
        first, last = parts.pop()
        whole = Span(phrases[first].start_s, phrases[last].end_s)
        merits = {}
        for at in range(first, last):
            shorter_s = min(
                phrases[at].end_s - whole.start_s, whole.end_s - phrases[at + 1].start_s
            )
            if shorter_s >= MIN_LINE_S:
                merits[at] = odds[at] - SHORT_LINE_COST * max(0.0, 1 - shorter_s / SHORT_LINE_S)
        best = max(merits, key=merits.__getitem__, default=None)
        if best is not None and (merits[best] > 0 or whole.duration_s > MAX_LINE_S):
            parts += [(best + 1, last), (first, best)]
        else:
            yield whole


def _is_a_change(signs: _Signs) -> bool:
    return signs.undubbed > 0 or signs.voice_distance >= voice.OTHER_VOICE_DISTANCE[0]


def _name(line: Span) -> str:
    minutes, tenths = divmod(round(line.start_s * 10), 600)
    return f"{minutes:02}m{tenths / 10:04.1f}s"
