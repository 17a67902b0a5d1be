from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dubjudge.core.audit import Cue
from dubjudge.core.spans import Span, merge_spans, total_s
from dubjudge.evidence.activity import MIN_PAUSE_S
from dubjudge.programme.segmentation import share_speech


def shared(cues, speech, expected_s=None):
    cues = [Cue(str(n), Span(*span), "text") for n, span in enumerate(cues)]
    return share_speech(cues, [Span(*b) for b in speech], lambda span: span.middle_s, expected_s)


def speech_of(sharing):
    return [list(share.speech) for share in sharing.shares]


def test_a_late_line_keeps_its_end_though_that_lies_in_the_next_cue():
    sharing = shared([(1, 3), (3.5, 6)], [(1.8, 3.7), (4.0, 6)])

    assert speech_of(sharing) == [[(1.8, 3.7)], [(4.0, 6)]]


def test_a_pause_within_a_line_is_not_taken_for_its_end():
    sharing = shared([(1, 5), (5.2, 8)], [(1, 2.8), (4, 5), (5.25, 8)])

    assert speech_of(sharing) == [[(1, 2.8), (4, 5)], [(5.25, 8)]]


def test_unbroken_speech_is_cut_between_its_cues():
    assert speech_of(shared([(1, 3), (3, 5)], [(1, 5)])) == [[(1, 3)], [(3, 5)]]


def test_quick_lines_are_cut_in_a_gap_too_brief_for_a_pause():
    sharing = shared([(1, 3), (3.1, 5)], [(1, 2), (2.05, 3.1), (3.2, 5)])

    assert speech_of(sharing) == [[(1, 3.1)], [(3.2, 5)]]
    assert [share.overrun for share in sharing.shares] == [None, None]


def test_a_line_overruns_only_where_no_gap_is_near():
    cues = [(1, 3), (3.2, 6)]

    assert shared(cues, [(1, 6)]).shares[0].overrun == pytest.approx((2.8, 3.4))
    assert shared(cues, [(1, 3.5), (3.6, 6)]).shares[0].overrun is None


def test_speech_far_from_any_cue_is_uncued_unless_its_line_lacks_it():
    cues, speech = [(1, 3), (10, 12)], [(1, 2), (3.5, 4.5), (10, 12)]

    assert [s.speech for s in shared(cues, speech, [1, 2]).uncued] == [(Span(3.5, 4.5),)]
    assert shared(cues, speech, [2, 2]).uncued == []


def test_cues_spoken_at_once_are_crowded_but_a_slight_overlap_is_not():
    sharing = shared([(1, 4), (2, 5), (8, 10.2), (10, 12)], [(1, 5), (8, 9.9), (10.1, 12)])

    assert [share.is_crowded for share in sharing.shares] == [True, True, False, False]


def test_a_long_sign_takes_no_speech_from_the_lines_under_it():
    sharing = shared([(0, 30), (1, 3), (6, 8)], [(1, 3), (6, 8)])

    assert [share.is_crowded for share in sharing.shares] == [True, False, False]


SPANS = st.lists(st.tuples(st.integers(0, 400), st.integers(0, 60)), min_size=1, max_size=12).map(
    lambda pairs: sorted(Span(start / 10, (start + length) / 10) for start, length in pairs)
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(SPANS, SPANS)
def test_every_cue_gets_a_share_and_no_speech_is_given_twice(cues, bursts):
    speech = [burst for burst in merge_spans(bursts, MIN_PAUSE_S) if burst.duration_s]
    sharing = shared(cues, speech)

    alone = [share for share in (*sharing.shares, *sharing.uncued) if not share.is_crowded]
    given_out = sorted(burst for share in alone for burst in share.speech)
    assert len(sharing.shares) == len(cues)
    assert all(one.end_s <= other.start_s for one, other in pairwise(given_out))
    assert all(share.room.duration_s >= 0 for share in sharing.shares)
    if not any(share.is_crowded for share in sharing.shares):
        assert abs(total_s(given_out) - total_s(speech)) < 1e-6
