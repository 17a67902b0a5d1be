"""Lines found with no cues, from the example clips laid close together."""

import numpy as np
import pytest

from dubjudge.audio.clip import Clip
from dubjudge.core.spans import Span, to_samples
from dubjudge.evidence.survey import Survey, measure_frames
from dubjudge.programme.line_finder import find_lines
from tests.programme.episode import RATE_HZ, samples_of

SPEECH = samples_of("euros.en")[: 2 * RATE_HZ]


def one_voice(spans):
    return (Clip(np.resize(SPEECH, to_samples(s.duration_s, RATE_HZ)), RATE_HZ) for s in spans)


def found(source, *dubs, hear=one_voice):
    source, *dubs = ([Span(*span) for span in track] for track in (source, *dubs))
    return [cue.span for cue in find_lines(source, dubs, hear)]


QUICK = [(1, 3), (3.15, 5), (5.15, 7.5), (7.8, 10), (10.2, 12)]


def test_lines_break_at_silence_unless_the_dub_speaks_through_it():
    source = [Span(1, 2), Span(2.4, 3), Span(4.2, 5), Span(61, 62.5)]

    assert found(source, source) == [(1, 3), (4.2, 5), (61, 62.5)]
    bridged = find_lines(source, [[Span(1, 5)]], one_voice)
    assert [(cue.id, cue.span) for cue in bridged] == [
        ("00m01.0s", (1, 5)),
        ("01m01.0s", (61, 62.5)),
    ]


def test_quick_lines_are_parted_where_the_dub_enters_with_the_source():
    assert found(QUICK, [(start + 0.03, end - 0.1) for start, end in QUICK]) == QUICK


def test_a_sentence_is_not_cut_at_a_pause_that_the_dub_does_not_share():
    source = [(1, 3), (3.2, 5), (5.15, 8)]

    assert found(source, [(1, 4), (4.3, 8)]) == [(1, 8)]


def test_a_line_that_one_dub_lacks_stands_alone_and_keeps_its_place_when_delivered():
    lacking = [*QUICK[:2], *QUICK[3:]]

    assert found(QUICK, lacking) == found(QUICK, QUICK) == QUICK
    assert (5.15, 7.5) in found(QUICK, [(1, 12)], lacking)


def test_a_missing_line_stands_alone_though_music_fills_the_gaps_around_it():
    lines = found([(1, 10)], [(1, 4), (6.5, 10)])

    assert np.array(lines) == pytest.approx(np.array([(1, 4), (4, 6.5), (6.5, 10)]), abs=0.1)


def test_a_stray_sound_in_the_dub_hides_no_missing_line():
    assert found([(1, 3), (3.4, 5.5)], [(1, 3), (4.2, 4.5)]) == [(1, 3), (3.4, 5.5)]


def test_a_late_line_is_not_taken_for_a_missing_one():
    assert found([(1, 5)], [(3, 7)]) == [(1, 5)]


@pytest.mark.parametrize(("second", "count"), [("keys.en", 1), ("train.b.ja", 2)])
def test_a_change_of_voice_parts_two_short_lines(second, count):
    pause = np.zeros(to_samples(0.15, RATE_HZ), np.float32)
    lines = [SPEECH[: to_samples(1.4, RATE_HZ)], pause, samples_of(second)[: RATE_HZ * 3 // 2]]
    samples = np.pad(np.concatenate(lines), 2 * RATE_HZ)
    sounds = Survey(measure_frames([samples], RATE_HZ)).sounds

    def hear(spans):
        for span in spans:
            yield Clip(samples[slice(*(to_samples(s, RATE_HZ) for s in span))], RATE_HZ)

    assert len(found(sounds, sounds, hear=hear)) == count
