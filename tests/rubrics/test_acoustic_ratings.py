"""The acoustic `quality` and `naturalness` judges, on real models and faults of known size."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.quality_agreement import LADDERS
from dubjudge.audio.clip import Clip
from dubjudge.audio.decode import load_clip
from dubjudge.core.ratings import Marks
from dubjudge.evidence.cache import EvidenceCache
from dubjudge.evidence.clip_evidence import ClipEvidence
from dubjudge.faults.editing import join
from dubjudge.faults.recipe import CleanTake
from dubjudge.judges.rubrics.naturalness import decide, rate_naturalness
from dubjudge.judges.rubrics.quality import rate_quality


def evidence_of(samples, rate_hz):
    return ClipEvidence(Clip(samples.astype(np.float32), rate_hz), EvidenceCache(enabled=False))


@pytest.fixture(scope="module")
def clean(example_clips):
    clip = load_clip(example_clips / "euros.en.flac")
    return evidence_of(clip.samples, clip.rate_hz)


def with_fault(clean, fault, rung):
    _, make, sizes = LADDERS[fault]
    take = CleanTake(clean.clip.samples, clean.clip.rate_hz, clean.track.speech)
    return evidence_of(make(take, sizes[rung], np.random.default_rng(0)), take.rate_hz)


def test_clean_speech_scores_well(clean):
    marks = rate_quality(clean, "en", None)
    assert min(marks.scores.values()) >= 4
    assert marks.findings == ()
    assert f"{marks.overall:.1f} of 5" in marks.description


@pytest.mark.parametrize("fault", ["clipping", "dropouts", "faster", "muffling", "flat pitch"])
def test_a_fault_lowers_its_own_score_most(clean, fault):
    before = rate_quality(clean, "en", None).scores
    after = rate_quality(with_fault(clean, fault, 2), "en", None).scores
    falls = {name: before[name] - after[name] for name in before}
    assert falls.pop("overall") > 0
    assert max(falls, key=falls.get) == LADDERS[fault][0]


def test_more_noise_scores_lower_and_is_given_as_the_reason(clean):
    mild, gross = (rate_quality(with_fault(clean, "pink noise", n), "en", None) for n in (1, 3))
    assert gross.scores["noise"] + 0.5 < mild.scores["noise"] < 4
    assert gross.overall < 2.2
    assert "held back most by background noise" in gross.description


def test_gain_and_padding_move_no_score(clean):
    rate_hz = clean.clip.rate_hz
    moved = evidence_of(np.pad(0.2 * clean.clip.samples, 2 * rate_hz), rate_hz)
    for rate in (rate_quality, rate_naturalness):
        wanted = rate(clean, "en", None).scores
        assert rate(moved, "en", None).scores == pytest.approx(wanted, abs=0.05)


def test_an_added_pause_is_placed_in_the_file_and_loses_on_pacing(clean):
    rate_hz = clean.clip.rate_hz
    at_s = max(clean.track.speech, key=lambda span: span.duration_s).middle_s
    first, second = np.split(clean.clip.samples, [round(at_s * rate_hz)])
    broken = join(rate_hz, np.zeros(rate_hz), first, np.zeros(2 * rate_hz), second)
    paused = evidence_of(broken, rate_hz)
    (pause,) = (f for f in rate_quality(paused, "en", None).findings if f.kind == "added_pause")
    assert (pause.start_s, pause.end_s) == pytest.approx((at_s + 1, at_s + 3), abs=0.2)
    decision = decide(*(rate_naturalness(each, "en", None) for each in (paused, clean)))
    assert decision.winner == "B"
    assert "pacing" in decision.rationale


def test_another_text_lowers_articulation(clean):
    right = rate_naturalness(clean, "en", clean.transcript("en").text).scores
    wrong = rate_naturalness(clean, "en", "Nobody watered the garden on Sunday.").scores
    assert wrong["articulation"] < right["articulation"] - 3


def test_silence_has_no_score_and_no_winner(clean):
    silence = evidence_of(np.zeros(16_000), 16_000)
    assert set(rate_quality(silence, None, None).scores.values()) == {None}
    decision = decide(rate_naturalness(silence, None, None), rate_naturalness(clean, "en", None))
    assert (decision.winner, decision.p_a) == ("unknown", 0.5)


def test_swapping_mirrors_the_decision_and_only_equal_marks_tie():
    names = ("prosody", "pacing", "articulation", "overall")
    rows = np.random.default_rng(0).choice([1.0, 9.0, 9.01, 10.0], (40, 4)).tolist()
    marks = [Marks(scores=dict(zip(names, row, strict=True))) for row in rows]
    for a in marks:
        for b in marks:
            one, other = decide(a, b), decide(b, a)
            assert {one.winner, other.winner} == ({"tie"} if a == b else {"A", "B"})
            assert one.p_a + other.p_a == pytest.approx(1, abs=1e-12)
            assert 0.1 <= one.p_a <= 0.9
            assert a.overall <= b.overall or one.winner == "A"


def test_with_no_text_a_slightly_doubtful_word_lowers_articulation(clean, monkeypatch):
    heard = clean.transcript("en")

    def articulation(first_word_nats):
        nats = [first_word_nats, *[0.0] * (len(heard.timed) - 1)]
        timed = tuple(
            replace(t, log_probability=-n) for t, n in zip(heard.timed, nats, strict=True)
        )
        monkeypatch.setattr(clean, "transcript", lambda _: replace(heard, timed=timed))
        return rate_naturalness(clean, "en", None).scores["articulation"]

    assert articulation(0.0) > articulation(0.5) > articulation(1.0)
