"""What must not change a verdict."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dubjudge.core.kinds import (
    DIMENSIONS,
)
from dubjudge.core.spans import Span
from dubjudge.core.verdict import Candidate, Scores
from dubjudge.judges.acoustic.appraisal import Appraisal
from dubjudge.judges.acoustic.calibration import shipped_calibration
from dubjudge.judges.acoustic.decision import decide_dimension, decide_overall
from dubjudge.judges.acoustic.opinion import Fault, Opinion
from dubjudge.judges.profiles import load_profile
from tests.acoustic.sounds import as_file, kinds, silence

MIRROR = {"A": "B", "B": "A", "tie": "tie", "unknown": "unknown"}
CALIBRATION = shipped_calibration()
# Each example runs the models on three new clips.
with_models = settings(max_examples=4, derandomize=True, deadline=None, database=None)


def outcome(verdict):
    winners = {name: each.winner for name, each in verdict.dimensions.items()}
    statuses = (verdict.candidates.a.status, verdict.candidates.b.status)
    return winners, verdict.overall.winner, statuses


def assert_mirrored(one, other):
    assert (one.a, one.b, MIRROR[one.winner]) == (other.b, other.a, other.winner)
    if one.probabilities is None:
        assert other.probabilities is None
    else:
        forward, back = one.probabilities, other.probabilities
        assert (forward.A, forward.tie, forward.B) == (back.B, back.tie, back.A)


@st.composite
def appraisals(draw):
    amounts = st.one_of(st.just(0.0), st.floats(0, 2))
    gate = Fault("silent", Span(0, 1), "critical", 0.9, "No speech.", {})
    opinions = {}
    for name, model in CALIBRATION.dimensions.items():
        penalties = st.fixed_dictionaries(dict.fromkeys(model.penalties, amounts))
        doubts = draw(st.fixed_dictionaries(dict.fromkeys(model.doubts, amounts)))
        faults = (gate,) if name == "content" and draw(st.integers(0, 4)) == 0 else ()
        opinions[name] = Opinion("Seen.", draw(st.one_of(penalties, st.none())), doubts, faults)
    status = draw(st.sampled_from(["pass", "review", "fail"]))
    scores = Scores(**dict.fromkeys(DIMENSIONS))
    return Appraisal(opinions, Candidate(status=status, scores=scores, transcript="", findings=()))


def decide(a, b):
    decided = {
        name: decide_dimension(name, a.opinions[name], b.opinions[name], model)
        for name, model in CALIBRATION.dimensions.items()
    }
    return decided, decide_overall(decided, a, b, CALIBRATION, load_profile("dub"))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(appraisals(), appraisals())
def test_any_two_appraisals_mirror_when_swapped(a, b):
    (forward, overall), (back, overall_back) = decide(a, b), decide(b, a)
    for name in DIMENSIONS:
        assert_mirrored(forward[name].verdict, back[name].verdict)
    assert overall_back.winner == MIRROR[overall.winner]
    assert overall.p_a + overall_back.p_a == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("name", ["keys", "train"])
def test_swapping_real_dubs_mirrors_the_verdict(name, request):
    line = request.getfixturevalue(name)
    forward, back = line.compare(line.a, line.b), line.compare(line.b, line.a)
    for (_, one), (_, other) in zip(
        forward.dimensions.items(), back.dimensions.items(), strict=True
    ):
        assert_mirrored(one, other)
    assert (forward.candidates.a, forward.candidates.b) == (back.candidates.b, back.candidates.a)
    assert (forward.anchor, MIRROR[forward.overall.winner]) == (back.anchor, back.overall.winner)
    assert forward.overall.p_a + back.overall.p_a == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("name", ["keys", "train"])
@pytest.mark.parametrize("side", ["reference", "a", "b"])
def test_a_clip_ties_with_itself_everywhere(name, side, request):
    line = request.getfixturevalue(name)
    verdict = line.compare(getattr(line, side), getattr(line, side))
    untied = {key: each.winner for key, each in verdict.dimensions.items() if each.winner != "tie"}
    # The original gets no speaker score, since it would match itself.
    assert untied == ({"speaker": "unknown"} if side == "reference" else {})
    assert (verdict.overall.winner, verdict.overall.p_a) == ("tie", 0.5)


@pytest.mark.parametrize("name", ["keys", "train"])
@with_models
@given(gains_db=st.tuples(*[st.sampled_from([-20, -13.5, -6, 2.5, 6])] * 3))
def test_gain_changes_no_winner_and_no_status(name, keys, train, gains_db):
    line = {"keys": keys, "train": train}[name]
    a, b, reference = (
        as_file(clip * min(10 ** (gain_db / 20), 0.99 / np.abs(clip).max()), line.rate_hz)
        for clip, gain_db in zip((line.a, line.b, line.reference), gains_db, strict=True)
    )
    assert outcome(line.compare(a, b, reference)) == outcome(line.compare(line.a, line.b))


@with_models
@given(paddings_s=st.tuples(*[st.sampled_from([(2, 0), (0, 2), (2, 2), (0.777, 0)])] * 3))
def test_padding_only_moves_the_spans(keys, paddings_s):
    rate_hz = keys.rate_hz
    a, b, reference = (
        np.concatenate([silence(before_s, rate_hz), clip, silence(after_s, rate_hz)])
        for clip, (before_s, after_s) in zip(
            (keys.a, keys.b, keys.reference), paddings_s, strict=True
        )
    )
    plain, padded = keys.compare(keys.a, keys.b), keys.compare(a, b, reference)
    assert outcome(padded) == outcome(plain)
    assert plain.candidates.a.findings
    for before, after in zip(
        plain.candidates.a.findings, padded.candidates.a.findings, strict=True
    ):
        assert after.id == before.id
        assert after.start_s - before.start_s == pytest.approx(paddings_s[0][0], abs=0.02)
        assert after.end_s - before.end_s == pytest.approx(paddings_s[0][0], abs=0.02)


@pytest.mark.parametrize(
    ("container", "subtype"),
    [("WAV", "PCM_24"), ("WAV", "FLOAT"), ("RF64", "PCM_32"), ("AIFF", "PCM_24")],
)
def test_a_lossless_container_changes_nothing(keys, container, subtype):
    files = [as_file(c, keys.rate_hz, container, subtype) for c in (keys.a, keys.b, keys.reference)]
    assert keys.compare(*files) == keys.compare(keys.a, keys.b)


def test_a_clip_in_the_wrong_language_ties_with_itself_too(keys):
    verdict = keys.compare(keys.b, keys.b, target_language="zh", target_text="你答应把钥匙留给我。")
    assert {each.winner for _, each in verdict.dimensions.items()} == {"tie"}


def test_a_dc_offset_adds_no_finding(keys):
    assert kinds(keys.check(0.1 * keys.b + 0.05)) == kinds(keys.check(keys.b))


def test_a_long_gap_does_not_lower_the_quality(keys):
    at = round(2.25 * keys.rate_hz)
    parted = np.concatenate([keys.b[:at], silence(40, keys.rate_hz), keys.b[at:]])
    assert keys.compare(parted, keys.b).dimensions.artifacts.winner == "tie"
